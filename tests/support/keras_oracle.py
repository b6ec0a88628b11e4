"""What Keras and TensorFlow do with a model. Reached through `tensorflow_process.ask`.

Inputs and results have a run of the model on axis 0, as everywhere in the tests.
"""

import numpy as np
import tensorflow as tf

from support import keras_models

RUNS = 3


def _built(version, name, seed):
    b = keras_models.Builder(version, seed)
    b.keras.utils.set_random_seed(seed)
    return b, b.randomize(getattr(keras_models, name)(b))


def _samples(b, model, count):
    shapes = [[size or 7 for size in each.shape[1:]] for each in model.inputs]
    return [b.chance.normal(size=(count, 1, *shape)).astype(np.float32) for shape in shapes]


def _predicted(model, inputs):
    batches = [x.reshape(-1, *x.shape[2:]) for x in inputs]
    given = batches[0] if len(batches) == 1 else tf.nest.pack_sequence_as(model.input, batches)
    outputs = tf.nest.flatten(model(given, training=False))
    return [np.reshape(y, (len(inputs[0]), -1, *y.shape[1:])) for y in outputs]


def saved(version, name, seed, folder):
    """Saves model.keras, model.h5 and model.weights.h5, and returns inputs and their results."""
    b, model = _built(version, name, seed)
    for suffix in ("keras", "h5"):
        model.save(str(folder / f"model.{suffix}"))
    model.save_weights(str(folder / "model.weights.h5"))
    inputs = _samples(b, model, RUNS)
    return inputs, _predicted(model, inputs)
