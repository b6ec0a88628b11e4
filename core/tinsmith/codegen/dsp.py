"""Calls of the Cortex-M DSP kernels. A layer that they cannot serve is declined."""

import math
from dataclasses import asdict, replace

from tinsmith.codegen.packing import Filters, pack_depthwise, pack_matrix
from tinsmith.codegen.portable import int8_input, kernel_for, window_fields
from tinsmith.codegen.steps import Call, Fields, Kernel, Scratch, Site, Step, Table
from tinsmith.graph import Tensor
from tinsmith.memory import Demand
from tinsmith.numerics.integer import Rescale
from tinsmith.ops import Conv, Formats, Weighted, Window

_CONV = Kernel("ts_conv_dsp", "ts_conv_dsp_layer", ("ts_conv_dsp.c",), 1500, "ts_dsp.h")
_DENSE = Kernel("ts_dense_dsp", "ts_dense_dsp_layer", ("ts_dense_dsp.c",), 220, "ts_dsp.h")
_DEPTHWISE = Kernel(
    "ts_depthwise_dsp", "ts_depthwise_dsp_layer", ("ts_depthwise_dsp.c",), 1500, "ts_dsp.h"
)
_SCRATCH = Scratch("uint32_t")
_FINISH_WORDS = 9


def lower(site: Site) -> Step | None:
    op, formats = site.node.op, site.graph.int8_formats(site.node)
    if not isinstance(op, Weighted) or formats is None:
        return None
    filters = Filters.prepare(site.constant(1), site.constant(2), op.rescale(formats))
    channels = site.output_shape[-1]
    if filters is None:
        return None
    if not isinstance(op, Conv):
        step = _dense(site, formats, filters)
    elif op.groups == 1:
        step = _conv(site, op.window, formats, filters)
    elif op.groups == channels == site.shape()[-1] and channels >= 4:
        step = _depthwise(site, op.window, formats, filters)
    else:
        return None
    return _with_activation(site, op, formats, step)


def _with_activation(site: Site, op: Weighted, formats: Formats, step: Step) -> Step:
    """The kernels saturate to int8, which is all that most ReLUs need. Others take a pass more."""
    stage = op.activation.stage(formats.output)
    if (stage.low, stage.high) == (-128, 127):
        return step
    unchanged = int8_input(formats.output, Rescale.of(1.0))
    fields: Fields = {"count": site.size, "input": unchanged, "output": asdict(stage)}
    clamp = Call(kernel_for(site, "clamp"), fields, (site.node.output,) * 2)
    return replace(step, calls=(*step.calls, clamp), cycles=step.cycles + 32 * site.size)


class _Product:
    """The matrix product inside a convolution or a dense layer."""

    def __init__(self, filters: Filters, formats: Formats, kernel_rows: int, columns: int) -> None:
        words, fast = pack_matrix(filters, kernel_rows, formats.inputs[0].zero_point)
        self.blocks, self.pairs = len(words), (words.shape[1] - _FINISH_WORDS) // 2
        self.spare_output_words = columns * self.blocks if len(filters.weights) % 4 else 0
        name = f"ts_matmul{columns}_{'fast' if fast else 'wide'}"
        packed: Fields = {
            "blocks": Table("blocks", words),
            "block_count": self.blocks,
            "pair_count": self.pairs,
            "output_zero_point": formats.output.zero_point,
        }
        kernel = Kernel(name, "", ("ts_matmul_dsp.S", "ts_matmul_plain.c"), 850, "ts_dsp.h")
        self.fields: Fields = {"filters": packed, "multiply": kernel}
        per_pair = ((9.9, 14.4), (15.8, 20.8))[columns - 1][not fast]
        self.cycles = 50 + self.blocks * (per_pair * self.pairs + 30 + 37 * columns)


def _conv(site: Site, window: Window, formats: Formats, filters: Filters) -> Step:
    product = _Product(filters, formats, window.kernel[0], columns=2)
    fields: Fields = {
        "window": window_fields(site, window),
        "input_zero_point": formats.inputs[0].zero_point,
    }
    pointwise = window == Window((1, 1)) and site.shape()[-1] % 4 == 0
    words = 2 * product.pairs
    if not pointwise or product.spare_output_words:
        words += product.pairs + product.spare_output_words
    gathering = 30 if pointwise else 260 + 40 * window.kernel[0] + 2 * product.pairs
    rounds = math.ceil(site.size / site.output_shape[-1] / 2)
    cycles = rounds * (product.cycles + 8 * product.pairs + gathering)
    call = site.call(_CONV, fields | product.fields, _SCRATCH)
    return site.step(call, cycles=cycles, demand=Demand(4 * words))


def _dense(site: Site, formats: Formats, filters: Filters) -> Step:
    outputs, inputs = site.shape(1)
    if (rows := site.size // outputs) > 1:
        return _conv(_as_images(site, rows), Window((1, 1)), formats, filters)
    product = _Product(filters, formats, kernel_rows=1, columns=1)
    call = site.call(_DENSE, {"inputs": inputs, "outputs": outputs} | product.fields, _SCRATCH)
    demand = Demand(4 * (product.pairs + product.spare_output_words), in_place=True)
    return site.step(call, cycles=product.cycles + 8 * product.pairs + 40, demand=demand)


def _as_images(site: Site, rows: int) -> Site:
    """A dense layer on several rows is a 1×1 convolution over one line of pixels."""
    tensors: dict[str, Tensor] = {name: site.graph[name] for name in site.node.inputs}
    for tensor in (site.graph[site.node.inputs[0]], site.graph[site.node.output]):
        tensors[tensor.name] = replace(tensor, shape=(1, 1, rows, tensor.shape[-1]))
    return Site(replace(site.graph, tensors=tensors), site.node)


def _depthwise(site: Site, window: Window, formats: Formats, filters: Filters) -> Step:
    words = pack_depthwise(filters)
    fields: Fields = {
        "window": window_fields(site, window),
        "input_zero_point": formats.inputs[0].zero_point,
        "output_zero_point": formats.output.zero_point,
        "blocks": Table("blocks", words),
    }
    height, width = window.kernel
    per_pixel = 110 + len(words) * (75 + height * (14 + width * (13 if width == 3 else 18)))
    return site.step(site.call(_DEPTHWISE, fields), cycles=per_pixel * site.size / site.shape()[-1])
