"""The document that the window and the command line both edit. `docs/projects.md` describes it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import tomli_w
from msgspec import Meta
from msgspec.structs import replace

from tinsmith.data import DataSource, Preprocessing
from tinsmith.device.boards import VIRTUAL, is_board_file
from tinsmith.device.toolchain import Toolchain
from tinsmith.documents import PathText, Section, read_toml, validated, with_paths
from tinsmith.errors import ProjectError
from tinsmith.files import bundled, write_atomically
from tinsmith.quant import Quantization

FORMAT_VERSION = 1
SUFFIX = ".toml"
_BUNDLED = "tinsmith:"


class ModelSource(Section, frozen=True):
    path: PathText
    weights: PathText | None = None
    """For a Caffe prototxt."""
    input_shapes: dict[str, tuple[Annotated[int, Meta(gt=0)], ...]] = {}


class Target(Section, frozen=True, omit_defaults=False):
    board: Annotated[str, Meta(pattern=r"^[^\x00]+\Z", title="name or file")] = VIRTUAL
    toolchain: Toolchain = "clang"
    kernels: Literal["auto", "portable", "dsp"] = "auto"
    optimize: Literal["speed", "ram"] = "speed"


class Project(Section, frozen=True):
    """Immutable: an edit is a new value. Paths are absolute here, and relative in the file."""

    model: ModelSource
    labels: tuple[str, ...] = ()
    data: DataSource | None = None
    preprocessing: Preprocessing = Preprocessing()
    target: Target = msgspec.field(default_factory=lambda: Target())  # always written
    quantization: Quantization | None = None


def is_project_file(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def absolute(path: str | Path) -> str:
    return os.path.realpath(path)


def example_path() -> Path:
    return bundled("tinsmith_resources", "examples", "digits", "digits.toml")


def is_bundled(path: Path) -> bool:
    return Path(absolute(path)).is_relative_to(_resources())


def open_project(path: Path) -> Project:
    """A saved project, or a new one around a model file."""
    if not is_project_file(path):
        return Project(ModelSource(absolute(path)))
    table = read_toml(path)
    version = table.pop("tinsmith_project", None)
    if type(version) is not int or version < 1:
        raise ProjectError(f"{path} is not a Tinsmith project: it lacks `tinsmith_project = 1`.")
    if version > FORMAT_VERSION:
        raise ProjectError(f"{path} was saved by a newer Tinsmith. Upgrade to open it.")
    folder = Path(absolute(path)).parent

    def located(saved: str) -> str:
        if saved.startswith(_BUNDLED):
            return absolute(_resources() / saved.removeprefix(_BUNDLED))
        return absolute(folder / os.path.expanduser(saved.replace("\\", "/")))  # noqa: PTH111

    return _with_paths(validated(table, Project, path), located)


def check_project_name(path: Path) -> None:
    if not is_project_file(path):
        raise ProjectError(f"A project's name must end in {SUFFIX}, and {path} does not.")


def save_project(project: Project, path: Path) -> None:
    check_project_name(path)
    folder = Path(absolute(path)).parent

    def portable(located: str) -> str:
        if is_bundled(Path(located)):  # wherever Tinsmith is installed next time
            return _BUNDLED + Path(located).relative_to(_resources()).as_posix()
        try:
            return Path(os.path.relpath(located, folder)).as_posix()
        except ValueError:  # another drive
            return Path(located).as_posix()

    table = msgspec.to_builtins(_with_paths(project, portable))
    text = tomli_w.dumps({"tinsmith_project": FORMAT_VERSION, **table})
    write_atomically(path, _compact(text).encode(errors="replace"))


def _compact(text: str) -> str:
    """Puts each array on one line. Strings hold no raw newline, so only layout can match."""
    return text.replace("[\n    ", "[").replace(",\n    ", ", ").replace(",\n]", "]")


def _resources() -> Path:
    return Path(absolute(bundled("tinsmith_resources")))


def _with_paths(project: Project, convert: Callable[[str], str]) -> Project:
    target = project.target
    if is_board_file(target.board):
        target = replace(target, board=convert(target.board))
    converted: Project = with_paths(project, convert)
    return replace(converted, target=target)
