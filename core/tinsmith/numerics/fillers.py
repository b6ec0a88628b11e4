"""Ways to draw the starting values of weights."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from tinsmith.numerics.formats import Array, Shape

_Kind: TypeAlias = Literal[
    "constant", "uniform", "gaussian", "xavier", "msra", "positive_unitball", "bilinear",
    "orthogonal",
]  # fmt: skip
_Norm: TypeAlias = Literal["fan_in", "fan_out", "average"]
FILLERS = get_args(_Kind)
VARIANCE_NORMS = get_args(_Norm)
"""In the order of Caffe's numbers for them."""


@dataclass(frozen=True)
class Filler:
    """Caffe's fillers, with its fields and defaults, and Keras's orthogonal one."""

    type: _Kind = "constant"
    value: float = 0.0
    min: float = 0.0
    max: float = 1.0
    mean: float = 0.0
    std: float = 1.0
    sparse: int = -1
    variance_norm: _Norm = "fan_in"

    def fill(self, shape: Shape, input_axis: int, random: np.random.RandomState) -> Array:
        size = math.prod(shape)
        fan_in = size / shape[0] if shape else 1
        fan_out = size / shape[input_axis] if len(shape) > 1 else size
        fans = {"fan_in": fan_in, "fan_out": fan_out, "average": (fan_in + fan_out) / 2}
        fan = fans[self.variance_norm]
        match self.type:
            case "constant":
                return np.full(shape, self.value)
            case "uniform":
                return random.uniform(self.min, self.max, shape)
            case "gaussian":
                kept = (
                    random.random_sample(shape) < self.sparse / shape[0] if self.sparse >= 0 else 1
                )
                return np.asarray((self.mean + self.std * random.standard_normal(shape)) * kept)
            case "xavier":
                return random.uniform(-1, 1, shape) * math.sqrt(3 / fan)
            case "msra":
                return random.standard_normal(shape) * math.sqrt(2 / fan)
            case "positive_unitball":
                rows = random.random_sample((shape[0], size // shape[0]))
                return np.reshape(rows / rows.sum(1, keepdims=True), shape)
            case "bilinear":
                return np.broadcast_to(math.prod(map(_tent, shape[-2:], (1, 0))), shape)
            case "orthogonal":
                columns, triangle = np.linalg.qr(random.standard_normal(shape))
                return np.asarray(columns * np.sign(np.diag(triangle)))


def _tent(cells: int, trailing_axes: int) -> Array:
    half = math.ceil(cells / 2)
    heights = 1 - np.abs(np.arange(cells) - (cells - 1) / 2) / half
    return np.reshape(heights, (cells,) + (1,) * trailing_axes)
