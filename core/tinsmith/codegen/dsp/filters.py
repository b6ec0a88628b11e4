"""A layer's filters, in a form that the DSP kernels' shorter rescale handles."""

from dataclasses import asdict, dataclass

import numpy as np

from tinsmith.codegen.steps import Site
from tinsmith.numerics import Array
from tinsmith.numerics.integer import OutputStage
from tinsmith.ops import Formats, Weighted
from tinsmith.ops.weighted import weight_mass

HEADER = "ts_dsp.h"
_ORDINARY_BIAS = 1 << 22


@dataclass(frozen=True)
class Filters:
    weights: Array
    bias: Array
    multiplier: Array
    right_shift: Array
    input_zero_point: int
    stage: OutputStage

    @staticmethod
    def prepare(site: Site, op: Weighted, formats: Formats) -> "Filters | None":
        """None if a channel's factor is one half or more."""
        weights, rescale = site.constant(1), op.rescale(formats)
        bias, reach = site.constant(2).astype(np.int64), 255 * weight_mass(weights)
        multiplier, shift = (
            np.broadcast_to(each, len(bias)) for each in (rescale.multiplier, -rescale.shift)
        )
        # Pruned filters often carry extreme scales; one that can only give one value gets that.
        least, most = (rescale(bias + end).clip(-256, 256) for end in (-reach, reach))
        unfit = (shift < 1) | (multiplier == 0)
        fixed = (least == most) & (unfit | (np.abs(bias) >= _ORDINARY_BIAS))
        if (unfit & ~fixed).any():
            return None
        return Filters(
            (weights.T * ~fixed).T,
            np.where(fixed, 4 * least, bias),
            np.where(fixed, 1 << 30, multiplier),
            np.where(fixed, 1, shift),
            formats.inputs[0].zero_point,
            op.activation.stage(formats.output),
        )

    @property
    def centred_bias(self) -> Array:
        """For kernels that multiply the stored inputs, zero point and all."""
        totals = self.weights.reshape(len(self.weights), -1).sum(1, np.int64)
        return np.asarray(self.bias - self.input_zero_point * totals)

    @property
    def is_uniform(self) -> bool:
        return not np.ptp(self.multiplier) and not np.ptp(self.right_shift)

    @property
    def output_settings(self) -> dict[str, int]:
        """For `ts_output`. Ties below zero need no care when those results are clamped anyway."""
        return asdict(self.stage) | {"away": int(self.stage.low < self.stage.zero_point)}

    @property
    def rescale_cycles(self) -> int:
        """Also its number of instructions."""
        limits = (self.stage.low > -128) + (self.stage.high < 127)
        return 4 + self.output_settings["away"] + 3 * limits


def rescale_words(multipliers: Array, shifts: Array) -> Array:
    """A word of shifts and four multipliers, for each row of four."""
    return np.hstack([shifts.astype(np.uint8).view("<u4"), multipliers.astype("<u4")])
