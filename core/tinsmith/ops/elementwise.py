"""Operators that treat each element alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tinsmith.errors import UnsupportedError
from tinsmith.numerics import Array, Shape
from tinsmith.numerics.integer import Rescale
from tinsmith.ops.base import Formats, Fusable, Op, require
from tinsmith.text import dimensions

ADD_HEADROOM_BITS = 20


def _aligned(inputs: Sequence[Array]) -> list[Array]:
    """The inputs at one rank, so that broadcasting leaves the batch axis in front."""
    rank = max(values.ndim for values in inputs)
    return [np.expand_dims(values, tuple(range(1, 1 + rank - values.ndim))) for values in inputs]


@dataclass(frozen=True)
class Clamp(Fusable):
    """An activation that stands as a layer of its own."""

    def output_shape(self, shapes: Sequence[Shape]) -> Shape:
        return shapes[0]

    def forward(self, inputs: Sequence[Array]) -> Array:
        return self.activation(inputs[0])

    def forward_int8(self, inputs: Sequence[Array], formats: Formats) -> Array:
        centred = inputs[0].astype(np.int64) - formats.inputs[0].zero_point
        return self.activation.stage(formats.output)(self.rescale(formats)(centred))

    def rescale(self, formats: Formats) -> Rescale:
        # TFLite Micro divides these two in single precision.
        return Rescale.of(float(np.float32(formats.inputs[0].scale / formats.output.scale)))

    def kind(self, shapes: Sequence[Shape]) -> str:
        return str(self.activation)


@dataclass(frozen=True)
class Add(Fusable):
    def output_shape(self, shapes: Sequence[Shape]) -> Shape:
        first, second = shapes
        try:
            return np.broadcast_shapes(first, second)
        except ValueError:
            sizes = f"{dimensions(first)} and {dimensions(second)}"
            raise UnsupportedError(f"its inputs, {sizes}, do not broadcast") from None

    def forward(self, inputs: Sequence[Array]) -> Array:
        first, second = _aligned(inputs)
        return self.activation(first + second)

    def forward_int8(self, inputs: Sequence[Array], formats: Formats) -> Array:
        *to_common, to_output = self.rescales(formats)
        first, second = (
            rescale((np.arange(-128, 128) - source.zero_point) << ADD_HEADROOM_BITS)[
                values.astype(np.int16) + 128
            ]
            for values, source, rescale in zip(
                _aligned(inputs), formats.inputs, to_common, strict=True
            )
        )
        return self.activation.stage(formats.output)(to_output(first + second))

    def rescales(self, formats: Formats) -> tuple[Rescale, Rescale, Rescale]:
        """From each input to a common, finer scale, and from there to the output."""
        first, second = (source.scale for source in formats.inputs)
        common = 2 * max(first, second)
        back = common / ((1 << ADD_HEADROOM_BITS) * formats.output.scale)
        return Rescale.of(first / common), Rescale.of(second / common), Rescale.of(back)


@dataclass(frozen=True)
class BatchNorm(Op):
    """Inputs: activations, scale, offset, mean, variance. It is always folded before deployment."""

    axis: int
    epsilon: float

    def output_shape(self, shapes: Sequence[Shape]) -> Shape:
        source, *statistics = shapes
        require(
            self.axis < len(source) and statistics == [(source[self.axis],)] * 4,
            f"its statistics do not suit its {dimensions(source)} input",
        )
        return source

    def forward(self, inputs: Sequence[Array]) -> Array:
        gain, offset = self.gain_and_offset([values[0] for values in inputs[1:]])
        along = (-1,) + (1,) * (inputs[0].ndim - self.axis - 2)
        return np.asarray(inputs[0] * gain.reshape(along) + offset.reshape(along), np.float32)

    def gain_and_offset(self, statistics: Sequence[Array]) -> tuple[Array, Array]:
        scale, offset, mean, variance = (values.astype(np.float64) for values in statistics)
        gain = scale / np.sqrt(variance + self.epsilon)
        return gain, offset - mean * gain

    def settings(self) -> dict[str, str]:
        return {"axis": str(self.axis), "epsilon": f"{self.epsilon:g}"}
