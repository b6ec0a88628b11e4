"""Choosing sample data, quantizing, and the number format that each layer got."""

from PySide6.QtWidgets import QStackedWidget, QWidget

from tinsmith.workflow import report
from tinsmith.workflow.quantize import quantize
from tinsmith_app.gui.document import Document
from tinsmith_app.gui.figures import Figures
from tinsmith_app.gui.file_actions import FileActions
from tinsmith_app.gui.quantize.comparison import Comparison
from tinsmith_app.gui.quantize.data_card import DataCard
from tinsmith_app.gui.table import Column, LayerTable
from tinsmith_app.gui.widgets import (
    GAP,
    STRETCH,
    Card,
    EmptyState,
    button,
    column,
    holder,
    label,
    row,
    set_role,
)


def _weight_scales(layer: report.FormatRow) -> str:
    ends = (
        sorted({min(layer.weight_scales), max(layer.weight_scales)}) if layer.weight_scales else []
    )
    return " to ".join(f"{end:.2g}" for end in ends)


_COLUMNS = (
    Column("Layer", lambda layer: layer.name),
    Column("Kind", lambda layer: layer.kind),
    Column("Output range", lambda layer: "{:.3g} to {:.3g}".format(*layer.output_range), True),
    Column("Scale", lambda layer: f"{layer.output_scale:.3g}", True),
    Column("Zero point", lambda layer: str(layer.output_zero_point), True),
    Column("Weight scales", _weight_scales, True),
)


class QuantizePane(QWidget):
    def __init__(self, document: Document, figures: Figures, files: FileActions) -> None:
        super().__init__()
        self._document, self._figures = document, figures
        self.data = DataCard(document, figures, files)
        self.status, self.comparison = label(role="muted", wrap=True), Comparison(figures)
        self.quantize_button = button("Quantize to int8", self._quantize, "primary")
        self.revert_button = button("Back to float", self._revert)
        buttons = row(self.quantize_button, self.revert_button, STRETCH)
        format_card = Card("Number format", self.status, buttons, self.comparison, STRETCH)
        side = holder(column(self.data, format_card, spacing=GAP))
        side.setFixedWidth(344)

        self.table = LayerTable(document, "Number formats", _COLUMNS)
        self._views = QStackedWidget()
        advice = "Quantize the model to see the scale and zero point that each layer gets."
        self._views.addWidget(EmptyState("Every layer is float32", advice))
        self._views.addWidget(self.table)
        self.setLayout(row(side, Card("Formats by layer", self._views), spacing=GAP, margin=GAP))
        figures.watch(self._show_status)
        figures.costs.changed.connect(self._show_formats)

    def _quantize(self) -> None:
        self._document.edit_slowly(
            "Quantize", "Calibrating", lambda pipeline, job: quantize(pipeline, progress=job)
        )

    def _revert(self) -> None:
        self._document.edit("Back to Float", self._document.pipeline.edited(quantization=None))

    def _show_formats(self) -> None:
        costs = self._figures.costs.value
        rows = report.format_rows(costs.program.graph) if costs else []
        self.table.show_rows(rows)
        self._views.setCurrentIndex(1 if rows else 0)

    def _show_status(self) -> None:
        pipeline, problem = self._document.pipeline, self._figures.costs.problem
        done, is_float = pipeline.project.quantization, pipeline.model.optimized.is_float
        ready = bool(pipeline.project.data) and not self._figures.samples.problem
        if pipeline.model.blockers:
            text = "This model cannot run. The Model pane lists why."
        elif not is_float:
            text = "This file is int8 already, and keeps its own scales. Go on to Device."
        elif done:
            text = (
                problem
                or f"int8, calibrated on {done.samples:,} samples, with a scale for each filter."
            )
        elif ready:
            text = "float32. In int8 it takes about a quarter of the memory, and runs faster."
        else:
            text = "float32. Choose sample data first, so that each layer's range can be measured."
        self.status.setText(text)
        set_role(self.status, "bad" if done and problem else "muted")
        self.quantize_button.setEnabled(ready and is_float and not pipeline.model.blockers)
        self.quantize_button.setText("Calibrate again" if done else "Quantize to int8")
        set_role(self.quantize_button, "" if done else "primary")
        self.revert_button.setVisible(bool(done))
