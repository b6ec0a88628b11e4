"""The third-party notices, gathered from the licence files of what is really bundled."""

import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from contents import ROOT, Entry

FILE_NAME = "THIRD-PARTY-NOTICES.txt"
_LICENCES = Path(__file__).with_name("licences")
_SUPPLEMENTS = tomllib.loads((_LICENCES / "supplements.toml").read_text("utf-8"))
_LICENCE_FILE = re.compile(r"(?i)\.dist-info/(licenses/|licen[cs]e|copying|notice)")
_RULE = "=" * 80


@dataclass(frozen=True)
class Component:
    title: str
    note: str
    files: dict[str, Path]


def collect(entries: Iterable[Entry]) -> str:
    entries = [entry for entry in entries if entry[2] != "SYMLINK"]
    sources = {Path(source) for _, source, _ in entries}
    loose = [Path(source) for name, source, kind in entries if kind == "BINARY" and "/" not in name]
    components = [_python(), *_distributions(sources), *_system_packages(loose)]
    parts = [(ROOT / "NOTICE").read_text("utf-8"), "This bundle holds:\n"]
    parts += [*(f"  {component.title}" for component in components), ""]
    shown: dict[str, str] = {}
    for component in components:
        parts += [_RULE, component.title, _RULE, component.note.strip(), ""]
        for name, file in component.files.items():
            text, here = file.read_text("utf-8", "replace"), f"{name} of {component.title}"
            first = shown.setdefault(text.strip(), here)
            parts += [f"--- {name}", text if first == here else f"The same as {first}, above.\n"]
    return "\n".join(parts)


def _python() -> Component:
    places = [Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix)]
    licence = next(file for place in places for file in place.glob("LICENSE*"))
    return Component(f"Python {sys.version.split()[0]}", "", {licence.name: licence})


def _distributions(sources: set[Path]) -> Iterator[Component]:
    for library in sorted(metadata.distributions(), key=lambda each: each.name.lower()):
        name = canonicalize_name(library.name)
        files = {file.as_posix(): Path(str(file.locate())) for file in library.files or ()}
        # PyInstaller's loader and hooks are part of each program.
        if name.startswith("pyinstaller") or (name != "tinsmith" and sources & {*files.values()}):
            yield describe(library, files)


def describe(library: metadata.Distribution, files: dict[str, Path]) -> Component:
    supplement = _SUPPLEMENTS.get(canonicalize_name(library.name), {})
    own = {
        name.partition("/")[2].removeprefix("licenses/"): file
        for name, file in files.items()
        if _LICENCE_FILE.search(name) and not re.search(supplement.get("except", "$^"), name)
    }
    licences = own | {Path(name).name: _LICENCES / name for name in supplement.get("files", [])}
    if not licences:
        raise SystemExit(f"{library.name} has no licence file. Add it to {_LICENCES}.")
    return Component(f"{library.name} {library.version}", supplement.get("note", ""), licences)


def _system_packages(libraries: list[Path]) -> Iterator[Component]:
    """Linux libraries that came from this computer. Elsewhere, Python's licence covers its own."""
    borrowed = [path for path in libraries if not path.name.startswith("libpython")]
    packages = set()
    for library in borrowed if sys.platform == "linux" else ():
        if package := _debian_package(library):
            packages.add(package)
        else:
            print(f"Add the licence of {library} to {FILE_NAME} yourself.", file=sys.stderr)
    for package in sorted(packages):
        yield Component(package, "", {"copyright": Path("/usr/share/doc", package, "copyright")})


def _debian_package(library: Path) -> str | None:
    if not shutil.which("dpkg-query"):
        return None
    search = ["dpkg-query", "--search", f"*/{library.resolve().name}"]
    owner = subprocess.run(search, capture_output=True, text=True).stdout.partition(":")[0]
    return owner if owner and Path("/usr/share/doc", owner, "copyright").exists() else None
