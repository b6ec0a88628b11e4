"""Layers over one or two spatial axes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinsmith.formats.onnx.layer import Layer
from tinsmith.ops import (
    LRN,
    AveragePool,
    ChannelsFirst,
    Conv,
    MaxPool,
    OneDimensional,
    Op,
    Resize,
    Window,
)
from tinsmith.ops.base import require


def _pair(values: Sequence[int], fill: int = 1) -> tuple[int, int]:
    """Height and width. A 1-D layer has only the width."""
    height, width = values if len(values) != 1 else (fill, *values)
    return height, width


def _size(layer: Layer) -> tuple[int, int]:
    axes = len(layer.shape()) - 2
    require(axes in (1, 2), f"only its 1-D and 2-D forms are supported, not {axes}-D")
    return _pair(layer.shape()[2:])


def _window(layer: Layer, kernel: Sequence[int]) -> Window:
    size, mode = _size(layer), layer.get("auto_pad", "NOTSET")
    pads = layer.get("pads", (0, 0)) if mode != "VALID" else (0, 0)
    half = len(pads) // 2
    window = Window(
        _pair(kernel),
        _pair(layer.get("strides", [1])),
        _pair(layer.get("dilations", [1])),
        (*_pair(pads[:half], 0), *_pair(pads[half:], 0)),
    )
    if mode in ("SAME_UPPER", "SAME_LOWER"):
        return window.padded_same(size, extra_first=mode == "SAME_LOWER")
    return window


def _adapted(layer: Layer, op: Op) -> Op:
    return ChannelsFirst(OneDimensional(op) if len(layer.shape()) == 3 else op)


def _conv(layer: Layer) -> None:
    weights = layer.constant(1, "weights")
    op = Conv(_window(layer, weights.shape[2:]), layer.get("group", 1))
    if layer.has(2):
        layer.constant(2, "bias")
    bias = layer.inputs[2] if layer.has(2) else layer.zeros("bias", len(weights))
    layer.emit(_adapted(layer, op), [*layer.inputs[:2], bias])


def _pool(layer: Layer) -> None:
    size = _size(layer)
    declared = _window(layer, layer.get("kernel_shape", size))
    rounds_up = layer.get("ceil_mode") and layer.get("auto_pad", "NOTSET") == "NOTSET"
    window = declared.rounded_up(size) if rounds_up else declared
    if "Max" in layer.kind:
        layer.emit(_adapted(layer, MaxPool(window)))
    elif layer.get("count_include_pad"):
        layer.emit(_adapted(layer, AveragePool(window, declared.padding)))
    else:
        layer.emit(_adapted(layer, AveragePool(window)))


def _lrn(layer: Layer) -> None:
    settings = (layer.get(*each) for each in (("alpha", 1e-4), ("beta", 0.75), ("bias", 1.0)))
    layer.emit(ChannelsFirst(LRN(int(layer.get("size")), *settings)))


_METHODS: dict[str, Any] = {"nearest": "nearest", "linear": "bilinear", "bilinear": "bilinear"}
_ROUNDINGS: dict[str, Any] = {
    "round_prefer_floor": "half_down",
    "round_prefer_ceil": "half_up",
    "floor": "floor",
    "ceil": "ceil",
}


def _resized(layer: Layer) -> tuple[list[int], list[float] | None]:
    """The output's shape and, if the file gives them instead, the scales."""
    shape = list(layer.shape())
    axes = [layer.axis(axis) for axis in layer.get("axes", range(len(shape)))]
    if sizes := layer.setting("sizes", 3):
        stretches = layer.get("keep_aspect_ratio_policy", "stretch") == "stretch"
        require(stretches, "keeping the aspect ratio is not supported")
        given = dict(zip(axes, sizes, strict=True))
        return [given.get(axis, size) for axis, size in enumerate(shape)], None
    given = dict(zip(axes, layer.setting("scales", 2 if layer.opset >= 11 else 1), strict=True))
    scales = [given.get(axis, 1.0) for axis in range(len(shape))]
    return [
        int(np.float32(size) * scale) for size, scale in zip(shape, scales, strict=True)
    ], scales


def _resize(layer: Layer) -> None:
    source, mode, old = layer.shape(), layer.get("mode", "nearest"), layer.opset < 11
    require(mode in _METHODS, f"its {mode} mode is not supported; use nearest or linear")
    require(not layer.get("antialias"), "antialiasing is not supported")
    shape, scales = _resized(layer)
    require(
        len(source) in (3, 4) and shape[0] == source[0], "it must resize an image or a sequence"
    )
    channels_first = shape[1] == source[1]
    require(channels_first or shape[-1] == source[-1], "it must leave the channels as they are")
    spatial = np.s_[2:] if channels_first else np.s_[1:-1]
    size, steps = _pair(shape[spatial]), None
    coordinates = layer.get("coordinate_transformation_mode", "asymmetric" if old else "half_pixel")
    rounding: Any = "floor" if old else _ROUNDINGS[layer.get("nearest_mode", "round_prefer_floor")]
    if scales:
        down, across = [1.0, *scales[spatial]][-2:]
        steps = (1 / down, 1 / across)
        require(not old or mode != "nearest" or max(steps) <= 1, "export it with opset 11 or later")
    if coordinates == "align_corners":
        whole = not scales or np.allclose(np.multiply(source, scales), shape)
        require(whole, "with aligned corners its scales must give whole sizes")
        steps = None
    if coordinates == "tf_half_pixel_for_nn" and rounding == "floor" and mode == "nearest":
        coordinates, rounding = "half_pixel", "half_up"
    if coordinates == "pytorch_half_pixel" and min(shape[spatial]) > 1:
        coordinates = "half_pixel"
    require(
        coordinates in ("half_pixel", "align_corners", "asymmetric"),
        f"its {coordinates} coordinates are not supported",
    )
    op: Op = Resize(size, _METHODS[mode], coordinates, rounding, steps)
    op = OneDimensional(op) if len(source) == 3 else op
    layer.emit(ChannelsFirst(op) if channels_first else op)


CONVERTERS: dict[str, Callable[[Layer], None]] = {
    "Conv": _conv,
    "AveragePool": _pool,
    "GlobalAveragePool": _pool,
    "GlobalMaxPool": _pool,
    "MaxPool": _pool,
    "LRN": _lrn,
    "Resize": _resize,
    "Upsample": _resize,
}
