"""From TFLite operators to Tinsmith's. A converter raises `UnsupportedError` to decline."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tflite

from tinsmith.formats.tflite.layer import Layer
from tinsmith.numerics import Affine
from tinsmith.ops import (
    Activation,
    Add,
    AveragePool,
    Clamp,
    Conv,
    Dense,
    MaxPool,
    Reshape,
    Softmax,
    Transpose,
    Window,
)
from tinsmith.ops.base import require

_CLAMPS = {
    "RELU": Activation(0, math.inf),
    "RELU6": Activation(0, 6),
    "RELU_N1_TO_1": Activation(-1, 1),
    "RELU_0_TO_1": Activation(0, 1),
}
_FUSED = {
    getattr(tflite.ActivationFunctionType, name): activation
    for name, activation in {"NONE": Activation(), **_CLAMPS}.items()
    if hasattr(tflite.ActivationFunctionType, name)
}


def _activation(options: Any) -> Activation:
    code = options.FusedActivationFunction()
    require(code in _FUSED, "its fused activation is not of the ReLU family")
    return _FUSED[code]


def _window(layer: Layer, options: Any, kernel: tuple[int, int]) -> Window:
    dilates = hasattr(options, "DilationHFactor")
    dilation = (options.DilationHFactor(), options.DilationWFactor()) if dilates else (1, 1)
    window = Window(kernel, (options.StrideH(), options.StrideW()), dilation)
    same = options.Padding() == tflite.Padding.SAME
    return window.padded_same(layer.shape()[1:3]) if same else window


def _weighted_operands(layer: Layer, source: str, channel_axis: int = 0) -> list[str]:
    """Activations, weights with the output channel first, and a bias, zero if there is none."""
    draft, stored = layer.draft, layer.stored(1)
    weights = np.swapaxes(layer.constant(1, "weights"), 0, channel_axis)
    bias = layer.constant(2, "bias") if layer.has(2) else np.zeros(len(weights))
    source_format, weight_format = draft[source].format, stored.format
    require(
        stored.type == layer.stored(0).type,
        f"{stored.type} weights with {layer.stored(0).type} activations are not supported",
    )
    bias_format = weight_format
    if isinstance(source_format, Affine):
        per_channel = len(stored.scales) == len(weights) and stored.channel_axis == channel_axis
        require(len(stored.scales) == 1 or per_channel, "its weights need a scale per filter")
        require(not any(stored.zero_points), "its weights must have zero point 0")
        require(not layer.has(2) or layer.stored(2).type == "int32", "its bias must be int32")
        bias_format = Affine(tuple(source_format.scale * s for s in stored.scales), 0, "int32")
    return [
        source,
        draft.constant(f"{layer.name}/weights", weights, weight_format),
        draft.constant(f"{layer.name}/bias", bias, bias_format),
    ]


def _conv(layer: Layer) -> None:
    depthwise = layer.kind == "DEPTHWISE_CONV_2D"
    options = layer.options("DepthwiseConv2DOptions" if depthwise else "Conv2DOptions")
    operands = _weighted_operands(layer, layer.operand(), channel_axis=3 if depthwise else 0)
    _, height, width, depth = layer.draft[operands[1]].shape
    window = _window(layer, options, (height, width))
    groups = max(1, layer.shape()[-1] // depth)
    layer.emit(Conv(window, groups, activation=_activation(options)), operands)


def _dense(layer: Layer) -> None:
    options = layer.options("FullyConnectedOptions")
    require(options.WeightsFormat() == 0, "shuffled weights are not supported")
    source, shape = layer.operand(), layer.shape()
    depth = layer.constant(1, "weights").shape[-1]
    if not options.KeepNumDims() and shape[1:] != (depth,):
        source = layer.step(Reshape.resolved(shape, (-1, depth)), source, "rows")
    layer.emit(Dense(activation=_activation(options)), _weighted_operands(layer, source))


def _pool(layer: Layer) -> None:
    options = layer.options("Pool2DOptions")
    window = _window(layer, options, (options.FilterHeight(), options.FilterWidth()))
    pool = MaxPool if layer.kind == "MAX_POOL_2D" else AveragePool
    layer.emit(pool(window, activation=_activation(options)))


def _add(layer: Layer) -> None:
    activation = _activation(layer.options("AddOptions")) if layer.option_table else Activation()
    layer.emit(Add(activation=activation), [layer.operand(0), layer.operand(1)])


def _clamp(layer: Layer) -> None:
    layer.emit(Clamp(activation=_CLAMPS[layer.kind]))


def _softmax(layer: Layer) -> None:
    layer.emit(Softmax(len(layer.shape()) - 1, layer.options("SoftmaxOptions").Beta()))


def _reshape(layer: Layer) -> None:
    # The file declares every tensor's shape, however the exporter came by it.
    layer.emit(Reshape.resolved(layer.shape(), layer.outputs[0].shape))


def _transpose(layer: Layer) -> None:
    rank = len(layer.shape())
    layer.emit(Transpose(tuple(int(axis) % rank for axis in layer.constant(1, "axis order"))))


CONVERTERS: dict[str, Callable[[Layer], None]] = {
    "ADD": _add,
    "AVERAGE_POOL_2D": _pool,
    "CONV_2D": _conv,
    "DEPTHWISE_CONV_2D": _conv,
    "EXPAND_DIMS": _reshape,
    "FULLY_CONNECTED": _dense,
    "MAX_POOL_2D": _pool,
    "RESHAPE": _reshape,
    "SOFTMAX": _softmax,
    "SQUEEZE": _reshape,
    "TRANSPOSE": _transpose,
    **dict.fromkeys(_CLAMPS, _clamp),
}
