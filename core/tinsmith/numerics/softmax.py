"""Softmax from int8 to int8 in fixed point, equal to TFLite Micro's.

An input lies at most 255 steps below its row's maximum, so the exponential is a table that the
desk computes; only the reciprocal of the sum is left for the chip.
"""

import math

import numpy as np

from tinsmith.numerics.formats import Affine, Array
from tinsmith.numerics.integer import (
    INT32_MAX,
    Rescale,
    multiply_q31,
    shift_left_saturated,
    shift_right_rounded,
)

OUTPUT_FORMAT = Affine((1 / 256,), -128)
SUM_INTEGER_BITS = 12
MAX_CLASSES = (1 << SUM_INTEGER_BITS) - 1
_ARGUMENT_FRACTION_BITS = 26


def _q31(value: float) -> int:
    return round(value * (1 << 31))


def _exp_of_negative(argument: Array) -> Array:
    """exp of Q5.26 values ≤ 0, in Q0.31: a series for the last quarter, a factor per bit above."""
    quarter = 1 << (_ARGUMENT_FRACTION_BITS - 2)
    last_quarter = (argument & (quarter - 1)) - quarter
    x = (last_quarter << (31 - _ARGUMENT_FRACTION_BITS)) + _q31(1 / 8)
    x2 = multiply_q31(x, x)
    x3, x4 = multiply_q31(x2, x), multiply_q31(x2, x2)
    tail = shift_right_rounded(multiply_q31(shift_right_rounded(x4, 2) + x3, _q31(1 / 3)) + x2, 1)
    centre = _q31(math.exp(-1 / 8))
    result = centre + multiply_q31(x + tail, centre)
    quarters = (last_quarter - argument) // quarter
    for bit in range(7):
        factor = _q31(math.exp(-(2.0**bit) / 4))
        result = np.where(quarters >> bit & 1, multiply_q31(result, factor), result)
    return np.where(argument == 0, INT32_MAX, result)


def exp_table(step: float) -> Array:
    """exp(−distance × step) in Q0.31 for each distance from the maximum; the rest count as 0."""
    rescale = Rescale.of(min(step * (1 << _ARGUMENT_FRACTION_BITS), INT32_MAX))
    reach = (31 << _ARGUMENT_FRACTION_BITS) >> max(int(rescale.shift), 0)
    return _exp_of_negative(rescale(-np.arange(min(reach, 255) + 1))).astype(np.int32)


def _reciprocal(fraction: Array) -> Array:
    """1 / (1 + fraction), both Q0.31, by three Newton steps in Q2.29."""
    half = (fraction + (1 << 31)) >> 1
    estimate = _q31(48 / 17 / 4) + multiply_q31(half, _q31(-32 / 17 / 4))
    for _ in range(3):
        error = (1 << 29) - multiply_q31(half, estimate)
        estimate = estimate + (multiply_q31(estimate, error) << 2)
    return shift_left_saturated(estimate, 1)


def softmax_int8(values: Array, table: Array, axis: int) -> Array:
    distance = values.max(axis, keepdims=True).astype(np.int64) - values
    exps = np.pad(table.astype(np.int64), (0, 256 - len(table)))[distance]
    total = shift_right_rounded(exps, SUM_INTEGER_BITS).sum(axis, keepdims=True)
    length = np.frexp(total)[1].astype(np.int64)
    inverse = _reciprocal((total << (32 - length)) - (1 << 31))
    shares = shift_right_rounded(multiply_q31(exps, inverse), length + SUM_INTEGER_BITS - 9)
    return np.asarray(np.clip(shares - 128, -128, 127), np.int8)
