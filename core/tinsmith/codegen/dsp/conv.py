"""Convolution and dense layers on the DSP kernels."""

import math

from tinsmith.codegen.dsp.filters import HEADER, Filters
from tinsmith.codegen.dsp.matmul import LONGEST_OFFSET, MOST_STEPS, Product, widen_loop, widened
from tinsmith.codegen.steps import Call, Fields, Kernel, Scratch, Site, Step
from tinsmith.codegen.windows import Sweep
from tinsmith.memory import Demand
from tinsmith.ops import Window

_CONV = Kernel("ts_conv_dsp", "ts_conv_dsp_layer", ("ts_conv_dsp.c",), 760, HEADER)
_DENSE = Kernel("ts_dense_dsp", "ts_dense_dsp_layer", ("ts_dense_dsp.c",), 110, HEADER)
_STRIP = Scratch("int16_t")
_LARGEST_STRIP = 4096
_CHUNK_OVERHEAD = {"speed": 0.01, "ram": 0.06}
"""The share of a layer's cycles that may go on starting strips; longer ones take more RAM."""


def conv(site: Site, window: Window, filters: Filters) -> Step:
    return _conv(site, Sweep.of(site, window), filters)


def _conv(site: Site, sweep: Sweep, filters: Filters) -> Step:
    sweep = sweep.in_long_rows()
    (height, width), stride = sweep.window.kernel, sweep.window.stride[1]
    depth, (lines, length) = sweep.depth, sweep.output
    slides = stride < width and sweep.window.dilation[1] == 1
    taps, gap = (1, 1) if slides else (width, stride)
    slot = 2 * taps * height * depth  # bytes
    by_column = filters.weights.reshape(-1, height, width, depth).transpose(0, 2, 1, 3)
    reuses = slides and stride == 1 and slot % 4 == 0 and width <= MOST_STEPS
    reuses &= filters.weights.itemsize == 1
    product = Product(
        filters,
        widened(filters, by_column).reshape(len(by_column), -1),
        next=slot * stride if slides else slot,
        reuse=width if reuses and width * slot <= LONGEST_OFFSET else 1,
    )
    widen, per_cell = widen_loop(filters, depth, gap, slot)

    def slots(pixels: int) -> int:
        return (pixels - 1) * stride + width if slides else pixels

    def gathering(pixels: int) -> float:
        return 75 + taps * (55 + height * (48 + per_cell * slots(pixels)))

    per_pixel = product.blocks * (7.5 * product.pairs + 40)
    chunk = 2
    while chunk < length and slot * slots(chunk + 2) <= _LARGEST_STRIP:
        if 2 * gathering(chunk) - gathering(2 * chunk) < (
            _CHUNK_OVERHEAD[site.goal] * per_pixel * chunk
        ):
            break
        chunk += 2
    chunks = math.ceil(length / chunk)
    chunk = min(2 * math.ceil(length / chunks / 2), length)

    rows = sweep.count * lines
    twos = length // 2 if product.takes_two_pixels else 0
    packed, cycles = product.lower(rows * (length - 2 * twos), rows * twos)
    cycles += rows * chunks * gathering(math.ceil(length / chunks))
    fields: Fields = {
        "window": sweep.fields,
        "input_zero_point": filters.input_zero_point,
        "taps": taps,
        "chunk": chunk,
        "widen": widen,
        "filters": packed,
    }
    # An odd last input is read with its neighbour, which a zero weight cancels.
    strip = slot * slots(chunk) + 2 * (product.matrix.shape[1] % 2)
    demand = Demand(strip, lead=sweep.lead(reads_first=True))
    return site.step(site.call(_CONV, fields, _STRIP), cycles=cycles + 60, demand=demand)


def dense(site: Site, filters: Filters) -> Step:
    outputs, inputs = site.shape(1)
    if (rows := site.size // outputs) > 1:
        line = Sweep(
            Window((1, 1)), 1, (1, rows), inputs, (1, rows), outputs, (filters.data_bytes,) * 2
        )
        return _conv(site, line, filters)
    # Widening once is a twentieth faster when many filters use it, and takes twice the input's RAM.
    worth_widening = site.goal == "speed" and outputs > 24 and inputs <= max(256, outputs)
    narrow = filters.data_bytes == 1
    direct = inputs * filters.data_bytes % 4 == 0 and not (narrow and worth_widening)
    product = Product(filters, widened(filters, filters.weights), raw=direct and narrow)
    packed, cycles = product.lower(ones=1, twos=0)
    fields: Fields = {"inputs": inputs, "filters": packed}
    if direct:
        call = Call(_DENSE, fields, (site.node.inputs[0], site.node.output, None))
        return site.step(call, cycles=cycles + 70)
    fields["widen"], widening = widen_loop(filters, inputs, 0, 0)
    demand = Demand(4 * product.pairs, lead=0)
    return site.step(
        site.call(_DENSE, fields, _STRIP), cycles=cycles + widening + 90, demand=demand
    )
