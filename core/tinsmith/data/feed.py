"""From samples as they were saved to the tensors that a model file takes."""

import math
import re
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from msgspec import Struct

from tinsmith.data.files import Dataset
from tinsmith.errors import DataError
from tinsmith.graph import Tensor
from tinsmith.numerics import Affine, Array, Shape
from tinsmith.text import counted, dimensions

_MOST_OUT_OF_RANGE = 0.1
_PROBED_VALUES = 1 << 20


class Preprocessing(Struct, frozen=True, forbid_unknown_fields=True):
    """(x − mean) × scale, each with one value or one for each channel."""

    mean: tuple[float, ...] = (0.0,)
    scale: tuple[float, ...] = (1.0,)

    def __post_init__(self) -> None:
        if not (self.mean and self.scale and all(abs(v) < 1e30 for v in self.mean + self.scale)):
            raise ValueError("the mean and the scale must be finite numbers")
        if 0 in self.scale:
            raise ValueError("a scale of 0 would erase the samples")

    def replaced(
        self, mean: Sequence[float] | None, scale: Sequence[float] | None
    ) -> "Preprocessing":
        try:
            return Preprocessing(
                self.mean if mean is None else tuple(map(float, mean)),
                self.scale if scale is None else tuple(map(float, scale)),
            )
        except ValueError as error:
            raise DataError(f"Cannot use that preprocessing: {error}.") from None


def parse_numbers(text: str) -> tuple[float, ...]:
    """A mean or a scale as people type it: `127.5`, `1/255`, or `125, 123, 114` by channel."""
    if re.fullmatch(r"\s*-?\d+,\d+\s*", text):
        raise DataError(
            f"'{text}' may be one number or two. Write a decimal point, or a space after the comma."
        )
    words = re.split(r"[,;\s]+", re.sub(r"\s*/\s*", "/", text.strip().strip("[]()").strip()))
    try:
        pairs = (word.partition("/") for word in words)
        return tuple(float(top) / float(bottom if bar else 1) for top, bar, bottom in pairs)
    except (ValueError, ZeroDivisionError):
        raise DataError(f"'{text}' is not a number, a fraction such as 1/255, or a list.") from None


def spell_numbers(values: Sequence[float]) -> str:
    def spell(value: float) -> str:
        simple = Fraction(value).limit_denominator(1 << 16)
        is_reciprocal = simple.numerator == 1 and simple.denominator > 10 and float(simple) == value
        return str(simple) if is_reciprocal else repr(value).removesuffix(".0")

    return ", ".join(map(spell, values))


class Feed:
    """A dataset fitted to a model's inputs. Samples are converted only as they are asked for."""

    def __init__(
        self, dataset: Dataset, inputs: Sequence[Tensor], preprocessing: Preprocessing
    ) -> None:
        if len(dataset.inputs) != len(inputs):
            raise DataError(
                f"The model has {counted(len(inputs), 'input')}, but {dataset.source} feeds "
                f"{len(dataset.inputs)}. Several inputs are named x0, x1 and so on."
            )
        self.dataset = dataset
        self._ports = [
            _Port(dataset.source, values, tensor, preprocessing)
            for values, tensor in zip(dataset.inputs, inputs, strict=True)
        ]
        if len({(len(port.samples), port.per_run) for port in self._ports}) > 1:
            raise DataError(f"{dataset.source} has different numbers of samples for its inputs.")
        self.per_run = self._ports[0].per_run
        """More than 1 for a model that was exported with a larger, fixed batch."""

    def __len__(self) -> int:
        return len(self._ports[0].samples)

    def runs(self, indexes: Array) -> list[Array]:
        """These samples as the file's inputs store them, a run of the model on axis 0."""
        filled = np.pad(indexes, (0, -len(indexes) % self.per_run), mode="edge")
        return [port.stored(filled) for port in self._ports]

    def sample(self, index: int) -> Array:
        """The first input as saved, in the model's layout."""
        return np.asarray(self._ports[0].samples[index])


class _Port:
    def __init__(self, source: str, values: Array, tensor: Tensor, steps: Preprocessing) -> None:
        self._tensor = tensor
        self.samples = _arranged(source, values, tensor)
        shape = self.samples.shape[1:]
        self.per_run = tensor.size // math.prod(shape)
        self._mean, self._scale = (_by_channel(each, shape) for each in (steps.mean, steps.scale))
        self._already_stored = False
        if isinstance(tensor.format, Affine):
            self._already_stored = self._holds_stored_values(tensor.format)
            if not self._already_stored:
                self._check_range(source, tensor.format)

    def stored(self, indexes: Array) -> Array:
        values, format = self._preprocessed(self.samples[indexes]), self._tensor.format
        stored = values.astype(format.dtype) if self._already_stored else format.encode(values)
        return stored.reshape(-1, *self._tensor.shape)

    def _preprocessed(self, samples: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray((samples.astype(np.float32) - self._mean) * self._scale)

    def _holds_stored_values(self, format: Affine) -> bool:
        """Whole numbers that fit an integer input once the mean is taken off go in as they are."""
        samples, room = self.samples, np.iinfo(format.dtype)
        if samples.dtype.kind not in "iu" or (self._scale != 1).any() or (self._mean % 1).any():
            return False
        # Bytes go by their type, so that dark images are not taken for another kind of data.
        span = np.iinfo(samples.dtype)
        low, high = (span.min, span.max) if span.bits == 8 else (samples.min(), samples.max())
        return bool(low - self._mean.max() >= room.min and high - self._mean.min() <= room.max)

    def _check_range(self, source: str, format: Affine) -> None:
        step = max(1, self.samples.size // _PROBED_VALUES)
        probe = self._preprocessed(self.samples[::step])
        low, high = format.real_range
        margin = (high - low) / 20
        if ((probe < low - margin) | (probe > high + margin)).mean() > _MOST_OUT_OF_RANGE:
            raise DataError(
                f"{source} runs from {probe.min():g} to {probe.max():g}, but the input "
                f"'{self._tensor.name}' covers {low:.4g} to {high:.4g}. Set a mean or a scale."
            )


def _long_axes(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def _arranged(source: str, values: Array, tensor: Tensor) -> Array:
    """Samples on axis 0, each shaped as the input is, less its batch axis if it has one."""
    targets = [tensor.shape[1:], tensor.shape] if len(tensor.shape) > 1 else [tensor.shape]
    for samples in (values, values[None]):
        have = _long_axes(samples.shape[1:])
        for target in targets:
            want = _long_axes(target)
            one_is_flat = min(len(have), len(want)) == 1 and math.prod(have) == math.prod(want)
            if have == want or one_is_flat:
                return samples.reshape(len(samples), *target)
            if len(have) == 3:  # an image with its channels at the other end
                for start, end in ((3, 1), (1, 3)):
                    moved = np.moveaxis(samples.reshape(len(samples), *have), start, end)
                    if moved.shape[1:] == want:
                        return moved.reshape(len(samples), *target)
    raise DataError(
        f"{source} is {dimensions(values.shape)}, but the input '{tensor.name}' takes samples of "
        f"{dimensions(targets[0])}. Put the samples on the first axis, at that size."
    )


def _by_channel(numbers: Sequence[float], shape: Shape) -> Array:
    values = np.array(numbers, np.float32)
    if len(values) == 1 or shape[-1:] == values.shape:
        return values
    if shape[:1] == values.shape:
        return values.reshape((-1,) + (1,) * (len(shape) - 1))
    raise DataError(
        f"A mean or scale of {len(values)} values does not suit samples of {dimensions(shape)}. "
        "Give one value, or one for each channel."
    )
