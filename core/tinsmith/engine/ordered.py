"""Float layers with their sums in the chip's order, where BLAS would choose its own.

Rounding to an integer can turn a difference in the last bit into a whole step, so a graph that
mixes float and integer layers needs these to agree with the chip.
"""

from collections.abc import Sequence

import numpy as np

from tinsmith.numerics import Array
from tinsmith.ops import Conv, Dense, Op, Recurrent

_CACHED_ELEMENTS = 1 << 16


def forward_ordered(op: Op, inputs: Sequence[Array]) -> Array:
    if isinstance(op, Recurrent):
        return op.forward(inputs, _product)
    if not isinstance(op, Conv | Dense):
        return op.forward(inputs)
    values, (weights,), (bias,) = inputs
    sums = _convolve(op, values, weights) if isinstance(op, Conv) else _product(values, weights)
    return op.activation(sums + bias)


def _add_products(sums: Array, values: Array, weights: Array) -> None:
    """To outputs × places, add outputs × terms times terms × places, a term at a time."""
    step = max(1, _CACHED_ELEMENTS // len(sums))
    for first in range(0, sums.shape[1], step):
        total = sums[:, first : first + step]
        product = np.empty(total.shape, total.dtype)
        for term, factors in zip(values[:, first : first + step], weights.T, strict=True):
            total += np.multiply(factors[:, None], term, out=product)


def _product(rows: Array, matrix: Array) -> Array:
    columns = np.ascontiguousarray(rows.reshape(-1, rows.shape[-1]).T)
    sums = np.zeros((len(matrix), columns.shape[1]), rows.dtype)
    _add_products(sums, columns, matrix)
    return sums.T.reshape(*rows.shape[:-1], -1)


def _convolve(op: Conv, images: Array, weights: Array) -> Array:
    shape = (*images.shape[:-3], *op.window.output_size(images.shape[-3:-1]), len(weights))
    sums = np.zeros((len(weights), np.prod(shape[:-1])), images.dtype)
    for (row, column), tap in zip(
        np.ndindex(op.window.kernel), op.window.taps(images), strict=True
    ):
        channels = np.moveaxis(tap, -1, 0).reshape(tap.shape[-1], -1)
        cell = weights[:, row, column]
        if cell.shape[1] == 1:
            sums += cell * channels.repeat(len(weights) // op.groups, 0)
            continue
        for group in zip(*(np.split(x, op.groups) for x in (sums, channels, cell)), strict=True):
            _add_products(*group)
    return sums.T.reshape(shape)
