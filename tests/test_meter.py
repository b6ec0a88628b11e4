"""Counted cycles and bytes, which are repeatable, against TFLite Micro with CMSIS-NN."""

import json
import subprocess
import sys

import pytest

from support import needs
from support.targets import command
from tinsmith.codegen.program import STACK_BYTES

PEER = {
    "kws_int8": (9_302_325, 107_484, 24_256),
    "vww_int8": (29_487_731, 386_868, 102_144),
    "resnet_int8": (36_671_342, 149_848, 56_432),
    "ad_int8": (726_309, 305_288, 4_052),
}


@pytest.mark.parametrize("name", PEER)
def test_the_default_export_beats_the_peer_as_the_budget_says(name, tmp_path):
    needs.program("arm-none-eabi-gcc")
    meter, model = needs.data("../tools/m4meter.py"), needs.data(f"tflite/{name}.tflite")
    exported = command("export", model, "--board", "nucleo-l4r5zi", "-o", tmp_path / "c", "--json")
    budget = json.loads(exported.stdout)["budget"]
    measured = json.loads(subprocess.check_output([sys.executable, meter, tmp_path / "c"]))
    for figure, peer in zip(("cycles", "flash_bytes", "ram_bytes"), PEER[name], strict=True):
        assert measured[figure] <= peer
        assert budget[figure] == pytest.approx(measured[figure], rel=0.15)
    assert measured["stack_bytes"] <= STACK_BYTES
