"""Calibrating a project on its data."""

from collections.abc import Iterator

import numpy as np

from tinsmith import engine
from tinsmith.errors import ModelError
from tinsmith.numerics import Array
from tinsmith.progress import Progress, silent
from tinsmith.quant import Quantization, observe_ranges
from tinsmith.workflow.pipeline import Pipeline

DEFAULT_SAMPLES = 1000


def quantize(
    pipeline: Pipeline, samples: int = DEFAULT_SAMPLES, progress: Progress = silent
) -> Pipeline:
    """The same project in int8, calibrated on a seeded draw of up to `samples` of its data."""
    if not pipeline.runnable.is_float:
        raise ModelError(f"{pipeline.name} is quantized already. Run, export or flash it as it is.")
    feed, graph = pipeline.feed, pipeline.model.imported
    # RandomState, unlike Generator, gives the same draw in every version of NumPy.
    chosen = np.sort(np.random.RandomState(0).permutation(len(feed))[:samples])
    step = engine.batch_size(graph) * feed.per_run

    def batches() -> Iterator[list[Array]]:
        for first in range(0, len(chosen), step):
            progress("Calibrating", first, len(chosen))
            yield feed.runs(chosen[first : first + step])
        progress("Calibrating", len(chosen), len(chosen))

    ranges = observe_ranges(graph, batches())
    result = pipeline.edited(
        quantization=Quantization("int8", len(chosen), pipeline.model.sha256, ranges)
    )
    _ = result.graph  # fail now if a layer has no int8 form
    return result
