"""Choosing samples a step at a time, as the window does: a design follows each change."""

import math
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tinsmith.data.files import holds_tables
from tinsmith.errors import DataError
from tinsmith.progress import Progress, silent
from tinsmith.project import example_path
from tinsmith.workflow import samples
from tinsmith.workflow.loading import is_caffe
from tinsmith.workflow.pipeline import Pipeline
from tinsmith.workflow.train.designing import fitted_to_data

_MOST_CHANNELS = 128
_MOST_MEASURED = 1 << 23
_TABLE_SETTINGS = {"label", "columns", "window", "stride", "decimal"}
_SHAPE_SETTINGS = {"resize", "channels", "transpose"}


def with_samples(
    pipeline: Pipeline, path: Path, progress: Progress = silent, **changes: Any
) -> Pipeline:
    """A table that cannot be read yet is still taken, since its settings may put that right."""
    changes = {"validation": None} | changes
    old = pipeline.project.data
    if old and _is_new_design(pipeline) and holds_tables(Path(old.path)):
        pipeline = pipeline.with_data(None, (0,), (1,))  # they were for the old columns
    try:
        result = pipeline.with_data(path, progress=progress, **changes)
    except DataError:
        if not holds_tables(path):
            raise
        return pipeline.edited(data=samples.edited(pipeline.project, path=path, **changes).data)
    if is_caffe(result.project.model) and result.model.untrained:
        from tinsmith.workflow.train.solvers import with_net_settings  # protobuf is slow to import

        return with_net_settings(result)
    with suppress(DataError):  # samples without labels still serve to calibrate
        result = _fitted(result)
    return with_columns_standardized(result)


def with_columns_standardized(pipeline: Pipeline) -> Pipeline:
    """For an untrained design on a table, whose columns come in any units."""
    data = pipeline.project.data
    is_table = data and holds_tables(Path(data.path))
    if is_table and _is_new_design(pipeline) and not pipeline.model.blockers:
        with suppress(DataError):  # whatever uses the split says what is wrong with it
            return standardized(pipeline)
    return pipeline


def _fitted(pipeline: Pipeline, keep: Collection[str] = ()) -> Pipeline:
    """A trained design that can take the samples stays whole: they may be a few to calibrate on."""
    if pipeline.model.trained and pipeline.usable_feed():
        return pipeline
    return fitted_to_data(pipeline, keep)


def _is_new_design(pipeline: Pipeline) -> bool:
    return pipeline.project.model.design is not None and not pipeline.model.trained


def standardized(pipeline: Pipeline, progress: Progress = silent) -> Pipeline:
    """With the mean and the scale that give each channel or column of the training samples a mean
    of 0 and a deviation of 1. One that never varies keeps a scale of 1."""
    feed = pipeline.with_data(None, (0,), (1,)).split.training
    if len(feed.ports) > 1:
        raise DataError("A model's inputs share one mean and scale, so standardize them yourself.")
    shape = feed.sample(0).shape
    channels = shape[-1] if len(shape) < 3 or shape[-1] <= shape[0] else shape[0]
    is_grey_image = len(shape) == 2 and feed.sample(0).dtype == np.uint8
    channels = 1 if is_grey_image or channels > _MOST_CHANNELS else channels
    count = min(len(feed), max(1, _MOST_MEASURED // math.prod(shape)))
    values = feed.batch(np.arange(count) * len(feed) // count)[0]
    if channels > 1 and channels != shape[-1]:
        values = np.moveaxis(values, 1, -1)
    columns = values.reshape(-1, channels)
    mean, deviation = columns.mean(0, np.float64), columns.std(0, np.float64)
    scale = 1 / np.where(deviation > 1e-6 * np.abs(mean) + 1e-20, deviation, 1)
    # Short enough to read in a form, and far finer than the samples vary.
    places = np.ceil(np.log10(scale)).astype(int) + 4
    return with_sample_settings(
        pipeline,
        mean=list(map(round, mean.tolist(), places.tolist())),
        scale=[float(f"{each:.4g}") for each in scale],
    )


def with_example_digits(pipeline: Pipeline, progress: Progress = silent) -> Pipeline:
    training, test = (example_path().with_name(name) for name in ("train.npz", "test.npz"))
    return with_samples(pipeline, training, progress, validation=test)


def with_mnist(pipeline: Pipeline, progress: Progress = silent) -> Pipeline:
    from tinsmith.data.download import download_mnist  # urllib is slow to import

    training, test = download_mnist(progress)
    return with_samples(pipeline, training, progress, validation=test)


def held_out(pipeline: Pipeline) -> Pipeline:
    """For judging a model that was trained here: its feed is what training did not see."""
    if not pipeline.model.runs or pipeline.split.validation is None:
        return pipeline
    result = pipeline.edited()
    result.feed = pipeline.split.validation
    return result


def with_sample_settings(
    pipeline: Pipeline, progress: Progress = silent, **changes: Any
) -> Pipeline:
    """Any fields of `DataSource` and `Preprocessing`. Other inputs void a calibration."""
    result, data = pipeline.with_data(**changes), pipeline.project.data
    if result.project.preprocessing != pipeline.project.preprocessing:
        result = result.edited(quantization=None)
    if data and changes.keys() & _TABLE_SETTINGS:
        kept = {"validation": data.validation, "window": data.window}
        return with_samples(result, Path(data.path), progress, **kept | changes)
    if data and changes.keys() & _SHAPE_SETTINGS:
        result.dataset = samples.read(result.project, progress)
        return _fitted(result, keep=("scale",))
    return result
