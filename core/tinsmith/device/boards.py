"""Boards, each described by a TOML file."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from tinsmith.device.peripherals import pll_hz
from tinsmith.documents import read_toml, validated
from tinsmith.errors import ProjectError
from tinsmith.files import bundled
from tinsmith.text import suggestion

VIRTUAL = "virtual"
_Word = Annotated[int, Meta(ge=0, lt=1 << 32)]
_ScriptName = Annotated[str, Meta(pattern=r"^[\w-]+\Z")]


class _Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Region(_Section, frozen=True):
    name: str
    address: _Word
    size_kb: Annotated[int, Meta(gt=0, le=1 << 20)]
    role: Literal["program", "data", "spare"] = "spare"
    """Code and weights go to the program region; activations and the stack to the data region."""
    executable: bool = True

    def __post_init__(self) -> None:
        if self.address % 8:
            raise ValueError(f"the address of '{self.name}' must be a multiple of 8")
        if self.address + self.size > 1 << 32:
            raise ValueError(f"the region '{self.name}' ends past 0xFFFFFFFF")

    @property
    def size(self) -> int:
        return self.size_kb * 1024


class Port(_Section, frozen=True):
    """The folder of `firmware/ports` that runs this board, and its register values."""

    family: Literal["stm32f4"]
    pllcfgr: _Word
    bus_dividers: _Word
    apb1_hz: _Word
    wait_states: _Word
    voltage_scale: _Word

    @property
    def clock_hz(self) -> int:
        return pll_hz(self.pllcfgr)


class OpenOcd(_Section, frozen=True):
    """Names of scripts that ship with OpenOCD; never paths, since a script is code."""

    interface: _ScriptName
    target: _ScriptName


class Board(_Section, frozen=True):
    title: str
    chip: str
    core: Literal["cortex-m3", "cortex-m4", "cortex-m7", "arc-em9d"]
    clock_mhz: Annotated[int, Meta(gt=0, lt=4000)]
    regions: tuple[Region, ...]
    port: Port | None = None
    openocd: OpenOcd | None = None
    emulated: bool = False

    def __post_init__(self) -> None:
        for role in ("program", "data"):
            if sum(region.role == role for region in self.regions) != 1:
                raise ValueError(f"exactly one region must have the role '{role}'")
        ordered = sorted(self.regions, key=lambda region: region.address)
        for lower, upper in pairwise(ordered):
            if lower.address + lower.size > upper.address:
                raise ValueError(f"the regions '{lower.name}' and '{upper.name}' overlap")
        if self.port and self.core != "cortex-m4":
            raise ValueError(f"the port '{self.port.family}' needs the core 'cortex-m4'")

    @property
    def flash(self) -> Region:
        return next(region for region in self.regions if region.role == "program")

    @property
    def ram(self) -> Region:
        return next(region for region in self.regions if region.role == "data")

    @property
    def has_dsp(self) -> bool:
        return self.core in ("cortex-m4", "cortex-m7")


def board_names() -> list[str]:
    names = (path.stem for path in bundled("tinsmith_resources", "boards").glob("*.toml"))
    return sorted(names, key=lambda name: (name != VIRTUAL, name))


def is_board_file(name: str) -> bool:
    return name.lower().endswith(".toml")


def load_board(name: str) -> Board:
    """A bundled board by its name, or the user's own by the path of its file."""
    path = Path(name) if is_board_file(name) else _bundled_path(name)
    return validated(_table(path), Board, path)


def _bundled_path(name: str, otherwise: str = ", or the path of a board file") -> Path:
    known = board_names()
    if name.lower() not in known:
        raise ProjectError(
            f"There is no board '{name}'.{suggestion(name, known)} "
            f"The boards are {', '.join(known)}{otherwise}."
        )
    return bundled("tinsmith_resources", "boards", f"{name.lower()}.toml")


def _table(path: Path) -> dict[str, Any]:
    table = read_toml(path)
    if "tinsmith_project" in table:
        raise ProjectError(f"{path} is a project, not a board file. Give it as the model.")
    if "like" not in table:
        return table
    base = _table(_bundled_path(str(table.pop("like")), f"; `like` in {path} must name one"))
    sections = {
        key: base[key] | value
        for key, value in table.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | table | sections
