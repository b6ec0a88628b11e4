"""Sets Tinsmith up in .venv, then runs it. Needs nothing but Python.

python start.py             open the window on the example (the demo, if there is no display)
python start.py COMMAND ... any tinsmith command, such as demo
python start.py test ...    lint, check types and run the tests; the rest goes to pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
SCRIPTS = HOME / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(SCRIPTS / "python")


def set_up(extra: str) -> None:
    """Install, unless this very set-up is there already."""
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    wanted = hashlib.sha256(recipe + os.fsencode(ROOT) + sys.version.encode()).hexdigest()
    stamp = HOME / f"installed{extra}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Setting up {HOME}. This takes a minute or two, once.", file=sys.stderr)
    try:
        venv.create(HOME, with_pip=True, symlinks=os.name != "nt")
    except (subprocess.CalledProcessError, SystemExit):
        sys.exit("This Python cannot make an environment. On Debian, install python3-venv.")
    install = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*install, "-c", "constraints.txt", "-e", f".{extra}"], cwd=ROOT, stdout=2):
        sys.exit("pip could not install Tinsmith's libraries; its messages are above.")
    for each in {extra, ""}:
        (HOME / f"installed{each}").write_text(wanted)


def test(arguments: list[str]) -> int:
    checks = [
        [PYTHON, "-m", "ruff", "check"],
        [PYTHON, "-m", "ruff", "format", "--check"],
        [PYTHON, "-m", "mypy"],
        [str(SCRIPTS / "lint-imports")],
        [PYTHON, "-m", "pytest", "-n", "auto", "--maxprocesses", "4", *arguments],
    ]
    statuses = [subprocess.call(command, cwd=ROOT) for command in checks]
    return int(any(statuses))


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Tinsmith needs Python 3.11 or later.")
    if arguments[:1] == ["test"]:
        set_up("[test]")
        return test(arguments[1:])
    set_up("")
    command = [PYTHON, "-P", "-m", "tinsmith_app", *(arguments or ["window", "--example"])]
    if os.name != "nt":
        os.execv(PYTHON, command)
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
