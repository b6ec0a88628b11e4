"""Reading and writing files, with failures turned into messages."""

import os
import secrets
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from tinsmith.errors import TinsmithError
from tinsmith.text import byte_size


def bundled(package: str, *parts: str) -> Path:
    """A file that ships in `tinsmith_firmware` or `tinsmith_resources`."""
    return Path(str(files(package))).joinpath(*parts)


def check_file(path: Path, limit: int) -> None:
    """Refuse what is missing, is not a plain file, is empty, or is over `limit` bytes."""
    try:
        size = path.stat().st_size
    except OSError as error:
        raise TinsmithError(f"Cannot open {path}: {error.strerror}. Check the path.") from None
    if not path.is_file():
        raise TinsmithError(f"{path} is a folder or a device. Choose a file.")
    if size == 0:
        raise TinsmithError(f"{path} is empty. Save or copy it again.")
    if size > limit:
        raise TinsmithError(f"{path} is {byte_size(size)}; the limit is {byte_size(limit)}.")


def is_among(path: Path, others: Iterable[Path]) -> bool:
    """Whether writing `path` would replace one of the others, under whatever name."""
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)


def read_bytes(path: Path, limit: int) -> bytes:
    check_file(path, limit)
    try:
        return path.read_bytes()
    except OSError as error:
        raise TinsmithError(f"Cannot read {path}: {error.strerror}.") from None


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one step, so that a crash or a full disk leaves the old file whole."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise TinsmithError(f"{path} is a folder or a device. Give the name of a file to write.")
    partial = target.with_name(f".{secrets.token_hex(4)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        file = partial.open("xb")
        try:
            with file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise TinsmithError(f"Cannot write {path}: {error.strerror}. Try another place.") from None
