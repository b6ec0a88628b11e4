"""Predictions as they arrive: the input, the best class and a bar for each score."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from tinsmith.numerics import Array
from tinsmith.workflow.predict import Prediction
from tinsmith_app.gui import theme
from tinsmith_app.gui.device.connection import Connection
from tinsmith_app.gui.sample_view import SampleView
from tinsmith_app.gui.widgets import (
    STRETCH,
    ElidedLabel,
    button,
    column,
    draw_bar,
    holder,
    label,
    row,
    set_role,
)

_MOST_BARS, _PICTURE = 12, 168
_Align = Qt.AlignmentFlag


class ScoreBars(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.rows: list[tuple[str, float, float, bool]] = []
        """Label, score, the share of the bar that it fills, and whether it is the best."""

    def show_scores(self, scores: Array, labels: dict[int, str]) -> None:
        finite = np.nan_to_num(scores).astype(np.float64)
        low, high = min(finite.min(), 0), max(finite.max(), 1)
        self.rows = [
            (
                name,
                float(scores[index]),
                (finite[index] - low) / (high - low),
                index == scores.argmax(),
            )
            for index, name in labels.items()
        ]
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.rows:
            return
        colours, metrics = theme.colours(), self.fontMetrics()
        height = min(self.height() / len(self.rows), 38)
        names = min(max(metrics.horizontalAdvance(name) for name, *_ in self.rows) + 2, 120)
        with QPainter(self) as painter:
            for place, (name, score, share, best) in enumerate(self.rows):
                line = QRectF(0, place * height, self.width(), height)
                track = QRectF(names + 10, line.center().y() - 6, self.width() - names - 74, 12)
                draw_bar(painter, track, 1, colours.window)
                draw_bar(painter, track, share, colours.accent if best else colours.faint)
                painter.setPen(QColor(colours.text if best else colours.muted))
                shown = metrics.elidedText(name, Qt.TextElideMode.ElideRight, names)
                painter.drawText(
                    QRectF(0, line.y(), names, height),
                    _Align.AlignRight | _Align.AlignVCenter,
                    shown,
                )
                digits = f"{score:.3f}" if abs(score) < 100 else f"{score:.3g}"
                painter.drawText(line, _Align.AlignRight | _Align.AlignVCenter, digits)


class Predictions(QWidget):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection
        self.outcomes: dict[int, bool] = {}
        self._picture, self.bars = SampleView(_PICTURE), ScoreBars()
        self.best, self.verdict = ElidedLabel("title"), ElidedLabel()
        self._sample, self.tally = label(role="muted"), label(role="muted")
        self.pause_button = button("Pause", self._toggle)
        self.next_button = button("Next", lambda: connection.controls.one_more.set())
        side = holder(
            column(
                self._picture, self.best, self.verdict, self._sample, self.tally, STRETCH,
                row(self.pause_button, self.next_button), spacing=6,
            )
        )  # fmt: skip
        side.setFixedWidth(_PICTURE)
        self.setLayout(row(side, self.bars, spacing=24))
        connection.started.connect(self.clear)
        connection.changed.connect(self._show_controls)
        connection.predicted.connect(self._show)

    def clear(self) -> None:
        self.outcomes = {}
        self.best.clear()

    def _toggle(self) -> None:
        streaming = self._connection.controls.streaming
        (streaming.clear if streaming.is_set() else streaming.set)()
        self._show_controls()

    def _show_controls(self) -> None:
        connected = self._connection.firmware is not None
        streaming = self._connection.controls.streaming.is_set()
        self.pause_button.setText("Pause" if streaming else "Resume")
        self.pause_button.setEnabled(connected)
        self.next_button.setEnabled(connected)

    def _show(self, prediction: Prediction) -> None:
        pipeline, scores, expected = (
            self._connection.pipeline,
            prediction.scores,
            prediction.expected,
        )
        assert pipeline
        shown = (
            range(len(scores)) if len(scores) <= _MOST_BARS else np.argsort(-scores)[:_MOST_BARS]
        )
        self.bars.show_scores(scores, {int(index): pipeline.label(index) for index in shown})
        self._picture.show_sample(prediction.sample)
        self.best.setText(pipeline.label(prediction.best))
        self._sample.setText(f"Sample {prediction.index:,}")
        if expected is None:
            self.verdict.clear()
            self.tally.clear()
            return
        self.outcomes[prediction.index] = correct = expected == prediction.best
        self.verdict.setText("Correct" if correct else f"Expected {pipeline.label(expected)}")
        set_role(self.verdict, "good" if correct else "bad")
        self.tally.setText(f"{sum(self.outcomes.values()):,} of {len(self.outcomes):,} correct")
