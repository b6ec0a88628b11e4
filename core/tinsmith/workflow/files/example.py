"""A copy of the bundled example, for commands to work on."""

from pathlib import Path

from tinsmith import limits
from tinsmith.errors import TinsmithError
from tinsmith.files import read_bytes, write_atomically
from tinsmith.project import example_path


def copy_example(folder: Path) -> list[Path]:
    """Writes nothing if that would replace a file with other content."""
    sources = sorted(example_path().parent.iterdir())
    copies = {folder / path.name: read_bytes(path, limits.DATA_BYTES) for path in sources}
    for path, content in copies.items():
        if path.exists() and read_bytes(path, limits.DATA_BYTES) != content:
            raise TinsmithError(f"{path} exists, and is not the example's. Choose another folder.")
    for path, content in copies.items():
        write_atomically(path, content)
    return list(copies)
