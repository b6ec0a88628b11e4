"""NumPy's files, checked before NumPy makes room for whatever their headers claim."""

import math
import struct
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import IO

from numpy.lib import format as npy

from tinsmith.data.dataset import check_size

DAMAGE = (
    ValueError, EOFError, OSError, MemoryError, RuntimeError, SyntaxError, TypeError,
    zipfile.BadZipFile, zlib.error, struct.error, tokenize.TokenError,
)  # fmt: skip
"""What NumPy and the unpackers raise for a damaged file."""


def check_numpy_file(path: Path) -> None:
    """Raises `ValueError`, as NumPy does, if the file is damaged."""
    with path.open("rb") as file:
        if file.peek().startswith(npy.MAGIC_PREFIX):
            _check_header(file, path.stat().st_size)
            return
        with zipfile.ZipFile(file) as archive:
            check_size(path, sum(entry.file_size for entry in archive.infolist()))
            for entry in archive.infolist():
                # Only these two methods, which NumPy writes, stop at the declared size.
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError(entry.filename)
                with archive.open(entry) as member:
                    is_array = member.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX
                    if is_array:
                        member.seek(0)
                        _check_header(member, entry.file_size)


def _check_header(file: IO[bytes], size: int) -> None:
    is_first_version = npy.read_magic(file) == (1, 0)
    read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    if not dtype.hasobject and math.prod(shape) * max(dtype.itemsize, 1) > size:
        raise ValueError(shape)
