"""Pooling and addition on the DSP kernels."""

import itertools
import math
from dataclasses import asdict, replace
from functools import lru_cache

import numpy as np

from tinsmith.codegen import portable
from tinsmith.codegen.dsp.filters import HEADER
from tinsmith.codegen.steps import Call, Kernel, Site, Step
from tinsmith.codegen.windows import Sweep
from tinsmith.memory import Demand
from tinsmith.numerics import Fixed
from tinsmith.numerics.integer import OutputStage
from tinsmith.ops import Add, Formats, MaxPool, Pool
from tinsmith.ops.fixed import limits

_ADD = Kernel("ts_add_dsp", "ts_add_dsp_layer", ("ts_add_dsp.c",), 250, HEADER, 56)
_LIMITED_ADD = replace(_ADD, function="ts_add_limited_dsp", code_bytes=340)
_MAX = Kernel("ts_max_pool_dsp", "ts_pool_s8_layer", ("ts_pool_dsp.c",), 750, HEADER, 104)
_AVERAGE = Kernel("ts_average_pool_dsp", "ts_pool_s8_layer", ("ts_pool_dsp.c",), 860, HEADER, 104)
_MOST_CELLS = 256  # whose sum fits a half-word
_NUDGES = sorted(itertools.product(range(-2, 3), repeat=2), key=lambda by: math.hypot(*by))


def pool(site: Site, op: Pool) -> Step | None:
    sweep, largest = Sweep.of(site, op.window), isinstance(op, MaxPool)
    formats, result = site.graph.int8_formats(site.node), site.graph[site.node.output].format
    if formats:
        stage = op.activation.stage(formats.output)
    elif largest and isinstance(result, Fixed) and result.bits == 8:
        stage = OutputStage(0, *limits(op.activation, result))
    else:
        return None
    if sweep.depth < 4 or not (largest or math.prod(op.window.kernel) <= _MOST_CELLS):
        return None
    rows, columns = sweep.cells_inside
    if largest:
        word = 42 if op.window.kernel == (2, 2) else 25 + rows * (8 + 9 * columns)
    else:
        word = 130 + rows * (8 + 9 * columns)
    fields = portable.pool_fields(site, op) | {"output": asdict(stage)}
    call = site.call(_MAX if largest else _AVERAGE, fields)
    cycles = sweep.pixels * (40 + math.ceil(sweep.depth / 4) * word) + sweep.placing_cycles
    return site.step(call, cycles=cycles, demand=Demand(lead=sweep.lead()))


def add(site: Site, op: Add) -> Step | None:
    tensors = [site.graph[name] for name in site.node.inputs]
    if any(tensor.size != site.size or tensor.data is not None for tensor in tensors):
        return None
    if not (formats := site.graph.int8_formats(site.node)) or not (
        form := _linear_form(op, formats)
    ):
        return None
    kernel, each = (_ADD, 9.7) if (form["low"], form["high"]) == (-128, 127) else (_LIMITED_ADD, 16)
    call = Call(kernel, {"count": site.size, **form}, (*site.node.inputs, site.node.output))
    return site.step(call, cycles=each * site.size + 50, demand=Demand(in_place=True))


@lru_cache(maxsize=256)
def _linear_form(op: Add, formats: Formats) -> dict[str, int] | None:
    """Two factors and an offset that give the layer's result for all 65,536 pairs of inputs."""
    values = np.arange(-128, 128)
    a, b = values[None, :, None], values[None, None, :]
    wanted = op.forward_int8([a.astype(np.int8), b.astype(np.int8)], formats).astype(np.int64)
    stage = op.activation.stage(formats.output)
    factors = [source.scale / formats.output.scale for source in formats.inputs]
    shift = 30 - math.ceil(math.log2(128 * sum(factors) + 256))
    for bits in (shift + 1, shift) if shift > 0 else ():
        for nudges in _NUDGES:
            first, second = (round(f * 2**bits) + by for f, by in zip(factors, nudges, strict=True))
            sums = a * first + b * second
            room = (wanted << bits) - sums
            # A clamped result bounds the offset on one side only.
            least = int(room.max(where=wanted > stage.low, initial=-(1 << 40)))
            most = int(room.min(where=wanted < stage.high, initial=1 << 40)) + (1 << bits) - 1
            if least <= most and abs(least) + int(np.abs(sums).max()) < 1 << 31:
                form = {"a_factor": first, "b_factor": second, "offset": least, "shift": bits}
                return form | {"low": stage.low, "high": stage.high}
    return None
