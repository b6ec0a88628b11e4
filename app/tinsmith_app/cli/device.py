"""export, build, flash and boards."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from tinsmith import TinsmithError
from tinsmith.device import flashing
from tinsmith.device.boards import Board, board_names, load_board
from tinsmith.device.outputs import check_replaceable, write_firmware
from tinsmith.device.virtual import VirtualBoard
from tinsmith.project import absolute
from tinsmith.text import byte_size
from tinsmith.workflow import deploy, memory_files, summary
from tinsmith.workflow.pipeline import Pipeline
from tinsmith_app.cli import mli, rt_thread
from tinsmith_app.cli.opening import check_output, open_pipeline
from tinsmith_app.cli.terminal import ProgressLine, print_budget, print_json, print_table, say


def export(
    output: Path, name: str, style: str, loader: bool, as_json: bool, **options: Any
) -> None:
    if loader and style != "rt-thread":
        raise click.UsageError("--loader goes with --style rt-thread.")
    pipeline = open_pipeline(**options)
    if style == "mli":
        mli.export(pipeline, output, name, as_json)
        return
    if style == "rt-thread":
        rt_thread.export(pipeline, output, name, loader, as_json)
        return
    files, budget = deploy.export(pipeline, output, name), summary.budget(pipeline)
    if as_json:
        print_json({"style": style, "files": [str(path) for path in files], "budget": budget})
        return
    print_budget(budget)
    say(f"Wrote {len(files)} files to {output}. Compile the .c and .S files, and include {name}.h.")
    if advice := memory_files.instructions([path.name for path in files], name):
        say(advice)


def build(output: Path, as_json: bool, **options: Any) -> None:
    pipeline = _open_with_sensor(**options)
    check_output(output, pipeline, options["model"])
    check_replaceable(output)
    with ProgressLine() as progress:
        firmware = deploy.build(pipeline, progress)
    write_firmware(firmware, output)
    if as_json:
        sizes = {"flash_bytes": firmware.image.flash_bytes, "ram_bytes": firmware.image.ram_bytes}
        print_json({"firmware": str(output), "build": firmware.info.build, **sizes})
    else:
        say(f"Wrote {output}: {firmware.image}.")


def _open_with_sensor(sensor: Path | None, **options: Any) -> Pipeline:
    pipeline = open_pipeline(**options)
    return pipeline.edited(sensor=absolute(sensor)) if sensor else pipeline


def flash(
    serve: bool, port: str | None, probe: str | None, install_pack: bool, **options: Any
) -> None:
    pipeline = _open_with_sensor(**options)
    board = pipeline.board
    if serve and not board.emulated:
        raise click.UsageError("--serve is for the virtual board; a real one stays on by itself.")
    with ProgressLine() as progress:
        firmware = deploy.build(pipeline, progress)
        outcome = flashing.flash(
            firmware,
            board,
            progress,
            via=pipeline.project.target.flasher,
            port=port,
            probe=probe,
            install_pack=install_pack,
        )
    say(f"Flashed {pipeline.name} to the {board.title}: {firmware.image}. {outcome}".rstrip())
    if not serve:
        name = pipeline.project.target.board
        quoted = f'"{name}"' if " " in name else name
        say(f"Next: tinsmith monitor --board {quoted}")
        return
    with VirtualBoard(firmware.image, board) as chip, suppress(KeyboardInterrupt):
        say(f"Its serial port is {chip.address}. Press Ctrl+C to switch it off.")
        while (fault := chip.fault()) is None:
            pass
        raise TinsmithError(fault)


def boards(as_json: bool) -> None:
    known = {name: load_board(name) for name in board_names()}
    if as_json:
        print_json(
            {
                "boards": [
                    {
                        "name": name,
                        "title": board.title,
                        "core": board.core,
                        "flash_bytes": board.flash.size,
                        "ram_bytes": board.ram.size,
                        "firmware": board.port is not None,
                        "can_be_emulated": board.can_be_emulated,
                        "regions": [
                            {"name": region.name, "address": region.address, "size": region.size}
                            for region in board.regions
                        ],
                    }
                    for name, board in known.items()
                ]
            }
        )
        return
    rows = [
        (
            name,
            board.title,
            board.core,
            f"{board.clock_mhz} MHz",
            byte_size(board.flash.size),
            byte_size(board.ram.size),
            byte_size(spare) if (spare := _spare_bytes(board)) else "",
        )
        for name, board in known.items()
    ]
    print_table(("Board", "Title", "Core", "Clock", "Program", "Main RAM", "Other RAM"), rows, 3)
    say("The virtual board stands in for any STM32 here, as in --board virtual:nucleo-f401re.")


def _spare_bytes(board: Board) -> int:
    return sum(region.size for region in board.regions if region.role == "spare")
