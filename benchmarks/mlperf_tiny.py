"""Cycles, flash and RAM of the four MLPerf Tiny models, beside TFLite Micro with CMSIS-NN.

Needs ../shared (the models and the meter), arm-none-eabi-gcc, and the `test` extra:

    python benchmarks/mlperf_tiny.py
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import tinsmith

SHARED = Path(__file__).parents[2] / "shared"
FIGURES = ("cycles", "flash_bytes", "ram_bytes")
PEER = {
    "kws_int8": (9_302_325, 107_484, 24_256),
    "vww_int8": (29_487_731, 386_868, 102_144),
    "resnet_int8": (36_671_342, 149_848, 56_432),
    "ad_int8": (726_309, 305_288, 4_052),
}


def measure(model: Path) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        tinsmith.load(model).export(folder, board="nucleo-l4r5zi")
        meter = [sys.executable, str(SHARED / "tools" / "m4meter.py"), folder]
        report = json.loads(subprocess.check_output(meter))
    return [report[figure] for figure in FIGURES]


def main() -> None:
    print("| Model | Cycles | of the peer's | Flash | of the peer's | RAM | of the peer's |")
    print("|---|" + "---:|" * 6)
    shares = []
    for name, peer in PEER.items():
        ours = measure(SHARED / "data" / "tflite" / f"{name}.tflite")
        shares.append([mine / theirs for mine, theirs in zip(ours, peer, strict=True)])
        cells = (f"{mine:,} | {share:.2f}" for mine, share in zip(ours, shares[-1], strict=True))
        print(f"| `{name}` | {' | '.join(cells)} |")
    means = (f"| {geometric_mean(column):.2f}" for column in zip(*shares, strict=True))
    print(f"| Geometric mean | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
