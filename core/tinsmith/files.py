"""Reading and writing files, with failures turned into messages."""

import os
import platform
import re
import secrets
import shutil
import zlib
from collections.abc import Iterable
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from platformdirs import user_state_path

from tinsmith.errors import TinsmithError
from tinsmith.text import byte_size

# A folder may be shared with other computers, whose process numbers mean nothing here.
_PARTIAL = f".tinsmith-{zlib.crc32(os.fsencode(platform.node())):08x}"


def bundled(package: str, *parts: str) -> Path:
    """A file that ships in `tinsmith_firmware` or `tinsmith_resources`."""
    return Path(str(files(package))).joinpath(*parts)


def state_folder() -> Path:
    """The user's own place for what Tinsmith keeps between runs."""
    return Path(os.environ.get("TINSMITH_STATE") or user_state_path("tinsmith"))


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
        raise TinsmithError(f"{path} is over the limit of {byte_size(limit)}. Use a smaller file.")


def is_among(path: Path, others: Iterable[Path]) -> bool:
    """Whether writing `path` would replace one of the others, under whatever name."""
    exists = os.path.exists  # unlike `Path.exists`, it takes a name that is too long
    return exists(path) and any(exists(other) and path.samefile(other) for other in others)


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
    partial = target.with_name(f"{_PARTIAL}-{os.getpid()}-{secrets.token_hex(4)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_partials(target.parent)
        file = partial.open("xb")
        try:
            with file:
                _take_permissions(partial, target)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise TinsmithError(f"Cannot write {path}: {error.strerror}. Try another place.") from None


def _take_permissions(partial: Path, target: Path) -> None:
    with suppress(OSError):  # the file is new, or its disk has no permissions
        shutil.copymode(target, partial)
        if hasattr(os, "chown"):
            old = target.stat()
            os.chown(partial, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)


def _remove_abandoned_partials(folder: Path) -> None:
    """Those of processes that were killed while writing."""
    for path in folder.glob(f"{_PARTIAL}-*.part"):
        import psutil  # slow to import, and seldom needed

        writer = re.fullmatch(rf"{_PARTIAL}-(\d{{1,9}})-\w+\.part", path.name)
        if writer and not psutil.pid_exists(int(writer[1])):
            with suppress(OSError):
                path.unlink()
