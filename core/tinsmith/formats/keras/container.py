"""The two kinds of file: HDF5, and a zip archive around HDF5. Nothing outside either is read."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np

from tinsmith import limits
from tinsmith.errors import ModelError
from tinsmith.formats.common import DAMAGED
from tinsmith.graph.draft import check_size
from tinsmith.numerics import Array
from tinsmith.text import byte_size

DESCRIPTION_BYTES = 64 << 20
_DAMAGE = (OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error)
_SAVE_AGAIN = 'Save it with `model.save("model.keras")`'


class Store:
    """The groups and arrays of an HDF5 file, by path."""

    def __init__(self, file: h5py.File) -> None:
        self.file = file
        self._paths: dict[str, str] = {}
        self._children: dict[str, dict[str, None]] = {}
        self._bytes_read = 0
        links: list[tuple[bytes, int]] = []
        file.id.links.visit(lambda name, info: links.append((name, info.type)), info=True)
        for stored, link in links:
            name = stored.decode()
            if link != h5py.h5l.TYPE_HARD:
                raise ModelError(f"'{name}' is a link, which could lead outside it. {_SAVE_AGAIN}")
            path = name.replace("\\", "/")  # as Keras 2 writes them on Windows
            self._paths[path] = name
            while path and path not in self._children.get(parent := path.rpartition("/")[0], ()):
                self._children.setdefault(parent, {})[path] = None
                path = parent

    def children(self, path: str) -> list[str]:
        return list(self._children.get(path, ()))

    def names(self, path: str, attribute: str) -> list[str]:
        """A group's list of names, which Keras stores in numbered parts when it is long."""
        attributes = self.file[self._paths[path]].attrs if path in self._paths else {}
        found = list(attributes.get(attribute, ()))
        for part in range(len(attributes)):
            found.extend(attributes.get(f"{attribute}{part}", ()))
        return [_text(name) for name in found]

    def array(self, path: str) -> Array:
        dataset = self.file[self._paths[path]]
        if dataset.external or dataset.is_virtual:
            raise ModelError(f"the values of '{path}' are kept in another file. {_SAVE_AGAIN}")
        check_size(path, dataset.shape)
        self._bytes_read += dataset.nbytes
        _check_unpacked(self._bytes_read, limits.MODEL_FILE_BYTES, "its weights")
        if dataset.attrs.get("dtype") == "bfloat16":
            return np.asarray(dataset[()].view(np.uint16).astype(np.uint32) << 16).view(np.float32)
        # A lookup layer keeps its words here.
        return np.asarray(dataset[()]) if dataset.dtype.kind in "biuf" else np.zeros(0, bool)


@dataclass(frozen=True)
class Saved:
    description: Any
    version: int
    """Keras's major version."""
    store: Store
    zipped: bool


@contextmanager
def opened(content: bytes) -> Iterator[Saved]:
    """Goes by the content, because early Keras wrote HDF5 under either suffix."""
    zipped = content.startswith(b"PK")
    try:
        if zipped:
            description, version, content = _unzip(content)
        with h5py.File(io.BytesIO(content)) as file:
            store = Store(file)
            if not zipped:
                description, version = _describe(file, store)
            if (major := int(version.partition(".")[0])) < 2:
                raise ModelError(f"it is from Keras {version}. Save it again with Keras 2 or 3")
            _check_unpacked(len(description), DESCRIPTION_BYTES, "its description")
            yield Saved(json.loads(description), major, store, zipped)
    except RecursionError:
        raise ModelError("its description is nested too deeply") from None
    except _DAMAGE:
        raise ModelError(DAMAGED) from None


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _check_unpacked(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise ModelError(f"{what} would unpack to more than the limit, {byte_size(limit)}")


def _describe(file: h5py.File, store: Store) -> tuple[str, str]:
    if "model_config" in file.attrs:
        return _text(file.attrs["model_config"]), _text(file.attrs.get("keras_version", "2"))
    if any(key.startswith("layer_names") for key in file.attrs) or "vars" in store.children(""):
        raise ModelError(
            "it holds only weights, as `save_weights` writes them, and not the layers. "
            f"Load them into the model. {_SAVE_AGAIN}"
        )
    raise ModelError(f"it is an HDF5 file with no Keras model in it. {_SAVE_AGAIN}")


def _unzip(content: bytes) -> tuple[str, str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:

        def member(name: str, limit: int) -> bytes:
            if name not in archive.namelist():
                raise ModelError(f"it is a zip archive without Keras's {name}. {_SAVE_AGAIN}")
            entry = archive.getinfo(name)
            _check_unpacked(entry.file_size, limit, f"its {name}")
            # Only these two methods stop at the size that the archive declares.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ModelError(f"its {name} is compressed in an unusual way. {_SAVE_AGAIN}")
            with archive.open(entry) as stream:
                return stream.read(entry.file_size + 1)

        return (
            member("config.json", DESCRIPTION_BYTES).decode(),
            json.loads(member("metadata.json", limits.TEXT_FILE_BYTES))["keras_version"],
            member("model.weights.h5", limits.MODEL_FILE_BYTES),
        )
