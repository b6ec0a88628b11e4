"""From the options that commands share to a pipeline."""

from pathlib import Path

from tinsmith import TinsmithError
from tinsmith.data.feed import parse_numbers
from tinsmith.workflow.pipeline import Pipeline


def open_pipeline(
    model: Path,
    data: Path | None = None,
    mean: str | None = None,
    scale: str | None = None,
    board: str | None = None,
    toolchain: str | None = None,
    kernels: str | None = None,
) -> Pipeline:
    """Options that were given override the project's settings."""
    numbers = [None if text is None else parse_numbers(text) for text in (mean, scale)]
    pipeline = Pipeline.open(model).with_target(board, toolchain, kernels).with_data(data, *numbers)
    if data:
        _ = pipeline.feed  # data that was asked for must suit the model
    return pipeline


def check_output(output: Path, pipeline: Pipeline, *inputs: Path) -> None:
    project = pipeline.project
    sources = [
        Path(project.model.path),
        *inputs,
        *([Path(project.data.path)] if project.data else []),
    ]
    if output.exists() and any(source.exists() and output.samefile(source) for source in sources):
        raise TinsmithError(f"{output} is one of this command's inputs. Choose another name.")
