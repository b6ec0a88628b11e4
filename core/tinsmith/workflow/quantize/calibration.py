"""Calibrating a project on its data."""

from collections.abc import Iterator

from tinsmith.data import Feed
from tinsmith.errors import ModelError
from tinsmith.numerics import Array
from tinsmith.progress import Progress, silent
from tinsmith.quant import Calibration, Quantization, observe_ranges
from tinsmith.quant.calibrate import choose_clips, observe_means
from tinsmith.quant.equalize import equalized, find_gains
from tinsmith.quant.settings import Scheme, checked
from tinsmith.workflow import predict
from tinsmith.workflow.pipeline import Pipeline
from tinsmith.workflow.quantize import runs

DEFAULT_SAMPLES = 1000


def quantize(
    pipeline: Pipeline,
    samples: int = DEFAULT_SAMPLES,
    progress: Progress = silent,
    *,
    scheme: Scheme | None = None,
    calibration: Calibration | None = None,
    feed: Feed | None = None,
) -> Pipeline:
    """The same project, calibrated on a seeded draw of up to `samples` of its data, or of `feed`.

    None keeps a setting as it is. What is locked stays; other edits and fine-tuning are dropped.
    """
    graph = pipeline.runnable
    if not graph.is_float:
        raise ModelError(f"{pipeline.name} is quantized already. Run, export or flash it as it is.")
    old = pipeline.project.quantization or Quantization("int8", 0, "", {})
    old = checked(
        Quantization(
            scheme or old.scheme,
            0,
            "",
            {},
            calibration or old.calibration,
            layers=old.only_locked(),
        )
    )
    chosen = runs.drawn(pipeline.feed if feed is None else feed, samples)

    def batches(stage: str) -> Iterator[list[Array]]:
        return predict.batches(pipeline.model.imported, chosen, stage, progress)

    scheme, calibration, gains = old.scheme, old.calibration, {}
    ranges = observe_ranges(pipeline.model.imported, batches("Calibrating"))
    if calibration.equalize and (gains := find_gains(graph, batches("Equalizing"), scheme)):
        graph = equalized(graph, gains)
        again = observe_ranges(graph, batches("Calibrating again"))
        ranges |= {graph[name].origin: limits for name, limits in again.items()}
    settings = Quantization(
        scheme,
        len(chosen),
        pipeline.model.sha256,
        ranges,
        calibration,
        choose_clips(graph, batches("Choosing limits"), ranges, calibration, scheme),
        gains,
        observe_means(graph, batches("Correcting biases")) if calibration.correct_bias else {},
        layers=old.layers,
        samples_fingerprint=pipeline.feed.fingerprint() if pipeline.project.data else "",
    )
    return pipeline.edited(quantization=settings)
