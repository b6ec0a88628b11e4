"""What follows from the project, worked out in the background after every edit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from PySide6.QtCore import QObject, Signal

from tinsmith.codegen import Program
from tinsmith.data import Feed
from tinsmith.device.boards import Board
from tinsmith.progress import Progress
from tinsmith.workflow import predict, report
from tinsmith.workflow.pipeline import Pipeline
from tinsmith_app.gui.document import Document

Value = TypeVar("Value")


class Figure(QObject, Generic[Value]):
    """One result. While it is stale, `value` is that of an earlier state of the project."""

    changed = Signal()

    def __init__(
        self,
        document: Document,
        stage: str,
        compute: Callable[[Pipeline, Progress], Value | None],
        depends_on: Callable[[Pipeline], object],
        wanted: bool = True,
    ) -> None:
        super().__init__(document)
        self.value: Value | None = None
        self.problem = ""
        self.stale = False
        self._document, self._stage = document, stage
        self._compute, self._depends_on = compute, depends_on
        self._inputs: object = None
        self._wanted = wanted
        self._key = f"figure {id(self)}"
        document.opened.connect(self._forget)
        document.changed.connect(self._follow)

    @property
    def updating(self) -> bool:
        return self._key in self._document.jobs.running

    def want(self, wanted: bool) -> None:
        """A figure that nobody is looking at goes stale instead of being worked out."""
        if wanted != self._wanted:
            self._wanted = wanted
            if wanted and self._document.is_open:
                self._follow()

    def refresh(self) -> None:
        pipeline = self._document.pipeline
        self._inputs, self.stale = self._depends_on(pipeline), True
        self._document.jobs.cancel(self._key)
        if self._wanted:
            self._document.jobs.start(
                self._key,
                self._stage,
                lambda job: self._compute(pipeline, job),
                self._settle,
                lambda problem: self._settle(None, problem),
            )
        self.changed.emit()

    def _forget(self) -> None:
        self.value, self.problem, self._inputs = None, "", None

    def _follow(self) -> None:
        abandoned = self.stale and not self.updating
        if abandoned or self._inputs != self._depends_on(self._document.pipeline):
            self.refresh()

    def _settle(self, value: Value | None, problem: str = "") -> None:
        self.value, self.problem, self.stale = value, problem, False
        self.changed.emit()


@dataclass(frozen=True)
class Costs:
    program: Program
    board: Board
    budget: report.Budget
    unquantized: report.Budget | None
    """For comparison, if the model was quantized here."""


def _costs(pipeline: Pipeline, progress: Progress) -> Costs:
    quantized = pipeline.project.quantization
    before = report.budget(pipeline.edited(quantization=None)) if quantized else None
    return Costs(pipeline.program, pipeline.board, report.budget(pipeline), before)


def _samples(pipeline: Pipeline, progress: Progress) -> Feed | None:
    return pipeline.feed if pipeline.project.data else None


def _file_accuracy(pipeline: Pipeline, progress: Progress) -> predict.Accuracy | None:
    if pipeline.project.data is None:
        return None
    return predict.evaluate(
        pipeline.edited(quantization=None),
        progress=lambda stage, done=0, total=0: progress("Measuring accuracy", done, total),
    )


def _int8_accuracy(pipeline: Pipeline, progress: Progress) -> predict.Accuracy | None:
    if pipeline.project.data is None or pipeline.project.quantization is None:
        return None
    return predict.evaluate(
        pipeline,
        progress=lambda stage, done=0, total=0: progress("Measuring int8 accuracy", done, total),
    )


class Figures:
    def __init__(self, document: Document) -> None:
        self._document = document

        def inputs(*sections: str) -> Callable[[Pipeline], object]:
            return lambda pipeline: [getattr(pipeline.project, name) for name in sections]

        data = ("model", "data", "preprocessing")
        self.costs = Figure(document, "Planning", _costs, inputs("model", "quantization", "target"))
        self.samples = Figure(document, "Reading samples", _samples, inputs(*data))
        self.file_accuracy = Figure(document, "", _file_accuracy, inputs(*data))
        self.int8_accuracy = Figure(document, "", _int8_accuracy, inputs(*data, "quantization"))

    @property
    def accuracy(self) -> Figure[predict.Accuracy]:
        """Of what the chip will run."""
        quantized = self._document.is_open and self._document.pipeline.project.quantization
        return self.int8_accuracy if quantized else self.file_accuracy

    def watch(self, callback: Callable[[], None]) -> None:
        for figure in (self.costs, self.samples, self.file_accuracy, self.int8_accuracy):
            figure.changed.connect(callback)
        self._document.changed.connect(callback)
