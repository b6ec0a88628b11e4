"""The document that the window and the command line both edit. `docs/projects.md` describes it."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import tomli_w
from msgspec import Meta
from msgspec.structs import replace

from tinsmith import limits
from tinsmith.data import DataSource, Preprocessing
from tinsmith.device.boards import VIRTUAL, is_board_file
from tinsmith.device.placement import Placement, with_dotted_names
from tinsmith.device.toolchain import Toolchain
from tinsmith.documents import PathText, Section, read_toml, validated, with_paths
from tinsmith.errors import ProjectError
from tinsmith.files import bundled, read_bytes, write_atomically
from tinsmith.quant import Quantization
from tinsmith.train import Design, Training
from tinsmith.train.layers import Size
from tinsmith.train.weights import WEIGHTS_SUFFIX, weights_name

FORMAT_VERSION = 1
SUFFIX = ".toml"
_BUNDLED = "tinsmith:"


class ModelSource(Section, frozen=True):
    path: PathText | None = None
    weights: PathText | None = None
    """For a Caffe prototxt."""
    input_shapes: dict[str, tuple[Annotated[int, Meta(gt=0)], ...]] = {}
    design: Design | None = None
    """Takes the place of `path`."""
    head: Size | None = None
    """The outputs of a new layer that replaces the last one of the model file."""
    trained: PathText | None = None
    """Weights that lie over the model's own."""

    def __post_init__(self) -> None:
        if (self.path is None) == (self.design is None):
            raise ValueError("a model has either a `path` or a `design`")


class Target(Section, frozen=True, omit_defaults=False):
    board: Annotated[str, Meta(pattern=r"^[^\x00]+\Z", title="name or file")] = VIRTUAL
    toolchain: Toolchain = "clang"
    kernels: Literal["auto", "portable", "dsp"] = "auto"
    optimize: Literal["speed", "ram"] = "speed"
    flasher: Literal["auto", "pyocd", "openocd", "drive", "uart"] = "auto"


class Project(Section, frozen=True):
    """Immutable: an edit is a new value. Paths are absolute here, and relative in the file."""

    model: ModelSource
    labels: tuple[str, ...] = ()
    sensor: PathText | None = None
    """A C file that gives the firmware inputs of its own."""
    data: DataSource | None = None
    preprocessing: Preprocessing = Preprocessing()
    training: Training = Training()
    target: Target = msgspec.field(default_factory=lambda: Target())  # always written
    quantization: Quantization | None = None
    placement: Placement = Placement()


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

    table["placement"] = with_dotted_names(table.get("placement", {}))
    return _with_paths(validated(table, Project, path), located)


def check_project_name(path: Path) -> None:
    if not is_project_file(path):
        raise ProjectError(f"A project's name must end in {SUFFIX}, and {path} does not.")


def save_project(project: Project, path: Path) -> None:
    check_project_name(path)
    folder = Path(absolute(path)).parent

    def portable(located: str) -> str:
        if located.endswith(WEIGHTS_SUFFIX):
            located = str(_brought_beside(Path(located), folder, path.stem))
        if is_bundled(Path(located)):  # wherever Tinsmith is installed next time
            return _BUNDLED + Path(located).relative_to(_resources()).as_posix()
        try:
            return Path(os.path.relpath(located, folder)).as_posix()
        except ValueError:  # another drive
            return Path(located).as_posix()

    table = msgspec.to_builtins(_with_paths(project, portable))
    training = {key: value for key, value in table.get("training", {}).items() if value != {}}
    table = {key: value for key, value in (table | {"training": training}).items() if value != {}}
    text = tomli_w.dumps({"tinsmith_project": FORMAT_VERSION, **table})
    write_atomically(path, _compact(text).encode(errors="replace"))


def _brought_beside(weights: Path, folder: Path, stem: str) -> Path:
    """The name follows from the content, so no save replaces what another project needs."""
    if weights.parent == folder:
        return weights
    content = read_bytes(weights, limits.DATA_BYTES)
    copy = folder / weights_name(stem, content)
    write_atomically(copy, content)
    return copy


def _compact(text: str) -> str:
    """Puts each array of values on one line. Strings hold no raw newline: only layout matches."""
    text = re.sub(r"(?<=\[)\n +(?=[^ {])|(?<!\}),\n *(?=\])", "", text)
    return re.sub(r",\n +(?=[^ {])", ", ", text)


def _resources() -> Path:
    return Path(absolute(bundled("tinsmith_resources")))


def _with_paths(project: Project, convert: Callable[[str], str]) -> Project:
    target = project.target
    if is_board_file(target.board):
        target = replace(target, board=convert(target.board))
    converted: Project = with_paths(project, convert)
    return replace(converted, target=target)
