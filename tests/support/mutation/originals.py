"""The sound files that mutations start from. Each function fills a folder."""

import logging
import shutil
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
from google.protobuf import text_format

from support import caffe_models, onnx_models, tensorflow_process, tflite_models
from tinsmith.data import Dataset
from tinsmith.formats.proto.caffe import caffe_message
from tinsmith.workflow import predict
from tinsmith.workflow.pipeline import Pipeline
from tinsmith.workflow.quantize import quantize
from tinsmith.workflow.save import save_model

_SAVED = Path(__file__).parents[2] / "saved"
_KERAS = ["image", "signal", "sequential", "nested", "operations", "encoder_decoder", "video"]
_KERAS += ["channels_first", "decoder", "unsupported", "sensor", "image"]


def random_feed(pipeline):
    graph, chance = pipeline.runnable, np.random.default_rng(0)
    tensors = [graph[name] for name in graph.inputs]
    shapes = [
        (2 * t.shape[0], *t.shape[1:]) if len(t.shape) > 1 else (2, *t.shape) for t in tensors
    ]
    arrays = [
        chance.uniform(0, 2, shape).astype(tensor.format.dtype)
        for shape, tensor in zip(shapes, tensors, strict=True)
    ]
    return predict.input_feed(pipeline, Dataset("the samples", tuple(arrays)))


def onnx(folder, seeds):
    """Every fourth is in int8."""
    for seed in seeds:
        path = onnx_models.random_model(seed, folder / f"m{seed}.onnx")
        if seed % 4 == 3:
            pipeline = Pipeline.open(path)
            save_model(quantize(pipeline, feed=random_feed(pipeline)), folder / "int8.onnx")
            (folder / "int8.onnx").replace(path)
    return sorted(folder.iterdir())


def tflite(folder, seeds):
    shutil.copy(_SAVED / "format-1-net.tflite", folder)
    for seed in seeds:
        layers = tflite_models.OTHER_LAYERS if seed % 3 else tflite_models.IMAGE_LAYERS
        tflite_models.random_model(seed, folder / f"m{seed}.tflite", layers)
    return sorted(folder.iterdir())


def keras(folder, seeds, suffix):
    for seed in seeds:
        version, name = 2 + (seed + seed // len(_KERAS)) % 2, _KERAS[seed % len(_KERAS)]
        tensorflow_process.ask(_save_keras, version, name, seed, folder / f"m{seed}{suffix}")
    return sorted(folder.iterdir())


def _save_keras(version, name, seed, path):
    models = import_module("support.keras_models")
    builder = models.Builder(version, seed)
    builder.keras.backend.clear_session()  # so that the layers' names follow from the seed
    logging.disable(logging.WARNING)  # each Keras has advice on saving as HDF5
    with warnings.catch_warnings(action="ignore"):
        builder.randomize(getattr(models, name)(builder)).save(str(path))


def caffe(folder, seeds, suffix):
    """A .prototxt and a .caffemodel of each net. The second also describes the layers."""
    for seed in seeds:
        net = caffe_models.RandomNet(seed)
        (folder / f"m{seed}.prototxt").write_text(net.text)
        message = text_format.Parse(net.text, caffe_message("NetParameter")())
        for layer in message.layer:
            for values in net.blobs.get(layer.name, ()):
                layer.blobs.add(shape={"dim": values.shape}, data=values.ravel().tolist())
        (folder / f"m{seed}.caffemodel").write_bytes(message.SerializeToString())
    return sorted(folder.glob(f"*{suffix}"))


def project(folder, seeds):
    shutil.copytree(_SAVED, folder, dirs_exist_ok=True)
    return sorted(folder.rglob("*.toml"))


def protobuf(folder, seeds):
    onnx(folder, seeds)
    caffe(folder, seeds, "")
    return sorted(folder.iterdir())
