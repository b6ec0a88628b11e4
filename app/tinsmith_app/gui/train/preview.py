"""The samples as the model will see them, and how many each class has on each side of the split."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from tinsmith.data import Split
from tinsmith.progress import Progress
from tinsmith.workflow.pipeline import Pipeline
from tinsmith_app.gui import theme
from tinsmith_app.gui.document import Document
from tinsmith_app.gui.table import ROOT, Index
from tinsmith_app.gui.train.data_tab import Sources
from tinsmith_app.gui.train.result_view import ResultView
from tinsmith_app.gui.train.sample_grid import MOST_SHOWN, SampleGrid
from tinsmith_app.gui.widgets import button, column, draw_bar, label, row

_TITLES = ("Class", "", "Training", "Validation")
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


@dataclass(frozen=True)
class _Survey:
    split: Split
    rows: list[tuple[str, float, int, int]]
    """All samples, then each class: its name, its size beside the largest, and its two counts."""
    span: tuple[float, float]


def _survey(pipeline: Pipeline, progress: Progress) -> _Survey:
    split = pipeline.split
    training, validation, dataset = split.training, split.validation, split.training.dataset
    rows = [("All", 0.0, len(training), len(validation or ()))]
    if training.classes is not None and not dataset.continuous:
        counts = dataset.class_counts(training.indexes)
        held = validation.classes if validation and validation.classes is not None else []
        others = np.bincount(np.asarray(held, int), minlength=len(counts))
        shares = counts / counts.max()
        rows += [(pipeline.label(i), shares[i], n, others[i]) for i, n in enumerate(counts)]
    values = training.batch(np.linspace(0, len(training) - 1, 64, dtype=int))[0]
    return _Survey(split, rows, (values.min(), values.max()))


class _Counts(QAbstractTableModel):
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


class _Bars(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        cell = QRectF(option.rect)
        painter.save()
        area = QRectF(cell.x(), cell.center().y() - 3, cell.width(), 6)
        draw_bar(painter, area, index.data(Qt.ItemDataRole.UserRole), theme.colours().accent)
        painter.restore()


class Preview(ResultView[_Survey]):
    def __init__(self, document: Document, data: Sources) -> None:
        self.file_button = button("Choose a file…", data.files.choose_data, "primary")
        self.example_button = button("Use the example digits", data.use_example)
        self.download_button = button("Download MNIST", data.download)
        folder = button("Choose a folder…", data.choose_folder)
        actions = self.file_button, folder, self.example_button, self.download_button
        super().__init__(document, "Splitting the samples", _survey, *actions)
        self._shown: tuple[Pipeline, Split] | None = None
        self.summary, self.grid = label(role="muted", wrap=True), SampleGrid("Training samples")
        self.table = table = QTableView()
        self._counts = _Counts(table)
        table.setModel(self._counts)
        table.setAccessibleName("Samples in each class")
        table.setItemDelegateForColumn(1, _Bars(table))
        table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        table.setShowGrid(False)
        table.setWordWrap(False)
        table.setTabKeyNavigation(False)
        table.setFixedWidth(330)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 12)
        table.horizontalHeader().setHighlightSections(False)
        table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        table.setColumnWidth(1, 56)
        for section in (2, 3):
            table.setColumnWidth(section, table.horizontalHeader().sectionSizeHint(section))
        table.selectionModel().selectionChanged.connect(self._show_samples)
        self.content.setLayout(column(row(table, self.grid, spacing=14), self.summary))

    def obstacle(self, pipeline: Pipeline) -> tuple[str, str] | None:
        advice = (
            "An .npz with x and y, a CSV table or sensor log, IDX or CIFAR files,\n"
            "or a folder of images for each class. You can also drop one here."
        )
        return None if pipeline.project.data else ("What should it learn from?", advice)

    def show_value(self, pipeline: Pipeline, value: _Survey) -> None:
        self._shown, dataset = (pipeline, value.split), value.split.training.dataset
        self._counts.beginResetModel()
        self._counts.rows = value.rows
        self._counts.endResetModel()
        self.table.selectRow(0)
        if dataset.continuous and dataset.targets is not None:
            labels = f"The targets run from {dataset.targets.min():.4g} to "
            labels += f"{dataset.targets.max():.4g}."
        elif dataset.classes is None:
            labels = f"The data {dataset.unlabelled_because}."
        else:
            labels = (
                f"{dataset.class_count:,} classes." if dataset.class_count > 1 else "One class."
            )
        span = "The model gets values from {:.3g} to {:.3g}.".format(*value.span)
        self.summary.setText(f"{labels} {span}")

    def _show_samples(self) -> None:
        if self._shown is None or not (rows := self.table.selectionModel().selectedRows()):
            return
        pipeline, feed = self._shown[0], self._shown[1].training
        classes = None if feed.dataset.continuous else feed.classes

        def caption(index: int) -> str:
            if classes is not None:
                return pipeline.label(int(classes[index]))
            targets = () if feed.targets is None else feed.targets[index, :4]
            return ", ".join(f"{each:.4g}" for each in targets)

        if chosen := rows[0].row():
            indexes = np.flatnonzero(classes == chosen - 1)
        else:  # in a mixed order, since files are often sorted by class
            count = min(len(feed), MOST_SHOWN)
            indexes = np.random.default_rng(0).choice(len(feed), count, replace=False)
        self.grid.show_samples(feed, indexes, caption)
