"""Float beside int8: what quantizing gave, and what it cost."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from tinsmith.text import byte_size, milliseconds
from tinsmith.workflow.predict import Accuracy
from tinsmith.workflow.report import Budget
from tinsmith_app.gui.figures import Figure, Figures
from tinsmith_app.gui.widgets import label

_ROWS = ("Accuracy", "Flash", "RAM", "Latency")


class Comparison(QWidget):
    def __init__(self, figures: Figures) -> None:
        super().__init__()
        self._figures = figures
        self.before = [label() for _ in _ROWS]
        self.after = [label(role="strong") for _ in _ROWS]
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 4, 0, 0)
        grid.setVerticalSpacing(8)
        for line, title in enumerate(_ROWS, 1):
            grid.addWidget(label(title, "muted"), line, 0)
        for place, (title, cells) in enumerate((("float32", self.before), ("int8", self.after)), 1):
            for line, cell in enumerate([label(title, "muted"), *cells]):
                grid.addWidget(cell, line, place, Qt.AlignmentFlag.AlignRight)
        figures.watch(self._refresh)

    def _refresh(self) -> None:
        figures, costs = self._figures, self._figures.costs.value
        self.setVisible(bool(costs and costs.unquantized))
        if costs and costs.unquantized:
            texts = _texts(figures.file_accuracy, costs.unquantized) + _texts(
                figures.int8_accuracy, costs.budget
            )
            for cell, text in zip(self.before + self.after, texts, strict=True):
                cell.setText(text)


def _texts(accuracy: Figure[Accuracy], budget: Budget) -> list[str]:
    return [
        "…" if accuracy.stale else str(accuracy.value or "–"),
        byte_size(budget.flash_bytes),
        byte_size(budget.ram_bytes),
        milliseconds(budget.milliseconds),
    ]
