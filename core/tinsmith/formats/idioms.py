"""Operators that several formats have, as chains of Tinsmith's own."""

import math
from collections.abc import Sequence

import numpy as np

from tinsmith.numerics import Array, Shape
from tinsmith.ops import MaxPool, Op, Reshape, Slice, Window
from tinsmith.ops.base import require


def resolved_axis(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"its axis {axis} is out of range")
    return int(axis % rank)


def gather(shape: Shape, axis: int, indexes: Array) -> list[Op]:
    places = [resolved_axis(index, shape[axis]) for index in indexes.ravel().tolist()]
    steps = set(np.diff(places).tolist()) or {1}
    require(len(steps) == 1 and 0 not in steps, "its indexes must be evenly spaced")
    stop = places[-1] + (step := steps.pop())
    cut = Slice.of(shape, {axis: slice(places[0], stop if stop >= 0 else None, step)})
    result = (*shape[:axis], *indexes.shape, *shape[axis + 1 :])
    return [cut] if result == cut.sizes else [cut, Reshape(result)]


def largest(shape: Shape, axes: Sequence[int], keep_dims: bool) -> list[Op]:
    """The maximum over neighbouring axes."""
    first, end = min(axes), max(axes) + 1
    require(len(set(axes)) == end - first, "its axes must be next to each other")
    outer, length, inner = map(math.prod, (shape[:first], shape[first:end], shape[end:]))
    result = (*shape[:first], *(1,) * (end - first) * keep_dims, *shape[end:])
    return [Reshape((1, outer, length, inner)), MaxPool(Window((1, length))), Reshape(result)]


def parts(shape: Shape, axis: int, sizes: Sequence[int]) -> list[Slice]:
    require(sum(sizes) == shape[axis], f"its parts do not add up to {shape[axis]}")
    ends = np.cumsum(sizes).tolist()
    return [
        Slice.of(shape, {axis: slice(e - size, e)}) for size, e in zip(sizes, ends, strict=True)
    ]
