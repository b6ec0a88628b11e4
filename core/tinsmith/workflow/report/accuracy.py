"""A model's answers before and after quantization, and how fair the samples are."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tinsmith.data import Feed
from tinsmith.errors import DataError, TinsmithError
from tinsmith.numerics import Array
from tinsmith.progress import Progress, renamed
from tinsmith.quant.measure import Error
from tinsmith.text import counted
from tinsmith.train import Run
from tinsmith.train.weights import read_weights
from tinsmith.workflow import predict
from tinsmith.workflow.pipeline import Pipeline
from tinsmith.workflow.predict import Accuracy
from tinsmith.workflow.quantize import runs
from tinsmith.workflow.train.choosing import held_out

_MOST_CLASSES = 40
_ELSEWHERE = "The model file"


@dataclass(frozen=True)
class Answers:
    """Of one form of the model."""

    accuracy: Accuracy | None
    by_class: dict[int, Accuracy]
    target_error: float | None
    """Of a regression, as a root mean square."""


@dataclass(frozen=True)
class Exposure:
    """How many of the judged samples one step could have learnt from."""

    step: str
    seen: int | None
    """None if there is no telling."""
    text: str


@dataclass(frozen=True)
class Judgement:
    source: str
    count: int
    is_validation: bool
    before: Answers | None
    """In float, if the model was quantized here."""
    after: Answers
    changed: int | None
    """The samples that quantization put in another class."""
    snr_db: float | None
    exposures: list[Exposure]
    remark: str
    """Why there is neither an accuracy nor an error."""
    label: Callable[[int], str]

    @property
    def seen_by(self) -> list[str]:
        return [each.step.lower() for each in self.exposures if each.seen]

    @property
    def is_held_out(self) -> bool:
        return all(each.seen == 0 for each in self.exposures)

    @property
    def verdict(self) -> str:
        """On whether the samples were held out."""
        if self.seen_by or self.is_held_out:
            return "No." if self.seen_by else "Yes."
        here = {each.seen for each in self.exposures if each.step != _ELSEWHERE}
        return "Yes, from all that was done in Tinsmith." if here == {0} else "Unknown."


def judge(pipeline: Pipeline, judged: Pipeline, limit: int | None, progress: Progress) -> Judgement:
    own, given = pipeline.project.data, judged.project.data
    if given is None:
        raise DataError(
            "There are no samples to judge it on. Name some with --data, or in the window "
            "with Project > Choose Sample Data."
        )
    _ = judged.graph
    whole = held_out(judged) if own and own.path == given.path else judged
    feed = whole.feed.subset(np.arange(len(whole.feed))[:limit])
    after, before = _scores(whole, feed, "Running", progress), None
    if judged.project.quantization:
        before = _scores(judged.edited(quantization=None), feed, "Running in float", progress)
    classifies, expected, remark = runs.classifies(whole), None, ""
    if classifies:
        try:
            expected = predict.true_classes(whole)[:limit]
        except DataError as error:
            remark = str(error)
    elif feed.targets is None or feed.targets.shape != after.shape:
        remark = "The model is no classifier, and the samples have no values for it to predict."

    def answers(scores: Array) -> Answers:
        if expected is not None:
            return _classified(scores.argmax(1) == expected, expected)
        if remark or feed.targets is None:
            return Answers(None, {}, None)
        return Answers(None, {}, math.sqrt(runs.mean_square(scores, feed.targets)))

    changed = snr_db = None
    if before is not None:
        changed = int((before.argmax(1) != after.argmax(1)).sum()) if classifies else None
        noise = runs.mean_square(after, before)
        snr_db = Error(signal=runs.mean_square(before), noise=noise).snr_db
    return Judgement(
        Path(feed.dataset.source).name,
        len(feed),
        whole is not judged,
        None if before is None else answers(before),
        answers(after),
        changed,
        snr_db,
        _exposures(pipeline, judged, feed),
        remark,
        judged.label,
    )


def _scores(pipeline: Pipeline, feed: Feed, title: str, progress: Progress) -> Array:
    outputs = predict.run(pipeline, feed, progress=renamed(progress, title))
    return predict.class_scores(pipeline, outputs[0], feed)[: len(feed)]


def _classified(right: Array, expected: Array) -> Answers:
    classes = np.unique(expected).tolist()
    listed = classes if len(classes) <= _MOST_CLASSES else []
    by_class = {each: Accuracy.of(right[expected == each]) for each in listed}
    return Answers(Accuracy.of(right), by_class, None)


def _exposures(pipeline: Pipeline, judged: Pipeline, feed: Feed) -> list[Exposure]:
    project, formats, contents = pipeline.project, pipeline.project.quantization, _contents(feed)
    pools = {}
    for each in (judged, pipeline):
        with suppress(TinsmithError):
            pools[each.feed.fingerprint()] = each.feed
            pools[each.split.training.fingerprint()] = each.split.training

    def exposure(step: str, verb: str, fingerprints: set[str]) -> Exposure:
        """By the samples' content, so a copy under another name is no fresh sample."""
        known = [pools[each] for each in sorted(fingerprints) if each in pools]
        seen = int(np.isin(contents, [c for pool in known for c in _contents(pool)]).sum())
        if len(known) < len(fingerprints) and not seen:
            text = "Used samples that are not known to be the project's, so there is no telling."
            return Exposure(step, None, text)
        shared = "none" if not seen else "all" if seen == len(feed) else f"{seen:,}"
        where = " and ".join(
            f"{counted(len(pool), 'sample')} of {Path(pool.dataset.source).name}" for pool in known
        )
        return Exposure(step, seen, f"{verb} {where}, which include {shared} of these.")

    def learning(step: str, records: Sequence[Run]) -> Exposure:
        return exposure(step, "Learnt from", {run.samples_fingerprint for run in records} or {""})

    found = []
    if project.model.path:
        text = "Trained elsewhere. Tinsmith cannot tell whether that saw these samples."
        found.append(Exposure(_ELSEWHERE, None, text))
    if pipeline.model.runs:
        found.append(learning("Training", pipeline.model.runs))
        if project.training.keep_best or project.training.patience:
            text = "Chose the weights by the validation samples, which flatters those a little."
            found.append(Exposure("Validation", 0, text))
    if formats:
        drew = f"Drew {formats.samples:,} from the"
        found.append(exposure("Calibration", drew, {formats.samples_fingerprint}))
        if formats.tuned:
            found.append(learning("Fine-tuning", read_weights(Path(formats.tuned))[1]))
    return found


def _contents(feed: Feed) -> list[int]:
    return [hash(feed.content(index)) for index in range(len(feed))]
