"""Commands that choose number formats."""

from typing import Any

import click

from tinsmith_app.cli.commands import options as shared
from tinsmith_app.cli.commands.data import samples


@click.command()
@shared.together(
    shared.model, samples, shared.choice("--scheme", ["int8"], "The number format.", default="int8")
)
@click.option(
    "--samples", type=click.IntRange(1), metavar="N", help="Calibrate on N; 1000 by default."
)
@shared.together(shared.board, shared.output("The project to write, as .toml."), shared.as_json)
def quantize(**options: Any) -> None:
    """Calibrate on sample data, and save a project."""
    from tinsmith_app.cli import quantizing

    quantizing.quantize(**options)


COMMANDS = [quantize]
