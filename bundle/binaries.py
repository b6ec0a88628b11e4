"""Making the bundle's libraries fewer and smaller."""

import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from PyInstaller.depend.bindepend import get_imports

from contents import Entry


def without_orphans(entries: Iterable[Entry]) -> list[Entry]:
    """Drops Qt's libraries that only a dropped plug-in needed, and the links to them."""
    unique = list({entry[0]: entry for entry in entries}.values())
    if sys.platform != "linux":
        return unique
    folder = Path("PySide6", "Qt", "lib")
    needed = {  # the loader's list holds indirect needs too
        library
        for name, source, kind in unique
        if kind in ("BINARY", "EXTENSION") and folder.parts[0] in name
        if Path(name).parent != folder
        for library, _ in get_imports(source)
    }
    places = [Path(source if kind == "SYMLINK" else name) for name, source, kind in unique]
    return [
        entry
        for entry, place in zip(unique, places, strict=True)
        if place.parent != folder or place.name in needed
    ]


def stripped(entries: Iterable[Entry], scratch: Path) -> Iterator[Entry]:
    """Without symbols. PyInstaller's own option would also strip what auditwheel has patched, in
    the folders `*.libs`, and those then fail to load."""
    strip = shutil.which("strip") if sys.platform == "linux" else None
    for name, source, kind in entries:
        if strip and kind in ("BINARY", "EXTENSION") and ".libs/" not in name:
            (copy := scratch / name).parent.mkdir(parents=True, exist_ok=True)
            done = subprocess.run([strip, "-o", copy, source], capture_output=True, check=True)
            if not done.stderr and copy.stat().st_size < 0.95 * Path(source).stat().st_size:
                source = str(copy)
        yield name, source, kind
