"""Running a model on samples: in NumPy, or on a board through its link."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tinsmith import engine
from tinsmith.data import Dataset, Feed, Preprocessing
from tinsmith.device.link import Link
from tinsmith.errors import DataError
from tinsmith.graph import Graph, Node
from tinsmith.numerics import Array, Whole
from tinsmith.ops import ArgMax, Convert, Reshape, Sigmoid, Transpose
from tinsmith.progress import Progress, silent
from tinsmith.workflow.pipeline import Pipeline


@dataclass(frozen=True)
class Accuracy:
    correct: int
    total: int

    @staticmethod
    def of(is_right: Array) -> "Accuracy":
        return Accuracy(int(is_right.sum()), len(is_right))

    @property
    def percent(self) -> float:
        return 100 * self.correct / self.total

    def __str__(self) -> str:
        return f"{self.percent:.2f} %"


@dataclass(frozen=True, eq=False)
class Prediction:
    index: int | None
    """In the project's data, if the sample is from there."""
    sample: Array | None
    scores: Array
    expected: int | None
    seconds: float | None = None
    """As the chip counted it."""
    round_trip: float | None = None

    @property
    def best(self) -> int:
        return int(self.scores.argmax())


def to_chip(pipeline: Pipeline, inputs: Sequence[Array]) -> list[Array]:
    """A model quantized here keeps its float interface: the desk converts at both ends."""
    graph = pipeline.graph
    if pipeline.project.quantization is None:
        return list(inputs)
    return [graph[name].format.encode(x) for name, x in zip(graph.inputs, inputs, strict=True)]


def stored_sample(pipeline: Pipeline, feed: Feed, index: int) -> list[Array]:
    """One run of one sample, as the chip takes it."""
    return to_chip(pipeline, feed.runs(np.array([index])))


def _outputs(pipeline: Pipeline, inputs: Sequence[Array], link: Link | None) -> list[Array]:
    graph, stored = pipeline.graph, to_chip(pipeline, inputs)
    if link is None:
        outputs = engine.run(graph, stored)
    else:
        runs = [link.infer(one_run).outputs for one_run in zip(*stored, strict=True)]
        outputs = [np.stack(each) for each in zip(*runs, strict=True)]
    return _from_chip(pipeline, outputs)


def _from_chip(pipeline: Pipeline, outputs: list[Array]) -> list[Array]:
    graph = pipeline.graph
    if pipeline.project.quantization is None:
        return outputs
    return [graph[name].format.decode(y) for name, y in zip(graph.outputs, outputs, strict=True)]


def batches(graph: Graph, feed: Feed, stage: str, progress: Progress) -> Iterator[list[Array]]:
    """As many runs at a time as suit the engine."""
    return _in_steps(feed, len(feed), engine.batch_size(graph), stage, progress)


def _in_steps(
    feed: Feed, count: int, runs: int, stage: str, progress: Progress
) -> Iterator[list[Array]]:
    step = runs * feed.per_run
    for first in range(0, count, step):
        progress(stage, first, count)
        yield feed.runs(np.arange(first, min(first + step, count)))
    progress(stage, count, count)


def _in_parts(
    pipeline: Pipeline, feed: Feed, count: int, link: Link | None, progress: Progress
) -> Iterator[list[Array]]:
    runs = 1 if link else engine.batch_size(pipeline.graph)
    stage = "Running on the board" if link else "Running"
    for inputs in _in_steps(feed, count, runs, stage, progress):
        yield _outputs(pipeline, inputs, link)


def input_feed(pipeline: Pipeline, inputs: Dataset) -> Feed:
    """Arrays that are ready for the model."""
    graph = pipeline.runnable
    return Feed(inputs, [graph[name] for name in graph.inputs], Preprocessing())


def run(
    pipeline: Pipeline, feed: Feed, link: Link | None = None, progress: Progress = silent
) -> list[Array]:
    """Every output, in the file's own layout and type, with the samples along its first axis."""
    parts = list(_in_parts(pipeline, feed, len(feed), link, progress))
    graph, results = pipeline.graph, []
    lone_run = feed.dataset.inputs[0].shape == graph[graph.inputs[0]].shape
    for each in zip(*parts, strict=True):
        runs = np.concatenate(each)
        if lone_run and len(runs) == 1:
            results.append(runs[0])
        elif runs.ndim > 2 and runs.shape[1] == feed.per_run:
            results.append(runs.reshape(-1, *runs.shape[2:])[: len(feed)])
        else:
            results.append(runs)
    return results


def _last_layer(graph: Graph) -> Node | None:
    """The layer that decides the first output, before any reshape or conversion."""
    name = graph.outputs[0]
    for node in reversed(graph.nodes):
        if name in node.outputs:
            if not isinstance(node.op, Reshape | Transpose | Convert):
                return node
            name = node.inputs[0]
    return None


def class_count(pipeline: Pipeline, feed: Feed | None = None) -> int:
    return classes_of(pipeline.runnable, (feed or pipeline.feed).per_run)


def classes_of(graph: Graph, per_run: int) -> int:
    count, last = graph[graph.outputs[0]].size // per_run, _last_layer(graph)
    if count == 1 and last and isinstance(last.op, ArgMax):
        return graph[last.inputs[0]].shape[last.op.axis]
    return 2 if count == 1 and last and isinstance(last.op, Sigmoid) else count


def class_scores(pipeline: Pipeline, first_output: Array, feed: Feed | None = None) -> Array:
    """A row of real scores for each sample, even if the model gives a class or one probability."""
    feed = feed or pipeline.feed
    graph, count = pipeline.runnable, class_count(pipeline, feed)
    tensor = graph[graph.outputs[0]]
    rows = tensor.format.decode(first_output).reshape(-1, tensor.size // feed.per_run)
    if rows.shape[1] == count:
        return rows
    if isinstance(tensor.format, Whole):
        return np.asarray(rows == np.arange(count), np.float32)
    return np.hstack([1 - rows, rows])


def true_classes(pipeline: Pipeline) -> Array:
    dataset, count = pipeline.feed.dataset, class_count(pipeline)
    if dataset.classes is None:
        raise dataset.lack_of_labels()
    if len(dataset) != len(pipeline.feed.ports[0].samples):
        raise DataError(f"{dataset.source} is one sample for this model, but has several labels.")
    if (highest := dataset.classes.max()) >= count:
        raise DataError(
            f"{dataset.source} has class {highest}, but {pipeline.name} scores only classes 0 to "
            f"{count - 1}. Number the classes from 0."
        )
    return np.asarray(dataset.classes[pipeline.feed.indexes])


def evaluate(
    pipeline: Pipeline,
    link: Link | None = None,
    limit: int | None = None,
    progress: Progress = silent,
) -> Accuracy:
    """Top-1 accuracy of the first output, on the project's data."""
    expected = true_classes(pipeline)[:limit]
    parts = _in_parts(pipeline, pipeline.feed, len(expected), link, progress)
    best = np.concatenate([class_scores(pipeline, part[0]).argmax(1) for part in parts])
    return Accuracy.of(best[: len(expected)] == expected)


def predict_sample(
    pipeline: Pipeline, index: int, link: Link, feed: Feed | None = None
) -> Prediction:
    """One sample, by default of the project's data, with its first output as real numbers."""
    feed = feed or pipeline.feed
    inputs, started = stored_sample(pipeline, feed, index), time.monotonic()
    inference = link.infer([values[0] for values in inputs])
    round_trip = time.monotonic() - started
    scores = class_scores(pipeline, _from_chip(pipeline, inference.outputs)[0], feed)[0]
    expected = None if feed.classes is None else int(feed.classes[index])
    return Prediction(index, feed.sample(index), scores, expected, inference.seconds, round_trip)
