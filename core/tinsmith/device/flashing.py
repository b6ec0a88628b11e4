"""Writing firmware to a board, and reaching it afterwards. Real and virtual boards look alike."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from elftools.common.exceptions import ELFError
from platformdirs import user_state_path
from serial.tools.list_ports import comports

from tinsmith import limits
from tinsmith.device.boards import Board
from tinsmith.device.firmware import Firmware
from tinsmith.device.image import Image, read_image
from tinsmith.device.link import Link
from tinsmith.device.tools import run_tool
from tinsmith.device.virtual import VirtualBoard
from tinsmith.errors import DeviceError, TinsmithError
from tinsmith.files import read_bytes, write_atomically
from tinsmith.progress import Progress, silent


def serial_ports() -> dict[str, str]:
    """USB serial ports, with their descriptions."""
    return {port.device: port.description for port in sorted(comports()) if port.vid is not None}


def _virtual_flash() -> Path:
    """Like a chip's flash, it keeps the last firmware while the board is off."""
    return Path(os.environ.get("TINSMITH_STATE") or user_state_path("tinsmith"), "virtual.elf")


def flashed_virtual_image() -> Image:
    try:
        return read_image(read_bytes(_virtual_flash(), limits.MODEL_FILE_BYTES))
    except (TinsmithError, ELFError):
        raise DeviceError("The virtual board is blank. Run `tinsmith flash MODEL` first.") from None


def flash(firmware: Firmware, board: Board, progress: Progress = silent) -> None:
    if board.emulated:
        write_atomically(_virtual_flash(), firmware.elf)
        return
    if board.openocd is None:
        raise DeviceError(
            f"Tinsmith cannot flash the {board.title}. Build the ELF and use your tool."
        )
    if not (openocd := shutil.which("openocd")):
        raise DeviceError(
            f"Flashing the {board.title} needs OpenOCD, which is not on the PATH. "
            "Install it, or build the ELF and use your own tool."
        )
    command = [
        openocd,
        *("-f", f"interface/{board.openocd.interface}.cfg"),
        *("-f", f"target/{board.openocd.target}.cfg"),
        *("-c", "gdb_port disabled; tcl_port disabled; telnet_port disabled"),
        *("-c", "program firmware.elf verify reset exit"),
    ]
    with tempfile.TemporaryDirectory(prefix="tinsmith-", ignore_cleanup_errors=True) as folder:
        Path(folder, "firmware.elf").write_bytes(firmware.elf)
        status, output = run_tool(command, Path(folder), "Flashing", progress)
    if status and "open failed" in output:
        raise DeviceError("OpenOCD found no probe that it may open. Plug in the board's ST-LINK.")
    if status:
        raise DeviceError(f"OpenOCD could not flash the {board.title}:\n{output[-1000:]}")


def only_port() -> str:
    ports = serial_ports()
    if not ports:
        raise DeviceError(
            "No USB serial port was found. Plug in the board's adapter, or name a port (--port)."
        )
    if len(ports) > 1:
        raise DeviceError(f"Choose the board's serial port (--port): {', '.join(ports)}.")
    return next(iter(ports))


@contextmanager
def running(
    firmware: Firmware,
    board: Board,
    port: str | None = None,
    progress: Progress = silent,
    *,
    always_flash: bool = False,
) -> Iterator[Link]:
    """A link to a board that runs this firmware. A real one is flashed if it runs another model.

    Built-in samples and labels do not make another model, so who needs them sets `always_flash`.
    """
    if board.emulated and not port:
        if always_flash:
            with suppress(TinsmithError):  # it boots from memory; only a later `monitor` misses it
                flash(firmware, board, progress)
        progress("Starting the virtual board")
        with VirtualBoard(firmware.image, board) as chip, chip.connect() as link:
            link.progress = progress
            link.identify()
            yield link
        return
    if always_flash and not board.emulated:
        flash(firmware, board, progress)  # first, since it needs no serial adapter
    with Link(port or only_port()) as link:
        link.progress = progress
        if not (board.emulated or always_flash or _runs(link, firmware)):
            flash(firmware, board, progress)
        if link.identify().build != firmware.info.build:
            raise DeviceError(
                f"What is on {port} does not run this model. Flash it, or name its board."
                if board.emulated
                else f"{link.address} leads to another board than the one flashed."
            )
        yield link


def _runs(link: Link, firmware: Firmware) -> bool:
    try:
        return link.identify().build == firmware.info.build
    except DeviceError:
        return False
