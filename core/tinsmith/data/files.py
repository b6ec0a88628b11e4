"""Files of samples: .npz, .npy, and the IDX files that MNIST comes in."""

import gzip
import math
import re
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tinsmith import limits
from tinsmith.errors import DataError
from tinsmith.files import check_file
from tinsmith.numerics import Array
from tinsmith.text import byte_size, dimensions

_DAMAGE = (
    ValueError, EOFError, OSError, MemoryError, RuntimeError, SyntaxError, TypeError,
    zipfile.BadZipFile, zlib.error, struct.error, tokenize.TokenError,
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Dataset:
    source: str
    inputs: tuple[Array, ...]
    """An array for each input of the model, samples on axis 0."""
    classes: Array | None = None
    names: tuple[str, ...] = ()
    unlabelled_because: str = "has no labels. Add an array `y` with each sample's class"

    def __post_init__(self) -> None:
        for values in self.inputs:
            if values.dtype.kind not in "biuf" or values.ndim == 0 or values.size == 0:
                held = f"{dimensions(values.shape)} {values.dtype}"
                raise DataError(f"{self.source} holds {held}, not an array of samples.")
            if values.dtype.kind == "f" and not np.isfinite(values).all():
                first = np.argwhere(~np.isfinite(values))[0][0]
                raise DataError(
                    f"Sample {first} of {self.source} holds NaN or infinity. Remove it."
                )


def read_array(path: Path) -> Array:
    """The array of an .npy file, or the samples of any other file of data."""
    return read_dataset(path).inputs[0]


def read_dataset(path: Path) -> Dataset:
    check_file(path, limits.DATA_BYTES)
    if re.search(r"idx\d.ubyte(\.gz)?$", path.name.lower()):
        return _read_idx_pair(path)
    if path.suffix.lower() not in (".npz", ".npy"):
        raise DataError(f"{path} is not a kind of data that Tinsmith reads: .npz, .npy or IDX.")
    with _reading(path, "a NumPy file of plain numbers. Save it again with numpy.savez"):
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return Dataset(str(path), (loaded,))
            _check_size(path, sum(entry.file_size for entry in loaded.zip.infolist()))
            keys = {key.strip().lower(): key for key in loaded.files}
            inputs = tuple(np.asarray(loaded[keys[key]]) for key in _input_keys(path, list(keys)))
            labels = np.asarray(loaded[keys["y"]]) if "y" in keys else None
            names = np.ravel(loaded[keys["names"]]).astype(str) if "names" in keys else ()
        return _labelled(path, inputs, labels, tuple(map(str, names)))


@contextmanager
def _reading(path: Path, expected: str) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    except _DAMAGE:
        raise DataError(f"{path} is damaged, or is not {expected}.") from None


def _check_size(path: Path, unpacked: int) -> None:
    if unpacked > limits.DATA_BYTES:
        limit = byte_size(limits.DATA_BYTES)
        raise DataError(f"{path} unpacks to {byte_size(unpacked)}; the limit is {limit}.")


def _input_keys(path: Path, keys: list[str]) -> list[str]:
    numbered = [f"x{index}" for index in range(len(keys)) if f"x{index}" in keys]
    if "x" in keys:
        return ["x"]
    if numbered or len(keys) == 1:
        return numbered or keys
    raise DataError(
        f"{path} holds {', '.join(keys) or 'nothing'}, but no array `x`. "
        "Save it with numpy.savez(path, x=samples, y=classes)."
    )


def _labelled(
    path: Path, inputs: tuple[Array, ...], labels: Array | None, names: tuple[str, ...] = ()
) -> Dataset:
    """Labels that are not classes, such as a regression's targets, still allow calibration."""
    if labels is None:
        return Dataset(str(path), inputs, names=names)
    count = len(np.atleast_1d(inputs[0]))
    if labels.shape[:1] != (count,) or labels.size == 0:
        raise DataError(
            f"{path} has {count:,} samples, but its labels are {dimensions(labels.shape)}."
        )
    rows = labels.reshape(count, -1)
    if labels.dtype.kind in "biuf":
        if rows.shape[1] > 1 and np.isin(rows, (0, 1)).all() and (rows.sum(1) == 1).all():
            return Dataset(str(path), inputs, rows.argmax(1), names)
        if rows.shape[1] == 1 and ((rows >= 0) & (rows < 1 << 31) & (rows == rows.round())).all():
            return Dataset(str(path), inputs, rows[:, 0].astype(np.int64), names)
    reason = "has labels that are not class numbers from 0, nor one-hot rows. Save `y` as either"
    return Dataset(str(path), inputs, None, names, reason)


def _read_idx_pair(path: Path) -> Dataset:
    """Images, with the labels that lie beside them under the usual name."""
    images = _read_idx(path)
    if images.ndim == 1:
        raise DataError(f"{path} holds labels. Choose the file of images beside it.")
    wanted = re.sub(r"images(.)idx\d", r"labels\1idx1", path.name.lower()).removesuffix(".gz")
    for beside in sorted(path.parent.iterdir()):
        if "idx1" in wanted and beside.name.lower().removesuffix(".gz") == wanted:
            return _labelled(path, (images,), _read_idx(beside))
    return Dataset(str(path), (images,), unlabelled_because=f"has no {wanted} beside it. Add that")


def _read_idx(path: Path) -> Array:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with _reading(path, "an IDX file of bytes. Download it again"), opener(path, "rb") as file:
        signature, rank = struct.unpack("3sB", file.read(4))
        if signature != b"\0\0\x08":
            raise ValueError(signature)
        shape = struct.unpack(f">{rank}I", file.read(4 * rank))
        _check_size(path, math.prod(shape))
        return np.frombuffer(file.read(math.prod(shape)), np.uint8).reshape(shape)
