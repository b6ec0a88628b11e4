"""How long Tinsmith takes to answer --help, and to show its window.

    python benchmarks/start_up.py [PROGRAM ...]

PROGRAM is a `tinsmith`, such as dist/tinsmith/tinsmith; without any, it is this environment's. The
clock starts before the process does. Qt itself logs each time that it hands a painted window to
the screen, so the program is the one that users run. The example counts as shown at the last such
paint, when its graph, budget and accuracy are there. Each figure is the median of nine runs, after
one to warm the disk's cache. With no display, the window is drawn off screen.
"""

import os
import queue
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

RUNS = 9
QUIET_SECONDS = 1


def help_seconds(program: str) -> float:
    start = time.perf_counter()
    subprocess.run([program, "--help"], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def paint_seconds(*command: str) -> list[float]:
    """When the window was painted, until it fell quiet."""
    paints: queue.Queue[float] = queue.Queue()
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {
            "QT_LOGGING_RULES": "qt.widgets.painting.debug=true",
            "QT_FORCE_STDERR_LOGGING": "1",
            **dict.fromkeys(("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"), home),
        }
        if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & {*environment}:
            environment["QT_QPA_PLATFORM"] = "offscreen"
        start = time.perf_counter()
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE) as window:

            def listen() -> None:
                for line in window.stderr:
                    if b"Flushing" in line:
                        paints.put(time.perf_counter() - start)

            listener = threading.Thread(target=listen)
            listener.start()
            try:
                times = [paints.get(timeout=30)]
                with suppress(queue.Empty):
                    while True:
                        times.append(paints.get(timeout=QUIET_SECONDS))
            finally:
                window.kill()
                listener.join()
    return times


def median(measure: Callable[[], float]) -> str:
    measure()
    return f"{statistics.median(measure() for _ in range(RUNS)):.2f}"


def row(program: str) -> str:
    figures = [
        median(lambda: help_seconds(program)),
        median(lambda: paint_seconds(program)[0]),
        median(lambda: paint_seconds(program, "window", "--example")[-1]),
    ]
    return f"| {program} | {' | '.join(figures)} |"


def main(programs: list[str]) -> None:
    print("| Program | `--help`, s | Start page, s | Example, with its figures, s |")
    print("|---|---:|---:|---:|")
    for program in programs or [shutil.which("tinsmith", path=Path(sys.executable).parent)]:
        print(row(program), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
