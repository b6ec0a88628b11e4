"""Layers as a channels-first file describes them, until the layout is converted."""

from collections.abc import Sequence
from dataclasses import dataclass

from tinsmith.numerics import Array, Shape
from tinsmith.ops.base import Op, require
from tinsmith.ops.shape import Transpose
from tinsmith.text import dimensions

TO_CHANNELS_LAST = Transpose((0, 2, 3, 1))
TO_CHANNELS_FIRST = TO_CHANNELS_LAST.inverse


def _channels_last(shapes: Sequence[Shape]) -> list[Shape]:
    return [TO_CHANNELS_LAST.output_shape([s]) if len(s) == 4 else s for s in shapes]


@dataclass(frozen=True)
class ChannelsFirst(Op):
    """`inner`, with channels on axis 1 of its output and of every 4-D input, weights included."""

    inner: Op

    def output_shape(self, shapes: Sequence[Shape]) -> Shape:
        require(len(shapes[0]) == 4, f"it needs a 4-D input, not {dimensions(shapes[0])}")
        return TO_CHANNELS_FIRST.output_shape([self.inner.output_shape(_channels_last(shapes))])

    def forward(self, inputs: Sequence[Array]) -> Array:
        moved = [TO_CHANNELS_LAST.forward([x]) if x.ndim == 5 else x for x in inputs]
        return TO_CHANNELS_FIRST.forward([self.inner.forward(moved)])

    def macs(self, shapes: Sequence[Shape], output: Shape) -> int:
        return self.inner.macs(_channels_last(shapes), *_channels_last([output]))

    def kind(self, shapes: Sequence[Shape]) -> str:
        return self.inner.kind(_channels_last(shapes))

    def settings(self) -> dict[str, str]:
        return self.inner.settings()
