"""Options that several operators share."""

import math
from typing import Any

import tflite

from tinsmith.formats.idioms import resolved_axis
from tinsmith.formats.tflite.layer import Layer
from tinsmith.numerics import Shape
from tinsmith.ops import Activation, Window
from tinsmith.ops.base import require

CLAMPS = {
    "RELU": Activation(0, math.inf),
    "RELU6": Activation(0, 6),
    "RELU_N1_TO_1": Activation(-1, 1),
    "RELU_0_TO_1": Activation(0, 1),
}
_FUSED = {
    getattr(tflite.ActivationFunctionType, name): activation
    for name, activation in {"NONE": Activation(), **CLAMPS}.items()
    if hasattr(tflite.ActivationFunctionType, name)
}


def fused_activation(options: Any) -> Activation:
    code = options.FusedActivationFunction()
    require(code in _FUSED, "its fused activation is not of the ReLU family")
    return _FUSED[code]


def window_of(layer: Layer, options: Any, kernel: tuple[int, int]) -> Window:
    dilates = hasattr(options, "DilationHFactor")
    dilation = (options.DilationHFactor(), options.DilationWFactor()) if dilates else (1, 1)
    window = Window(kernel, (options.StrideH(), options.StrideW()), dilation)
    same = options.Padding() == tflite.Padding.SAME
    return window.padded_same(layer.shape()[1:3]) if same else window


def strided_cuts(layer: Layer) -> tuple[dict[int, slice], Shape]:
    """What STRIDED_SLICE keeps of each axis, and its result's shape."""
    options, shape = layer.options("StridedSliceOptions"), layer.shape()
    require(not options.Offset(), "ends given as offsets are not supported")
    begins, ends, steps = (layer.constant(index, "bounds").tolist() for index in (1, 2, 3))
    cuts: dict[int, slice] = {}
    result: list[int] = []
    axis = 0
    for place, (begin, end, step) in enumerate(zip(begins, ends, steps, strict=True)):
        bit = 1 << place
        if options.EllipsisMask() & bit:
            later = sum(not options.NewAxisMask() >> p & 1 for p in range(place + 1, len(begins)))
            result += shape[axis : len(shape) - later]
            axis = len(shape) - later
            continue
        if options.NewAxisMask() & bit:
            result.append(1)
            continue
        if options.ShrinkAxisMask() & bit:
            first = 0 if options.BeginMask() & bit else resolved_axis(begin, shape[axis])
            cuts[axis] = slice(first, first + 1)
        else:
            open_start, open_end = options.BeginMask() & bit, options.EndMask() & bit
            cuts[axis] = slice(None if open_start else begin, None if open_end else end, step)
            result.append(len(range(shape[axis])[cuts[axis]]))
        axis += 1
    return cuts, (*result, *shape[axis:])
