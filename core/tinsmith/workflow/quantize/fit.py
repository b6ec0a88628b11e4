"""Fit my budget: a search for the cheapest precisions that keep enough of the accuracy."""

import math
from collections import Counter
from dataclasses import dataclass

from msgspec.structs import replace

from tinsmith.data import Feed
from tinsmith.data.split import hold_out
from tinsmith.errors import DataError, ModelError, TinsmithError
from tinsmith.numerics import Array
from tinsmith.progress import Progress, silent
from tinsmith.quant import Calibration, Quantization
from tinsmith.quant.precision import follows_neighbour
from tinsmith.quant.settings import Precision, Scheme
from tinsmith.text import counted
from tinsmith.workflow import predict, summary
from tinsmith.workflow.pipeline import Pipeline
from tinsmith.workflow.predict import Accuracy
from tinsmith.workflow.quantize import runs
from tinsmith.workflow.quantize.calibration import DEFAULT_SAMPLES, quantize
from tinsmith.workflow.quantize.search import Search
from tinsmith.workflow.quantize.tune import TUNED_CAVEAT

_FEWEST_SAMPLES = 20
_SAFER_OPTIONS = 2  # shown beyond the cheapest that will do


@dataclass(frozen=True)
class Option:
    label: str
    settings: Quantization
    precisions: dict[str, Precision]
    budget: summary.Budget
    searched: Accuracy
    held_out: Accuracy
    """On samples that had no part in the search or the choice, nor in a calibration for it."""
    acceptable: bool
    """It fits the board, and on the searched samples loses less than allowed, with a margin."""


@dataclass(frozen=True)
class Fit:
    options: list[Option]
    """Cheapest first."""
    chosen: int | None
    labelled: bool
    """If not, accuracy is agreement with the float model."""
    float_searched: Accuracy
    float_held_out: Accuracy

    @property
    def caveat(self) -> str:
        return TUNED_CAVEAT if any(each.settings.tuned for each in self.options) else ""


def fit_budget(
    pipeline: Pipeline,
    allowed_points: float,
    progress: Progress = silent,
    *,
    samples: int = 2 * DEFAULT_SAMPLES,
    scheme: Scheme | None = None,
    calibration: Calibration | None = None,
) -> Fit:
    """Searches on half of up to `samples`, and reports on the other half.

    It calibrates anew on the first half, unless the model is fine-tuned. What is locked stays.
    """
    if not 0 <= allowed_points <= 100:
        raise TinsmithError(f"Cannot give up {allowed_points:g} points. Choose from 0 to 100.")
    searched, held_out = _halves(pipeline, samples)
    if (
        (old := pipeline.project.quantization)
        and old.tuned
        and calibration in (None, old.calibration)
    ):
        settings = replace(old, scheme=scheme or old.scheme, layers=old.only_locked())
        start = pipeline.edited(quantization=settings)
    else:
        start = quantize(
            pipeline, len(searched), progress, scheme=scheme, calibration=calibration, feed=searched
        )
    trials = Search(start, searched, progress).trials()
    judge, examiner = (_Judge(start, feed, progress) for feed in (searched, held_out))
    options, least_error = list[Option](), math.inf
    for trial in trials:
        label, budget = _label(trial), summary.budget(trial)
        found = sum(each.acceptable for each in options)
        verdict = judge.verdict(trial, f"Trying {label}")
        acceptable = not budget.problems and verdict.likely_loss <= allowed_points
        if verdict.error < least_error or (acceptable and not found):
            least_error = min(least_error, verdict.error)
            held = examiner.verdict(trial, f"Checking {label}", exact=True).accuracy
            precisions = {name: each.actual for name, each in trial.plan.precisions.items()}
            settings = trial.plan.settings
            options.append(
                Option(label, settings, precisions, budget, verdict.accuracy, held, acceptable)
            )
            if acceptable and found == _SAFER_OPTIONS:
                break
    chosen = next((index for index, each in enumerate(options) if each.acceptable), None)
    return Fit(options, chosen, judge.labelled, judge.baseline, examiner.baseline)


def _halves(pipeline: Pipeline, samples: int) -> tuple[Feed, Feed]:
    feed = pipeline.feed
    if not runs.classifies(pipeline):
        raise ModelError(
            f"The search weighs accuracy, and {pipeline.name} does not classify these samples. "
            "Choose precisions by each layer's signal-to-noise ratio instead."
        )
    if feed.classes is not None:
        predict.true_classes(pipeline)
    split = hold_out(feed, 0.5, 0)
    if not split.validation or min(len(feed), samples) < _FEWEST_SAMPLES:
        raise DataError(
            f"The search needs at least {_FEWEST_SAMPLES} samples, and several of each class: "
            "half to search on, and half to report on."
        )
    return runs.drawn(split.training, samples // 2), runs.drawn(split.validation, samples // 2)


def _label(pipeline: Pipeline) -> str:
    plan = pipeline.plan
    used = Counter(
        plan.precisions[name].actual
        for name, node in plan.nodes.items()
        if not follows_neighbour(node)
    )
    usual, *others = used.most_common() or [(plan.settings.scheme, 0)]
    return ", ".join([usual[0], *(f"{counted(n, 'layer')} in {name}" for name, n in others)])


@dataclass(frozen=True)
class _Verdict:
    accuracy: Accuracy
    error: float
    """The mean square, against the float model's scores."""
    likely_loss: float
    """In points, with one standard error added, so that a lucky draw does not pass."""


class _Judge:
    def __init__(self, pipeline: Pipeline, feed: Feed, progress: Progress) -> None:
        self._feed, self._progress, self.labelled = feed, progress, feed.classes is not None
        self._scores = runs.scores(pipeline, pipeline.runnable, feed, "Running in float", progress)
        self._expected: Array = self._scores.argmax(1) if feed.classes is None else feed.classes
        self._right = self._scores.argmax(1) == self._expected
        self.baseline = Accuracy.of(self._right)

    def verdict(self, trial: Pipeline, stage: str, exact: bool = False) -> _Verdict:
        scores = runs.scores(trial, trial.graph, self._feed, stage, self._progress, exact)
        right, total = scores.argmax(1) == self._expected, len(self._feed)
        lost = self.baseline.correct - right.sum() + math.sqrt((right != self._right).sum())
        error = runs.mean_square(scores, self._scores)
        return _Verdict(Accuracy.of(right), error, 100 * float(lost) / total)
