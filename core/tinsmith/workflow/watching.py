"""Watching a board predict: inputs beside the data set, scores read from text, and a CSV record."""

import csv
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from tinsmith.data import Dataset, Feed
from tinsmith.data.strokes import SIDE, Strokes, as_digit
from tinsmith.device.score_lines import ScoreReader
from tinsmith.errors import TinsmithError
from tinsmith.numerics import Array
from tinsmith.text import as_cell
from tinsmith.workflow import samples
from tinsmith.workflow.pipeline import Pipeline
from tinsmith.workflow.predict import Prediction
from msgspec.structs import replace

_SILENCE_SECONDS = 0.3


def drawing_feed(pipeline: Pipeline, strokes: Strokes) -> Feed:
    """The drawing as the project's own samples are: bytes or, if those run from 0 to 1, so does it."""
    project, image = pipeline.project, as_digit(strokes)
    known = pipeline.usable_feed()
    if known and project.preprocessing.channels is None:
        first = known.dataset.inputs[0][:100]
        image = image / 255 if first.dtype.kind == "f" and first.max() <= 1 else image
    elif not known and project.preprocessing == type(project.preprocessing)():
        project = replace(project, preprocessing=replace(project.preprocessing, scale=(1 / 255,)))
    return samples.fit(project, pipeline.runnable, Dataset("the drawing", (image[None],)))


def takes_drawings(pipeline: Pipeline) -> bool:
    with suppress(TinsmithError):
        return bool(drawing_feed(pipeline, [[(0, 0), (SIDE, SIDE)]]))
    return False


def image_feed(pipeline: Pipeline, path: Path) -> Feed:
    return samples.read_inputs(pipeline.project, pipeline.runnable, [path], preprocess=True)


class Overheard:
    """Predictions that firmware prints by itself."""

    def __init__(self) -> None:
        self._reader, self._heard_at = ScoreReader(), 0.0

    def feed(self, text: str) -> list[Prediction]:
        """Call it often, with no text too: silence ends a set of scores."""
        found: list[Array] = []
        if text:
            self._heard_at, found = time.monotonic(), self._reader.feed(text)
        elif time.monotonic() > self._heard_at + _SILENCE_SECONDS:
            found = self._reader.flush()
        return [Prediction(None, None, scores, None) for scores in found]


class Recording:
    """A CSV file with a row for each prediction, written as they come."""

    def __init__(self, path: Path, labels: tuple[str, ...]) -> None:
        self.path, self.rows, self._labels = path, 0, labels
        try:
            self._file = path.open("w", newline="", encoding="utf-8-sig")
        except OSError as error:
            raise self._failure(error) from None

    def _failure(self, error: OSError) -> TinsmithError:
        return TinsmithError(f"Cannot write {self.path}: {error.strerror}. Try another place.")

    def _name(self, index: int | None) -> str:
        if index is None:
            return ""
        return as_cell(self._labels[index]) if index < len(self._labels) else str(index)

    def add(self, prediction: Prediction) -> None:
        scores, seconds = prediction.scores, prediction.seconds
        header = ["time", "sample", "expected", "predicted", "chip_ms"]
        row = [
            datetime.now().isoformat(timespec="milliseconds"),
            "" if prediction.index is None else prediction.index,
            self._name(prediction.expected),
            self._name(prediction.best),
            "" if seconds is None else f"{1000 * seconds:.6g}",
            *(f"{score:.7g}" for score in scores),
        ]
        try:
            writer = csv.writer(self._file)
            if self.rows == 0:
                writer.writerow([*header, *(f"score {self._name(i)}" for i in range(len(scores)))])
            writer.writerow(row)
            self._file.flush()
        except OSError as error:
            raise self._failure(error) from None
        self.rows += 1

    def close(self) -> None:
        with suppress(OSError):  # `add` has reported it
            self._file.close()
