"""Affine int8: asymmetric activations, symmetric weights with a scale per output channel."""

import numpy as np

from tinsmith.numerics import Affine, Array
from tinsmith.numerics.formats import round_half_away
from tinsmith.quant.settings import SMALLEST_STEP, Choice

_LARGEST_BIAS = 1 << 28  # leaves the 32-bit accumulator room for the products


def format_for_range(low: float, high: float) -> Affine:
    """The finest int8 format that covers the range and holds 0 exactly, as padding needs."""
    low, high = min(low, 0.0), max(high, 0.0)
    scale = max((high - low) / 255, SMALLEST_STEP) if high > low else 1 / 255
    return Affine((scale,), int(round_half_away(np.array(-low / scale))) - 128)


def weights_format(weights: Array, bias: Array, source: Affine, choice: Choice | None) -> Affine:
    """A chosen scale is for every channel; a chosen range only limits each channel's own."""
    scales = np.abs(weights.reshape(len(weights), -1)).max(1).astype(np.float64) / 127
    if choice and choice.scale:
        scales[:] = choice.scale
    elif choice:
        scales = np.minimum(scales, max(map(abs, choice.limits)) / 127)
    # A filter that is next to nothing beside its bias gets coarser steps, so that the bias fits.
    scales = np.maximum(scales, np.abs(bias) / _LARGEST_BIAS / source.scale).clip(SMALLEST_STEP)
    return Affine(tuple(scales))


def bias_format(source: Affine, weights: Affine) -> Affine:
    return Affine(tuple(np.array(weights.scales) * source.scale), 0, "int32")
