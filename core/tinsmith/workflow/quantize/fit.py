"""Fit my budget: a search for the cheapest precisions that keep enough of the accuracy."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace

from tinsmith.data import Feed
from tinsmith.data.split import hold_out
from tinsmith.errors import DataError, ModelError, ProjectError, TinsmithError
from tinsmith.numerics import Array
from tinsmith.ops import Weighted
from tinsmith.progress import Progress, silent
from tinsmith.quant import Calibration, Quantization
from tinsmith.quant.precision import follows_neighbour
from tinsmith.quant.settings import Precision, Scheme
from tinsmith.text import counted
from tinsmith.workflow import predict, report
from tinsmith.workflow.pipeline import Pipeline
from tinsmith.workflow.predict import Accuracy
from tinsmith.workflow.quantize import runs
from tinsmith.workflow.quantize.calibration import DEFAULT_SAMPLES, quantize

_Mix: TypeAlias = dict[str, Precision]
_FEWEST_SAMPLES = 20
_PROBED_SAMPLES = 100
_WORTH_A_TRIAL = 0.7  # of the error of the last mix that was tried
_MOST_TRIALS = 14
_SAFER_OPTIONS = 2  # shown beyond the cheapest that will do


@dataclass(frozen=True)
class Option:
    label: str
    settings: Quantization
    precisions: dict[str, Precision]
    budget: report.Budget
    searched: Accuracy
    held_out: Accuracy
    """On samples that had no part in the calibration, the search or the choice."""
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
    search = _Search(start, searched, progress)
    trials = [(trial, report.budget(trial)) for trial in map(search.pipeline, search.mixes())]
    judge, examiner = (_Judge(start, feed, progress) for feed in (searched, held_out))
    options, least_error = list[Option](), math.inf
    for trial, budget in sorted(trials, key=lambda each: search.cost(each[1])):
        label, found = _label(trial), sum(each.acceptable for each in options)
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
            if acceptable and (found == _SAFER_OPTIONS or verdict.changed == 0):
                break
    chosen = next((index for index, each in enumerate(options) if each.acceptable), None)
    return Fit(options, chosen, judge.labelled, judge.baseline, examiner.baseline)


def _halves(pipeline: Pipeline, samples: int) -> tuple[Feed, Feed]:
    feed = pipeline.feed
    if predict.class_count(pipeline) < 2 or feed.dataset.continuous:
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
    changed: int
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
        self.baseline = Accuracy(int(self._right.sum()), len(feed))

    def verdict(self, trial: Pipeline, stage: str, exact: bool = False) -> _Verdict:
        scores = runs.scores(trial, trial.graph, self._feed, stage, self._progress, exact)
        right, total = scores.argmax(1) == self._expected, len(self._feed)
        lost = self.baseline.correct - right.sum() + math.sqrt((right != self._right).sum())
        error = float(np.square(scores - self._scores, dtype=np.float64).mean())
        changed = int((scores.argmax(1) != self._scores.argmax(1)).sum())
        return _Verdict(
            Accuracy(int(right.sum()), total), changed, error, 100 * float(lost) / total
        )


class _Search:
    """Measures the error of each layer alone in each precision. Then, from the cheapest mix up,
    it keeps widening the layer that removes the most error for its cost."""

    def __init__(self, start: Pipeline, feed: Feed, progress: Progress) -> None:
        self._start, self._feed, self._progress, plan = start, feed, progress, start.plan
        narrowest: Precision = "int8" if plan.settings.scheme == "int8" else "fx8"
        self._ladder: tuple[Precision, ...] = (narrowest, "fx8w16d", "fx16", "float")
        self._layers = [
            name
            for name, node in plan.nodes.items()
            if not (follows_neighbour(node) or plan.settings.choices(name).locked)
        ]
        self._base = report.budget(self.pipeline(self._uniform("float")))
        if self._is_sound(self._uniform(narrowest)):
            self._base = report.budget(self.pipeline(self._uniform(narrowest)))

    def pipeline(self, mix: _Mix) -> Pipeline:
        settings = replace(self._start.plan.settings, scheme=self._ladder[0])
        for name, precision in mix.items():
            if precision != settings.scheme:
                settings = settings.with_layer(name, precision=precision)
        return self._start.edited(quantization=settings)

    def cost(self, budget: report.Budget) -> float:
        """Growth in flash, RAM and time. A memory counts for more as the board runs out of it."""
        base = self._base
        flash = budget.flash_bytes * (1 / max(base.flash_bytes, 1) + 2 / budget.flash_size)
        ram = budget.ram_bytes * (1 / base.ram_bytes + 2 / budget.ram_size)
        return flash + ram + budget.cycles / max(base.cycles, 1)

    def mixes(self) -> list[_Mix]:
        """Those worth a trial on all the samples."""
        found = [*self._climb(self._errors()), *map(self._uniform, self._ladder)]
        distinct = {tuple(mix.values()): mix for mix in found}
        return [mix for mix in distinct.values() if self._is_sound(mix)]

    def _uniform(self, precision: Precision) -> _Mix:
        return dict.fromkeys(self._layers, precision)

    def _is_sound(self, mix: _Mix) -> bool:
        """A locked format can rule a precision out."""
        try:
            _ = self.pipeline(mix).graph
        except ProjectError:
            return False
        return True

    def _errors(self) -> dict[tuple[str, Precision], float]:
        errors: dict[tuple[str, Precision], float] = {}
        feed, wide = runs.drawn(self._feed, _PROBED_SAMPLES), self._uniform("float")

        def scores(mix: _Mix, done: int) -> Array:
            def progress(stage: str, *_: int, **__: int) -> None:
                self._progress(stage, done, len(self._layers))

            trial = self.pipeline(mix)
            return runs.scores(trial, trial.graph, feed, "Probing layers", progress, exact=False)

        exact = scores(wide, 0)
        for done, name in enumerate(self._layers):
            errors[name, "float"] = 0
            has_weights = isinstance(self._start.plan.nodes[name].op, Weighted)
            for precision in self._ladder[:-1]:
                mix = wide | {name: precision}
                if (has_weights or precision != "fx8w16d") and self._is_sound(mix):
                    errors[name, precision] = float(np.square(scores(mix, done) - exact).mean())
        return errors

    def _prices(
        self, errors: dict[tuple[str, Precision], float]
    ) -> dict[tuple[str, Precision], float]:
        """Each layer's share of the cost, as if it had the same precision all around it."""
        base, prices = self._base, {}
        for precision in self._ladder:
            mix = {
                n: precision
                if (n, precision) in errors
                else "fx16"
                if (n, "fx16") in errors
                else "float"
                for n in self._layers
            }
            program = self.pipeline(mix if self._is_sound(mix) else self._uniform("float")).program
            for step in program.steps:
                flash = sum(table.values.nbytes for table in step.tables)
                held = [program.graph[name] for name in (*step.node.inputs, step.node.output)]
                ram = sum(tensor.nbytes for tensor in held if tensor.data is None)
                own = report.Budget(
                    "", flash, base.flash_size, ram // 2, base.ram_size, step.cycles, 0, []
                )
                prices[step.node.name, precision] = self.cost(own)
        return prices

    def _climb(self, errors: dict[tuple[str, Precision], float]) -> Iterator[_Mix]:
        prices = self._prices(errors)
        mix = {n: next(p for p in self._ladder if (n, p) in errors) for n in self._layers}
        yield mix
        tried_at, trials = sum(errors[each] for each in mix.items()), 0

        def worth(move: tuple[str, Precision]) -> float:
            now = move[0], mix[move[0]]
            return (errors[now] - errors[move]) / max(prices[move] - prices[now], 1e-6)

        moves = list(errors)
        while trials < _MOST_TRIALS and (moves := [move for move in moves if worth(move) > 0]):
            self._progress("Searching", trials, _MOST_TRIALS)
            moves.remove(move := max(moves, key=worth))
            wider = mix | dict([move])
            if not self._is_sound(wider):
                continue
            if not self._base.problems and report.budget(self.pipeline(wider)).problems:
                continue
            mix, error = wider, sum(errors[each] for each in wider.items())
            if error < _WORTH_A_TRIAL * tried_at:
                yield mix
                tried_at, trials = error, trials + 1
        yield mix
