"""The command line. This module only declares it, so that `--help` is quick; the work is imported
by the command that runs."""

import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from tinsmith import TinsmithError, __version__
from tinsmith.text import printable

_Command = TypeVar("_Command", bound=Callable[..., Any])
_PATH = click.Path(path_type=Path, readable=False)


def _together(*decorators: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    def apply(command: _Command) -> _Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _choice(flag: str, choices: list[str], help: str, default: str | None = None) -> Any:
    return click.option(
        flag, type=click.Choice(choices, case_sensitive=False), default=default, help=help
    )


def _output(help: str) -> Callable[[_Command], _Command]:
    return click.option("-o", "--output", type=_PATH, required=True, help=help)


_model = click.argument("model", type=_PATH)
_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
_board = click.option(
    "--board", metavar="BOARD", help="A name from `tinsmith boards`, or a board file."
)
_kernels = _choice("--kernels", ["auto", "portable", "dsp"], "auto: DSP on Cortex-M4 and M7.")
_target = _together(_board, _kernels, _choice("--toolchain", ["clang", "gcc"], "clang is bundled."))
_port = click.option(
    "--port", metavar="PORT", help="The board's serial port, if there are several."
)
_data = _together(
    click.option(
        "--data", type=_PATH, help="Samples: an .npz with x and y, an .npy, or IDX images."
    ),
    click.option("--mean", metavar="M", help="Samples become (x - M) * S. One, or one a channel."),
    click.option("--scale", metavar="S", help="A number, a fraction such as 1/255, or a list."),
)
_limit = click.option(
    "--limit", type=click.IntRange(1), metavar="N", help="Use the first N samples."
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """`tinsmith MODEL` opens the window."""
        if args[0] not in self.commands and Path(args[0]).suffix:
            args = ["window", *args]
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TinsmithError as error:
            raise click.ClickException("\n".join(map(printable, str(error).splitlines()))) from None
        except MemoryError:
            raise click.ClickException(
                "Out of memory. Try fewer samples or a smaller model."
            ) from None


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    subcommand_metavar="[MODEL | COMMAND ...]",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="tinsmith")
@click.pass_context
def tinsmith(context: click.Context) -> None:
    """Put neural networks on microcontrollers.

    With no command, opens the window. MODEL is a model file or a project .toml.
    """
    if context.invoked_subcommand is None:
        context.invoke(window_command)


@tinsmith.command(hidden=True)
@click.argument("model", type=_PATH, required=False)
@click.option("--example", is_flag=True, help="Open the example; with no display, run the demo.")
def window_command(model: Path | None, example: bool) -> None:
    """Open the window."""
    from tinsmith_app.cli.window import open_window

    open_window(model, example)


@tinsmith.command()
def demo_command() -> None:
    """Take the example all the way to the virtual board."""
    from tinsmith_app.cli.demo import run_demo

    run_demo()


@tinsmith.command()
@_together(_model, _board, _kernels, _json)
def inspect(**options: Any) -> None:
    """List layers, costs and all that blocks deployment."""
    from tinsmith_app.cli import desk

    desk.inspect(**options)


@tinsmith.command()
@_model
@click.option(
    "--input", "inputs", type=_PATH, required=True, multiple=True, help="An .npy, for each input."
)
@_output("Where to save the first output, as .npy.")
@click.option("--preprocess", is_flag=True, help="Apply the project's mean and scale to the input.")
@_together(_target, _port)
def run(**options: Any) -> None:
    """Run a batch, in NumPy or, with --board, on the chip."""
    from tinsmith_app.cli import desk

    desk.run(**options)


@tinsmith.command("eval")
@_together(_model, _data, _limit, _target, _port, _json)
def evaluate(**options: Any) -> None:
    """Measure accuracy, in NumPy or, with --board, on the chip."""
    from tinsmith_app.cli import desk

    desk.evaluate(**options)


@tinsmith.command()
@_together(_model, _data, _choice("--scheme", ["int8"], "The number format.", default="int8"))
@click.option(
    "--samples", type=click.IntRange(1), metavar="N", help="Calibrate on N; 1000 by default."
)
@_together(_board, _output("The project to write, as .toml."), _json)
def quantize(**options: Any) -> None:
    """Calibrate on sample data, and save a project."""
    from tinsmith_app.cli import desk

    desk.quantize(**options)


@tinsmith.command()
@_together(_model, _board, _kernels, _output("The folder to write."))
@click.option("--name", default="model", show_default=True, help="Starts file and function names.")
@_together(_choice("--style", ["c"], "c: a flat folder of C sources.", default="c"), _json)
def export(**options: Any) -> None:
    """Write sources for your own firmware."""
    from tinsmith_app.cli import device

    device.export(**options)


@tinsmith.command()
@_together(_model, _data, _target, _output("The ELF to write."), _json)
def build(**options: Any) -> None:
    """Build firmware: the model, a serial shell and a few samples."""
    from tinsmith_app.cli import device

    device.build(**options)


@tinsmith.command()
@_together(_model, _data, _target)
@click.option("--serve", is_flag=True, help="Keep the virtual board on, for another terminal.")
def flash(**options: Any) -> None:
    """Build firmware and write it to the board."""
    from tinsmith_app.cli import device

    device.flash(**options)


@tinsmith.command()
@click.argument("model", type=_PATH, required=False)
@_together(_data, _target, _port)
@click.option(
    "--stream", is_flag=True, help="Send the data and print predictions. --data implies it."
)
@_limit
def monitor_command(**options: Any) -> None:
    """Type into the board's shell, or watch it predict.

    With MODEL, the board is first made to run it. Without, it runs what was last flashed.
    """
    from tinsmith_app.cli import monitor

    monitor.monitor(**options)


@tinsmith.command()
@_json
def boards(as_json: bool) -> None:
    """List the boards."""
    from tinsmith_app.cli import device

    device.boards(as_json)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a redirected Windows console is not UTF-8
    tinsmith(prog_name="tinsmith")
