"""The bundle as one download."""

import platform
import shutil
import sys
import tarfile
from pathlib import Path

from tinsmith import __version__


def pack(folder: Path) -> Path:
    """A tar file keeps the links and permissions that Linux and macOS need."""
    name = f"tinsmith-{__version__}-{platform.system()}-{platform.machine()}".lower()
    if sys.platform == "win32":
        return Path(
            shutil.make_archive(str(folder.parent / name), "zip", folder.parent, folder.name)
        )
    target = folder.parent / f"{name}.tar.xz"
    with tarfile.open(target, "w:xz", preset=2) as archive:  # higher ones take minutes
        archive.add(folder, folder.name)
    return target
