"""Choosing samples a step at a time, as the window does: a design follows each change."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from tinsmith.data.files import holds_tables
from tinsmith.errors import DataError
from tinsmith.progress import Progress, silent
from tinsmith.project import example_path
from tinsmith.workflow import samples
from tinsmith.workflow.designing import fitted_to_data
from tinsmith.workflow.loading import is_caffe
from tinsmith.workflow.pipeline import Pipeline

_TABLE_SETTINGS = {"label", "columns", "window", "stride", "decimal"}
_SHAPE_SETTINGS = {"resize", "channels", "transpose"}


def with_samples(
    pipeline: Pipeline, path: Path, progress: Progress = silent, **changes: Any
) -> Pipeline:
    """A table that cannot be read yet is still taken, since its settings may put that right."""
    changes = {"validation": None} | changes
    try:
        result = pipeline.with_data(path, progress=progress, **changes)
    except DataError:
        if not holds_tables(path):
            raise
        return pipeline.edited(data=samples.edited(pipeline.project, path=path, **changes).data)
    if is_caffe(result.project.model) and result.model.untrained:
        from tinsmith.workflow.solvers import with_net_settings  # protobuf is slow to import

        return with_net_settings(result)
    with suppress(DataError):  # samples without labels still serve to calibrate
        return fitted_to_data(result)
    return result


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
        return fitted_to_data(result, keep=("scale",))
    return result
