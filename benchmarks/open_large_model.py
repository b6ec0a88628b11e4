"""Seconds from File > Open until the window has painted a large model's graph and inspector.

    python benchmarks/open_large_model.py

Each model is generated: residual blocks of Conv, BatchNormalization, Relu and Add in ONNX. Each
time is the median of three openings, each in a new process whose window is already on screen.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

MODELS = ((1_000, 100), (1_000, 10), (10_000, 100))
"""Nodes and megabytes. The last has ten times the layers of the second, each of the same size."""


def generate(path: Path, nodes: int, megabytes: int) -> None:
    import numpy as np
    import onnx
    from onnx import helper, numpy_helper

    blocks, chance = nodes // 4, np.random.default_rng(0)
    channels = round((megabytes * 2**20 / 4 / 9 / blocks) ** 0.5)
    layers, weights, last = [], [], "image"
    for block in range(blocks):
        conv, norm, relu, add = (f"block{block}/{part}" for part in ("conv", "bn", "relu", "add"))
        values = {f"{conv}/w": chance.normal(0, 0.01, (channels, channels, 3, 3))}
        values |= {f"{norm}/{part}": chance.uniform(0.5, 1, channels) for part in "gbmv"}
        weights += [numpy_helper.from_array(v.astype(np.float32), k) for k, v in values.items()]
        kernel, *statistics = values
        layers += [
            helper.make_node("Conv", [last, kernel], [conv], conv, pads=[1] * 4),
            helper.make_node("BatchNormalization", [conv, *statistics], [norm], norm),
            helper.make_node("Relu", [norm], [relu], relu),
            helper.make_node("Add", [relu, last], [add], add),
        ]
        last = add
    ends = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, (1, channels, 8, 8))]
        for name in ("image", last)
    )
    onnx.save(helper.make_model(helper.make_graph(layers, "large", *ends, weights)), path)


def open_once(path: Path) -> None:
    """Prints the wall-clock and CPU seconds until the last convolution's weights are on screen."""
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    os.environ.setdefault("QT_LOGGING_RULES", "default.warning=false")
    from PySide6.QtCore import QEventLoop, QSettings
    from PySide6.QtWidgets import QApplication

    from tinsmith_app.gui.window import MainWindow

    application = QApplication([])
    window = MainWindow(QSettings(str(path.with_suffix(".ini")), QSettings.Format.IniFormat))
    window.document.jobs.failed.connect(sys.exit)
    window.show()
    application.processEvents()
    pane, wall, cpu = window.model_pane, time.perf_counter(), time.process_time()

    def wait_for(result) -> None:
        while not result():
            application.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)

    window.files.open(path)
    wait_for(lambda: pane.diagram)
    window.document.select(pane.diagram.layers[-4].name)
    wait_for(lambda: pane.inspector.view.shown)
    window.grab()
    print(time.perf_counter() - wall, time.process_time() - cpu, flush=True)
    os._exit(0)  # the budget strip's figures are still being worked out


def main() -> None:
    print("| Nodes | File | Seconds | CPU seconds |")
    print("|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        for nodes, megabytes in MODELS:
            generate(path := Path(folder) / "model.onnx", nodes, megabytes)
            runs = [subprocess.check_output([sys.executable, __file__, path]) for _ in range(3)]
            wall, cpu = (median(float(run.split()[part]) for run in runs) for part in (0, 1))
            size = path.stat().st_size / 2**20
            print(f"| {nodes:,} | {size:.0f} MB | {wall:.2f} | {cpu:.2f} |")


if __name__ == "__main__":
    open_once(Path(sys.argv[1])) if sys.argv[1:] else main()
