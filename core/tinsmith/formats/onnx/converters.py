"""From ONNX operators to Tinsmith's. A converter raises `UnsupportedError` to decline."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import onnx

from tinsmith.formats.onnx.layer import Layer
from tinsmith.numerics import Array
from tinsmith.ops import (
    Activation,
    Add,
    AveragePool,
    BatchNorm,
    ChannelsFirst,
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


def _image_size(layer: Layer) -> tuple[int, int]:
    shape = layer.shape()
    require(len(shape) == 4, f"only its 2-D form is supported, not {len(shape) - 2}-D")
    return shape[2], shape[3]


def _window(layer: Layer, kernel: Sequence[int]) -> Window:
    size = _image_size(layer)
    (height, width), (down, across) = kernel, layer.get("strides", (1, 1))
    gap_down, gap_across = layer.get("dilations", (1, 1))
    mode = layer.get("auto_pad", "NOTSET")
    top, left, bottom, right = layer.get("pads", (0,) * 4) if mode != "VALID" else (0,) * 4
    window = Window(
        (height, width), (down, across), (gap_down, gap_across), (top, left, bottom, right)
    )
    if mode in ("SAME_UPPER", "SAME_LOWER"):
        return window.padded_same(size, extra_first=mode == "SAME_LOWER")
    return window


def _conv(layer: Layer) -> None:
    weights = layer.constant(1, "weights")
    op = Conv(_window(layer, weights.shape[2:]), layer.get("group", 1))
    if layer.has(2):
        layer.constant(2, "bias")
    bias = layer.inputs[2] if layer.has(2) else layer.derived("bias", np.zeros(len(weights)))
    layer.emit(ChannelsFirst(op), [*layer.inputs[:2], bias])


def _pool(layer: Layer) -> None:
    size = _image_size(layer)
    declared = _window(layer, layer.get("kernel_shape", size))
    rounds_up = layer.get("ceil_mode") and layer.get("auto_pad", "NOTSET") == "NOTSET"
    window = declared.rounded_up(size) if rounds_up else declared
    if "Max" in layer.node.op_type:
        layer.emit(ChannelsFirst(MaxPool(window)))
    elif layer.get("count_include_pad"):
        layer.emit(ChannelsFirst(AveragePool(window, declared.padding)))
    else:
        layer.emit(ChannelsFirst(AveragePool(window)))


def _dense(layer: Layer, source: str, weights: Array, bias: Array) -> None:
    operands = [source, layer.derived("weights", weights), layer.derived("bias", bias)]
    layer.emit(Dense(), operands)


def _matmul(layer: Layer) -> None:
    weights = layer.constant(1, "second input")
    require(weights.ndim == 2, "its second input must be a matrix")
    _dense(layer, layer.inputs[0], weights.T, np.zeros(weights.shape[1]))


def _gemm(layer: Layer) -> None:
    weights = layer.constant(1, "second input") * np.float32(layer.get("alpha", 1))
    weights = weights if layer.get("transB") else weights.T
    bias = layer.constant(2, "bias") * layer.get("beta", 1) if layer.has(2) else np.zeros(1)
    require(math.prod(bias.shape[:-1]) == 1, "its bias must be the same for every row")
    source = layer.inputs[0]
    if layer.get("transA"):
        source = layer.step(Transpose((1, 0)), [source], "rows")
    _dense(layer, source, weights, np.broadcast_to(bias.reshape(-1), len(weights)))


def _batch_norm(layer: Layer) -> None:
    require(not layer.get("training_mode"), "it is in training mode; export it for inference")
    for index in range(1, 5):
        layer.constant(index, "statistics")
    layer.emit(BatchNorm(1, layer.get("epsilon", 1e-5)), layer.inputs)


def _add(layer: Layer) -> None:
    layer.emit(Add(), layer.inputs)


def _relu(layer: Layer) -> None:
    layer.emit(Clamp(activation=Activation(low=0)))


def _clip(layer: Layer) -> None:
    low = float(np.squeeze(layer.setting("min", 1, -math.inf)))
    high = float(np.squeeze(layer.setting("max", 2, math.inf)))
    layer.emit(Clamp(activation=Activation(min(low, high), high)))


def _softmax(layer: Layer) -> None:
    shape = layer.shape()
    axis = layer.axis(layer.get("axis", -1 if layer.opset >= 13 else 1))
    if layer.opset >= 13 or math.prod(shape[axis + 1 :]) == 1:
        layer.emit(Softmax(axis))
    else:  # before opset 13, all axes from `axis` on count as one
        rows = layer.step(Reshape.resolved(shape, (*shape[:axis], -1)), layer.inputs, "rows")
        layer.emit(Reshape(shape), [layer.step(Softmax(axis), [rows], "scores")])


def _reshape(layer: Layer) -> None:
    shape, wanted = layer.shape(), layer.setting("shape", 1)
    if not layer.get("allowzero"):
        wanted = [size or shape[axis] for axis, size in enumerate(wanted)]
    layer.emit(Reshape.resolved(shape, [int(size) for size in wanted]))


def _flatten(layer: Layer) -> None:
    shape, axis = layer.shape(), layer.get("axis", 1)
    layer.emit(Reshape((math.prod(shape[:axis]), math.prod(shape[axis:]))))


def _squeeze(layer: Layer) -> None:
    shape = layer.shape()
    unit_axes = [axis for axis, size in enumerate(shape) if size == 1]
    dropped = {layer.axis(axis) for axis in layer.setting("axes", 1, unit_axes)}
    layer.emit(Reshape(tuple(size for axis, size in enumerate(shape) if axis not in dropped)))


def _unsqueeze(layer: Layer) -> None:
    shape, axes = list(layer.shape()), np.ravel(layer.setting("axes", 1)).tolist()
    for axis in sorted([layer.axis(axis, len(shape) + len(axes)) for axis in axes]):
        shape.insert(axis, 1)
    layer.emit(Reshape(tuple(shape)))


def _transpose(layer: Layer) -> None:
    layer.emit(Transpose(tuple(layer.get("perm", reversed(range(len(layer.shape())))))))


def _identity(layer: Layer) -> None:
    layer.emit(Reshape(layer.shape()))


def _dropout(layer: Layer) -> None:
    require(
        not layer.setting("training_mode", 2), "it is in training mode; export it for inference"
    )
    _identity(layer)


def _constant(layer: Layer) -> None:
    (attribute,) = layer.node.attribute
    value = layer.get(attribute.name)
    if isinstance(value, onnx.TensorProto):
        value = onnx.numpy_helper.to_array(value)
    values = np.asarray(value, np.float32 if "float" in attribute.name else None)
    require(values.dtype.kind in "biuf", "only numeric constants are supported")
    layer.scope.constants[layer.node.output[0]] = values


CONVERTERS: dict[str, Callable[[Layer], None]] = {
    "Add": _add,
    "AveragePool": _pool,
    "BatchNormalization": _batch_norm,
    "Clip": _clip,
    "Constant": _constant,
    "Conv": _conv,
    "Dropout": _dropout,
    "Flatten": _flatten,
    "Gemm": _gemm,
    "GlobalAveragePool": _pool,
    "GlobalMaxPool": _pool,
    "Identity": _identity,
    "MatMul": _matmul,
    "MaxPool": _pool,
    "Relu": _relu,
    "Reshape": _reshape,
    "Softmax": _softmax,
    "Squeeze": _squeeze,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
