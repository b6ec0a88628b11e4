"""From the options about samples to a pipeline."""

from pathlib import Path

from tinsmith.data.feed import parse_numbers
from tinsmith.workflow.pipeline import Pipeline


def with_samples(
    pipeline: Pipeline, data: Path | None = None, mean: str | None = None, scale: str | None = None
) -> Pipeline:
    numbers = [None if text is None else parse_numbers(text) for text in (mean, scale)]
    pipeline = pipeline.with_data(data, *numbers)
    if data:
        _ = pipeline.feed  # data that was asked for must suit the model
    return pipeline
