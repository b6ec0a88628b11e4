"""Weights and rescales in the order that the DSP kernels read them (see `ts_dsp.h`)."""

from dataclasses import dataclass

import numpy as np

from tinsmith.numerics import Array
from tinsmith.numerics.integer import Rescale
from tinsmith.ops.weighted import weight_mass

_DOUBLING_LIMIT = 1 << 30
_FAST_SUM_LIMIT = 1 << 23


@dataclass(frozen=True)
class Filters:
    """One layer's int8 filters, in a form that the DSP kernels' shorter rescale handles."""

    weights: Array
    bias: Array
    multiplier: Array
    right_shift: Array

    @staticmethod
    def prepare(weights: Array, bias: Array, rescale: Rescale) -> "Filters | None":
        """None if a channel's sums overflow when doubled, or its factor is one half or more."""
        bias, reach = bias.astype(np.int64), 255 * weight_mass(weights)
        # Pruned filters often carry extreme scales; one that can only give one value gets that.
        least, most = (rescale(bias + end).clip(-256, 256) for end in (-reach, reach))
        fixed = least == most
        filters = Filters(
            (weights.T * ~fixed).T,
            np.where(fixed, 4 * least, bias),
            np.where(fixed, 1 << 30, rescale.multiplier),
            np.where(fixed, 1, -rescale.shift),
        )
        fits = fixed | (np.abs(bias) + reach < _DOUBLING_LIMIT)
        return filters if fits.all() and filters.right_shift.min() >= 1 else None

    def finish_words(self, channels: Array, bias: Array) -> Array:
        """A `ts_finish4` for each row of four channel numbers."""
        pairs = np.stack([2 * bias[channels], self.multiplier[channels]], -1).astype("<u4")
        shifts = self.right_shift[channels].astype(np.uint8).view("<u4")
        return np.hstack([pairs.reshape(-1, 8), shifts])


def pack_matrix(filters: Filters, rows: int, input_zero_point: int) -> tuple[Array, bool]:
    """Blocks for `ts_matmul`, one to a row, and whether they are for the fast kernels."""
    count = len(filters.weights)
    weights = filters.weights.reshape(count, rows, -1).astype(np.int32)
    weights = np.pad(weights, [(0, -count % 4), (0, 0), (0, -weights.shape[2] % 4)])
    blocks = len(weights) // 4
    # Axes: block, word, even or odd filter, four inputs, half-word, pair.
    split = weights.reshape(blocks, 2, 2, -1, 2, 2)
    even, odd = split[:, :, 0], split[:, :, 1]
    fast = bool(odd.min() > -128 and 128 * weight_mass(weights[1::2]).max() < _FAST_SUM_LIMIT)
    halves = 256 * odd + (even if fast else even & 0xFF)
    words = halves.transpose(0, 2, 4, 1, 3).astype("<i2", order="C").view("<u4").reshape(blocks, -1)

    bias = filters.bias - input_zero_point * weights[:count].sum((1, 2), np.int64)
    channels = np.arange(4 * blocks).clip(max=count - 1).reshape(blocks, 4)
    return np.hstack([words, filters.finish_words(channels, bias)]), fast


def pack_depthwise(filters: Filters) -> Array:
    """Blocks for `ts_depthwise_dsp`, one to a row."""
    count = len(filters.weights)
    channels = np.arange(0, count, 4).clip(max=count - 4)[:, None] + np.arange(4)
    by_cell = filters.weights.reshape(count, -1)[channels].transpose(0, 2, 1)
    words = np.ascontiguousarray(by_cell).view("<u4")[..., 0]
    return np.hstack([words, filters.finish_words(channels, filters.bias)])
