"""Train the bundled digit classifier and write it as ONNX.

Needs the `tensorflow` extra:  python scripts/train_example.py
"""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FOLDER = Path(__file__).parents[1] / "resources" / "examples" / "digits"


def load(name: str) -> tuple[Any, Any]:
    with np.load(FOLDER / name) as data:
        return data["x"][..., None].astype(np.float32) / 255, data["y"]


def train() -> Any:
    keras.utils.set_random_seed(1)
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((28, 28, 1)),
            # 4,000 digits are few, so each epoch sees them moved, turned and resized.
            layers.RandomTranslation(0.07, 0.07, fill_mode="constant"),
            layers.RandomRotation(0.03, fill_mode="constant"),
            layers.RandomZoom(0.1, fill_mode="constant"),
            layers.Conv2D(8, 5, activation="relu", name="conv1"),
            layers.MaxPooling2D(),
            layers.Conv2D(24, 3, activation="relu", name="conv2"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dropout(0.2),
            layers.Dense(10, activation="softmax", name="dense"),
        ]
    )
    rate = keras.optimizers.schedules.CosineDecay(0.005, decay_steps=60 * 80)
    model.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy", metrics=["acc"])
    model.fit(*load("train.npz"), batch_size=50, epochs=60, verbose=2)
    print("held-out loss and accuracy:", model.evaluate(*load("test.npz"), verbose=0))
    return model


def to_onnx(model: Any) -> onnx.ModelProto:
    weights = {}
    for name in ("conv1", "conv2", "dense"):
        kernel, weights[f"{name}.bias"] = model.get_layer(name).get_weights()
        if name == "dense":  # Keras flattens height, width, channel; ONNX puts the channel first
            kernel = kernel.reshape(5, 5, 24, 10).transpose(3, 2, 0, 1).reshape(10, -1)
        else:
            kernel = kernel.transpose(3, 2, 0, 1)
        weights[f"{name}.weight"] = kernel

    halve = {"kernel_shape": [2, 2], "strides": [2, 2]}
    layers: list[tuple[str, str, dict[str, Any]]] = [
        ("conv1", "Conv", {}),
        ("relu1", "Relu", {}),
        ("pool1", "MaxPool", halve),
        ("conv2", "Conv", {}),
        ("relu2", "Relu", {}),
        ("pool2", "MaxPool", halve),
        ("flatten", "Flatten", {}),
        ("dense", "Gemm", {"transB": 1}),
        ("scores", "Softmax", {}),
    ]
    nodes, previous = [], "image"
    for name, kind, attributes in layers:
        own = [key for key in (f"{name}.weight", f"{name}.bias") if key in weights]
        nodes.append(helper.make_node(kind, [previous, *own], [name], name, **attributes))
        previous = name
    graph = helper.make_graph(
        nodes,
        "digits",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["N", 1, 28, 28])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["N", 10])],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


if __name__ == "__main__":
    result = to_onnx(train())
    onnx.checker.check_model(result, full_check=True)
    onnx.save(result, FOLDER / "digits.onnx")
