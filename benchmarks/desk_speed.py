"""What a user waits for: a running virtual board, and an evaluation beside tflite-micro's.

Needs ../shared/data and the `test` extra:

    python benchmarks/desk_speed.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tflite_micro.python.tflite_micro.runtime import Interpreter

import tinsmith

DATA = Path(__file__).parents[2] / "shared" / "data"
SHAPES = {"kws": (49, 10, 1), "vww": (96, 96, 3), "resnet": (32, 32, 3), "ad": (640,)}


def seconds_to_first_result(model: Path, shape: tuple[int, ...]) -> float:
    """From starting the command to the virtual board's answer."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "x.npy"), np.zeros((1, *shape), np.int8))
        command = [sys.executable, "-m", "tinsmith_app", "run", str(model), "--board", "virtual"]
        start = time.perf_counter()
        subprocess.run(
            [*command, "--input", "x.npy", "--output", "y.npy"],
            cwd=folder,
            check=True,
            capture_output=True,
        )
        return time.perf_counter() - start


def compare_evaluation(model: Path) -> None:
    images = (np.load(DATA / "cifar10" / "test_3000.npz")["x"].astype(int) - 128).astype(np.int8)
    start = time.perf_counter()
    ours = tinsmith.load(model).run(images)
    middle = time.perf_counter()
    interpreter, theirs = Interpreter.from_file(str(model)), []
    for image in images:
        interpreter.set_input(image[None], 0)
        interpreter.invoke()
        theirs.append(interpreter.get_output(0)[0].copy())
    numpy_seconds, peer_seconds = middle - start, time.perf_counter() - middle
    print(
        f"{len(images):,} images of {model.stem}: NumPy {numpy_seconds:.1f} s, tflite-micro "
        f"{peer_seconds:.1f} s, {peer_seconds / numpy_seconds:.1f} times as fast; "
        f"{int((ours != np.array(theirs)).sum())} outputs differ"
    )


def main() -> None:
    models = {name: DATA / "tflite" / f"{name}_int8.tflite" for name in SHAPES}
    seconds_to_first_result(models["ad"], SHAPES["ad"])  # warms the toolchain
    for name, shape in SHAPES.items():
        seconds = seconds_to_first_result(models[name], shape)
        print(
            f"{models[name].stem}: from the file to the virtual board's result in {seconds:.1f} s"
        )
    compare_evaluation(models["resnet"])


if __name__ == "__main__":
    main()
