"""A transposed convolution is a plain one, with its kernel turned round, on a spread-out input."""

import math
from dataclasses import replace

from tinsmith.numerics import Shape
from tinsmith.ops import Op, Pad, Reshape, Window


def spread(shape: Shape, strides: dict[int, int]) -> list[Op]:
    """Zeros after each cell, so that the cells along each given axis lie a stride apart."""
    steps: list[Op] = []
    for axis, stride in strides.items():
        if stride > 1:
            cells = Reshape.resolved(shape, (math.prod(shape[: axis + 1]), 1, -1))
            shape = (*shape[:axis], shape[axis] * stride, *shape[axis + 1 :])
            steps += [cells, Pad(((0, 0), (0, stride - 1), (0, 0))), Reshape(shape)]
    return steps


def plain_window(window: Window, size: Shape, result: Shape, same: bool) -> Window:
    """Over an input of `size` that has been spread, to give one of size `result`."""
    forward = window.padded_same(result) if same else window
    before = [window.extent(axis) - 1 - forward.padding[axis] for axis in (0, 1)]
    after = [result[a] + forward.padding[a] - size[a] * window.stride[a] for a in (0, 1)]
    return replace(window, stride=(1, 1), padding=(before[0], before[1], after[0], after[1]))
