"""The TensorFlow trainer. Only its own process, `worker`, imports TensorFlow."""

from tinsmith.train.tensorflow.process import open_backend, problem

__all__ = ["open_backend", "problem"]
