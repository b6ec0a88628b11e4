"""Boards, each described by a TOML file."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from tinsmith.device.peripherals import pll_hz
from tinsmith.device.regions import Content, Region, Word, region_key
from tinsmith.documents import read_toml, validated
from tinsmith.errors import ProjectError
from tinsmith.files import bundled
from tinsmith.text import suggestion

VIRTUAL = "virtual"
_ScriptName = Annotated[str, Meta(pattern=r"^[\w-]+\Z")]


class _Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Port(_Section, frozen=True):
    """The folder of `firmware/ports` that runs this board, and its register values."""

    family: Literal["stm32f4"]
    pllcfgr: Word
    bus_dividers: Word
    apb1_hz: Word
    wait_states: Word
    voltage_scale: Word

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
    regions: Annotated[tuple[Region, ...], Meta(max_length=32)]
    port: Port | None = None
    openocd: OpenOcd | None = None
    emulated: bool = False
    stack_bytes: Annotated[int, Meta(ge=128, le=1 << 20, multiple_of=8)] = 1024

    def __post_init__(self) -> None:
        for role in ("program", "data"):
            if sum(region.role == role for region in self.regions) != 1:
                raise ValueError(f"exactly one region must have the role '{role}'")
        keys = [region.key for region in self.regions]
        if twice := [region.name for region in self.regions if keys.count(region.key) > 1]:
            raise ValueError(f"two regions are named '{twice[0]}'")
        ordered = sorted(self.regions, key=lambda region: region.address)
        for lower, upper in pairwise(ordered):
            if lower.end > upper.address:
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

    def holding(self, content: Content) -> list[Region]:
        return [region for region in self.regions if region.may_hold(content)]

    def region(self, name: str) -> Region:
        """In any letter case, and with a space, `-` or `_` between words."""
        for region in self.regions:
            if region.key == region_key(name):
                return region
        names = [region.name for region in self.regions]
        raise ProjectError(
            f"The {self.title} has no region '{name}'.{suggestion(name, names)} "
            f"Its regions are {', '.join(names)}."
        )

    def customized(
        self, more_regions: Sequence[Region] = (), reserve: Mapping[str, int] | None = None
    ) -> "Board":
        """With added regions, and with bytes kept free, by region name, for the user's own use."""
        try:  # through the constructors, which check
            board = Board(**asdict(self) | {"regions": (*self.regions, *more_regions)})
            kept = {board.region(name): size for name, size in (reserve or {}).items()}
            regions = (
                Region(**asdict(each) | {"reserved_bytes": kept.get(each, each.reserved_bytes)})
                for each in board.regions
            )
            return Board(**asdict(board) | {"regions": tuple(regions)})
        except ValueError as error:
            raise ProjectError(f"On the {self.title}, {error}. Correct that entry.") from None


class _Additions(_Section, frozen=True):
    """The keys of a board file that change the regions which it has from `like`."""

    more_regions: tuple[Region, ...] = ()
    reserve: dict[str, Word] = {}


def board_names() -> list[str]:
    names = (path.stem for path in bundled("tinsmith_resources", "boards").glob("*.toml"))
    return sorted(names, key=lambda name: (name != VIRTUAL, name))


def is_board_file(name: str) -> bool:
    return name.lower().endswith(".toml")


def load_board(name: str) -> Board:
    """A bundled board by its name, or the user's own by the path of its file."""
    path = Path(name) if is_board_file(name) else _bundled_path(name)
    table = _table(path)
    changes = {key: table.pop(key) for key in _Additions.__struct_fields__ if key in table}
    additions = validated(changes, _Additions, path)
    return validated(table, Board, path).customized(additions.more_regions, additions.reserve)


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
