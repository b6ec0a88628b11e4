"""The command that finds out what is wrong."""

from typing import Any

import click

from tinsmith_app.cli.commands import options as shared


@click.command()
@click.argument("model", type=shared.PATH, required=False)
@shared.together(shared.reading, shared.target, shared.port, shared.as_json)
def doctor(**options: Any) -> None:
    """Check the tools, the probe, the port and the firmware.

    With MODEL, also check that the board runs it. The exit code is 1 if there is a problem.
    """
    from tinsmith_app.cli import checkup

    checkup.doctor(**options)


COMMANDS = [doctor]
