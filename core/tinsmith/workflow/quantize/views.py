"""What there is to see of a quantized project: its table, its errors, and its samples."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tinsmith.codegen import ctext
from tinsmith.codegen.export import check_name
from tinsmith.errors import DataError
from tinsmith.files import write_atomically
from tinsmith.numerics import Array
from tinsmith.progress import Progress, silent
from tinsmith.project import Project
from tinsmith.quant import Cell
from tinsmith.quant import measure as measuring
from tinsmith.quant.calibrate import Histogram
from tinsmith.quant.measure import Measurements
from tinsmith.quant.table import Table, make_table, table_csv
from tinsmith.text import counted
from tinsmith.workflow import predict
from tinsmith.workflow.pipeline import Pipeline
from tinsmith.workflow.predict import Accuracy
from tinsmith.workflow.quantize import runs

MEASURED_SAMPLES = 200


@dataclass(frozen=True)
class Change:
    """A sample that the quantized model puts in another class than the float one does."""

    index: int
    expected: int | None
    before: int
    after: int


@dataclass(frozen=True, eq=False)
class Comparison:
    total: int
    before: Accuracy | None
    """Of the float model. None without labels."""
    after: Accuracy | None
    changes: list[Change]
    float_project: Project = field(repr=False)
    float_classes: Array = field(repr=False)


def table(pipeline: Pipeline, measured: Measurements | None = None) -> Table:
    """Quick, needs no samples, and works for formats that are unsound too."""
    return make_table(pipeline.plan, measured)


def measure(
    pipeline: Pipeline, progress: Progress = silent, samples: int = MEASURED_SAMPLES
) -> Measurements:
    graph, feed = pipeline.graph, runs.drawn(pipeline.feed, samples)
    return measuring.measure(pipeline.plan, runs.batches(graph, feed, "Measuring", progress))


def histogram(pipeline: Pipeline, cell: Cell, measured: Measurements | None) -> Histogram | None:
    """Of real values. None for an activation that has not been measured."""
    return measuring.histogram_of(pipeline.plan, cell, measured)


def compare(
    pipeline: Pipeline, progress: Progress = silent, earlier: Comparison | None = None
) -> Comparison:
    """On all of the data. An `earlier` result saves running the float model again, if it can."""
    source, feed = pipeline.edited(quantization=None).project, pipeline.feed
    _ = pipeline.plan  # refuses a model that was not quantized here
    after = runs.scores(pipeline, pipeline.graph, feed, "Running", progress).argmax(1)
    if earlier and earlier.float_project == source and earlier.total == len(feed):
        before = earlier.float_classes
    else:
        before = runs.scores(
            pipeline, pipeline.runnable, feed, "Running in float", progress
        ).argmax(1)
    expected = feed.classes if runs.is_labelled(pipeline) else None
    changes = [
        Change(i, None if expected is None else int(expected[i]), int(before[i]), int(after[i]))
        for i in np.flatnonzero(before != after).tolist()
    ]
    float_accuracy, accuracy = (
        None if expected is None else Accuracy(int((each == expected).sum()), len(feed))
        for each in (before, after)
    )
    return Comparison(len(feed), float_accuracy, accuracy, changes, source, before)


def write_csv(pipeline: Pipeline, path: Path, measured: Measurements | None = None) -> None:
    """With a byte order mark, by which spreadsheets know UTF-8."""
    write_atomically(path, table_csv(table(pipeline, measured)).encode("utf-8-sig", "replace"))


def sample_as_c(pipeline: Pipeline, index: int, name: str = "sample") -> str:
    """A header with one sample of the data, stored as the exported model takes it."""
    check_name(name)
    feed, graph = pipeline.feed, pipeline.graph
    if not 0 <= index < len(feed):
        raise DataError(
            f"{feed.dataset.source} has {counted(len(feed), 'sample')}, numbered from 0, and no "
            f"sample {index}."
        )
    stored = predict.to_chip(pipeline, feed.runs(np.array([index])))
    return ctext.render(
        "sample.h",
        name=name,
        origin=f"Sample {index} of {Path(feed.dataset.source).name}, for {pipeline.name}",
        label=None if feed.classes is None else pipeline.label(int(feed.classes[index])),
        inputs=list(zip(map(graph.__getitem__, graph.inputs), stored, strict=True)),
    )
