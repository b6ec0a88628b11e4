"""monitor: the board's shell in this terminal, or a stream of its predictions."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import Any

import click

from tinsmith.device import flashing
from tinsmith.device.boards import VIRTUAL, load_board
from tinsmith.device.link import Link
from tinsmith.device.virtual import VirtualBoard
from tinsmith.text import printable
from tinsmith.workflow import deploy
from tinsmith.workflow.pipeline import Pipeline
from tinsmith.workflow.predict import predict_sample
from tinsmith_app.cli.opening import open_pipeline
from tinsmith_app.cli.terminal import ProgressLine, note, prediction_line, say

_PROMPT = "\n> "
_QUIET_SECONDS = 10


def monitor(
    model: Path | None, port: str | None, stream: bool, limit: int | None, **options: Any
) -> None:
    stream = stream or options["data"] is not None or limit is not None
    if model is None:
        if stream:
            raise click.UsageError(
                "Streaming samples needs a MODEL, which says how to convert them."
            )
        with _as_flashed(options["board"] or VIRTUAL, port) as link:
            _console(link)
        return
    pipeline = open_pipeline(model, **options)
    count = min(len(pipeline.feed), limit or sys.maxsize) if stream else 0
    with ProgressLine() as progress, deploy.on_board(pipeline, port, progress) as link:
        progress.clear()
        link.progress = lambda stage, done=0, total=0: None
        if stream:
            _stream(pipeline, link, count)
        else:
            _console(link)


@contextmanager
def _as_flashed(board_name: str, port: str | None) -> Iterator[Link]:
    board = load_board(board_name)
    if port or not board.emulated:
        with Link(port or flashing.only_port()) as link:
            yield link
    else:
        with VirtualBoard(flashing.flashed_virtual_image(), board) as chip, chip.connect() as link:
            yield link


def _stream(pipeline: Pipeline, link: Link, count: int) -> None:
    outcomes = []
    with suppress(KeyboardInterrupt):
        for index in range(count):
            prediction = predict_sample(pipeline, index, link)
            say(prediction_line(pipeline, prediction))
            if prediction.expected is not None:
                outcomes.append(prediction.best == prediction.expected)
    if outcomes:
        say(f"{sum(outcomes):,} of {len(outcomes):,} correct")


class _Screen:
    """Shows the board's text, less its echo of what the terminal has shown already."""

    def __init__(self) -> None:
        self.echo, self.tail, self.heard_at = "", "", time.monotonic()

    def __call__(self, text: str) -> None:
        text = text.replace("\r", "")
        self.tail, self.heard_at = (self.tail + text)[-len(_PROMPT) :], time.monotonic()
        while text and self.echo[:1] == text[0]:
            text, self.echo = text[1:], self.echo[1:]
        self.echo = "" if text else self.echo
        click.echo("\n".join(map(printable, text.split("\n"))), nl=False)

    @property
    def ready(self) -> bool:
        return self.tail == _PROMPT or time.monotonic() - self.heard_at > _QUIET_SECONDS


def _read_lines(lines: Queue[str | None]) -> None:
    # Unbuffered: a daemon thread that holds the lock of sys.stdin would abort the exit.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as typed:
        for line in typed:
            lines.put(line.decode(errors="replace").rstrip("\r\n"))
    lines.put(None)


def _console(link: Link) -> None:
    note(f"Connected to {link.address}. Type 'help'; Ctrl+C leaves.")
    lines: Queue[str | None] = Queue(maxsize=64)
    Thread(target=_read_lines, args=(lines,), daemon=True).start()
    link.on_text = screen = _Screen()
    link.type_line("")
    with suppress(KeyboardInterrupt):
        while True:
            link.poll()
            # The chip has no room for type-ahead, so piped lines wait for the prompt.
            if not (screen.ready or sys.stdin.isatty()):
                continue
            try:
                line = lines.get_nowait()
            except Empty:
                continue
            if line is None:
                break
            screen.echo = f"{line}\n" if sys.stdin.isatty() else ""
            screen.tail, screen.heard_at = "", time.monotonic()
            link.type_line(line)
    click.echo()
