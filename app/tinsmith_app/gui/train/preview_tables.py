"""The preview's tables: the count of each class, and samples that are rows of numbers."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import (
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from tinsmith.numerics import Array
from tinsmith_app.gui import theme
from tinsmith_app.gui.table import ROOT, Index, make_plain
from tinsmith_app.gui.widgets import draw_bar

_TITLES = ("Class", "", "Training", "Validation")
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


class Counts(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.rows: list[tuple[str, float, int, int]] = []

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = ROOT) -> int:
        return len(_TITLES)

    def data(self, index: Index, role: int = 0) -> object:
        value = self.rows[index.row()][index.column()]
        if role == Qt.ItemDataRole.DisplayRole and index.column() != 1:
            return f"{value:,}" if index.column() else value
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return _RIGHT if index.column() else _LEFT
        return float(value) if role == Qt.ItemDataRole.UserRole else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> object:
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return _RIGHT if section else _LEFT
        across = orientation == Qt.Orientation.Horizontal
        return _TITLES[section] if across and role == Qt.ItemDataRole.DisplayRole else None


def spelt(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


class Readings(QAbstractTableModel):
    """Samples that are short rows of numbers, each after its label."""

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.titles: list[str] = []
        self.indexes: Array = np.zeros(0, int)
        self.cells: Callable[[int], list[str]] = lambda index: []

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.indexes)

    def columnCount(self, parent: Index = ROOT) -> int:
        return len(self.titles)

    def data(self, index: Index, role: int = 0) -> object:
        if role == Qt.ItemDataRole.DisplayRole:
            return self.cells(int(self.indexes[index.row()]))[index.column()]
        return _RIGHT if role == Qt.ItemDataRole.TextAlignmentRole else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> object:
        if role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal:
            return self.titles[section]
        return _RIGHT if role == Qt.ItemDataRole.TextAlignmentRole else None


def plain_table(title: str) -> QTableView:
    table = QTableView()
    make_plain(table, title)
    table.horizontalHeader().setDefaultSectionSize(88)
    return table


class Bars(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        cell = QRectF(option.rect)
        painter.save()
        area = QRectF(cell.x(), cell.center().y() - 3, cell.width(), 6)
        draw_bar(painter, area, index.data(Qt.ItemDataRole.UserRole), theme.colours().accent)
        painter.restore()
