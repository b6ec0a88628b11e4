"""The firmware as a person at a terminal meets it, on the virtual board and under QEMU."""

import re
import socket
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
import serial

from support import needs
from support.targets import shell
from tinsmith import TinsmithError, engine
from tinsmith.device.link import Link
from tinsmith.device.virtual import VirtualBoard
from tinsmith.workflow import deploy, predict


@pytest.fixture
def chip(digits, digits_firmware):
    with VirtualBoard(digits_firmware.image, digits.board) as board:
        yield board


def _scores(text):
    return [float(value) for value in re.findall(r"score\[\d\]: (\S+)", text)]


def test_a_person_can_ask_for_help_run_a_sample_and_read_the_scores(chip, digits):
    expected = predict.run(digits, digits.feed)[0]
    with chip.connect() as link:
        link.identify()
        assert all(word in shell(link, "help") for word in ("info", "run", "scores", "reset"))
        assert "no scores yet" in shell(link, "scores")
        answer = shell(link, "run 1")
        assert "best: 9 (nine)" in answer and "expected 9 (nine)" in answer
        np.testing.assert_allclose(_scores(answer), expected[1], atol=1e-6)
        assert _scores(shell(link, "scores")) == _scores(answer)
        assert "sample 2" in shell(link, "run")
        about = shell(link, "info")
        assert "digits.onnx" in about and "168 MHz" in about
        assert int(re.search(r"stack: +(\d+)", about)[1]) < digits.board.stack_bytes * 3 / 4
        assert "Tinsmith: digits.onnx" in shell(link, "reset")
        assert "no scores yet" in shell(link, "scores")


@pytest.mark.parametrize(
    ("typed", "says"),
    [
        (b"run 3\n", "sample 3"),
        (b"run 3\r\n", "sample 3"),
        (b"  RUN\t3 \r", "sample 3"),
        (b"rx\x7fun 45\x08\x083\r", "sample 3"),
        (b"\x1b[A\x1b[3~\x1bOPrun 3\r", "sample 3"),
        (b"run 99999999999\r", "from 0 to 9"),
        (b"run -1\r", "from 0 to 9"),
        (b"walk\r", "no command 'walk'"),
        (b"x" * 300 + b"\r", "too long"),
        (b"\xc0half a frame\r", "\r\n> "),
    ],
    ids=repr,
)
def test_any_terminal_is_understood(chip, typed, says):
    with serial.serial_for_url(chip.address, timeout=20) as port:
        port.write(b"reset\r" + typed + b"help\r")
        heard = port.read_until(b"restart the chip").decode().rpartition("on STM32F407")[2]
    assert says in heard and heard.count("\n> ") == 2


@contextmanager
def _under_qemu(firmware, folder):
    (folder / "fw.elf").write_bytes(firmware.elf)
    machine = [needs.program("qemu-system-arm"), "-M", "netduinoplus2", "-kernel", "fw.elf"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, handle = listener.getsockname()[1], listener.fileno()
        wiring = ["-chardev", f"socket,id=uart,fd={handle},server=on,wait=off,nodelay=on"]
        wiring += ["-serial", "null", "-serial", "chardev:uart"]
        wiring += ["-display", "none", "-monitor", "none"]
        process = subprocess.Popen([*machine, *wiring], cwd=folder, pass_fds=[handle])
    try:
        with Link(f"socket://127.0.0.1:{port}", reply_seconds=2) as link:
            yield link
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize("quantized", [True, False])
@pytest.mark.parametrize("toolchain", ["clang", "gcc"])
def test_the_same_elf_answers_under_qemu(digits, toolchain, quantized, tmp_path):
    pipeline = digits.with_target(toolchain=needs.toolchain(toolchain))
    pipeline = pipeline if quantized else pipeline.edited(quantization=None)
    inputs = predict.to_chip(pipeline, pipeline.feed.runs(np.arange(3)))
    with _under_qemu(deploy.build(pipeline), tmp_path) as link:
        outputs = [link.infer([values]).outputs[0] for values in inputs[0]]
        assert "best: 6 (six)" in shell(link, "run 0")
        assert "at 16 MHz" in shell(link, "info")  # its PLL never locks
    np.testing.assert_allclose(outputs, engine.run(pipeline.graph, inputs)[0], rtol=0, atol=1e-5)


def test_a_stack_overflow_reaches_the_host_as_a_crash(digits, tmp_path):
    (tmp_path / "b.toml").write_text('like = "virtual"\nstack_bytes = 192')
    firmware = deploy.build(digits.with_target(str(tmp_path / "b.toml")))
    with _under_qemu(firmware, tmp_path) as link, pytest.raises(TinsmithError, match="crashed"):
        link.infer([np.zeros(784, np.int8)])
