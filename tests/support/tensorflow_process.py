"""One process that imports TensorFlow, once, and serves every test that asks it something."""

import functools
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.util import find_spec

import pytest


def needed():
    if not (find_spec("tensorflow") and find_spec("tf_keras")):
        pytest.skip("needs tensorflow and tf-keras")


def ask(function, *arguments):
    """The result of a function of `support.keras_oracle`."""
    needed()
    return _process().submit(_serve, function, arguments).result()


@functools.cache
def _process():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _serve(function, arguments):
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0", CUDA_VISIBLE_DEVICES="")
    return getattr(import_module("support.keras_oracle"), function)(*arguments)


def resume(backend, seen, batch, rate, number):
    """One more step, from the state that `take_steps` saw."""
    backend.restore(seen, seen)
    backend.step(*batch, rate, number)
    return backend.weights() | backend.slots()


def take_steps(backend, batches, rate):
    """All that can be seen of a trainer, for `with_trainer` or for the NumPy one."""
    scores = [backend.step(*batch, rate, number) for number, batch in enumerate(batches)]
    seen = {f"scores {number}": each for number, each in enumerate(scores)}
    return seen | backend.weights() | backend.slots() | {"run": backend.predict(batches[0][0])}
