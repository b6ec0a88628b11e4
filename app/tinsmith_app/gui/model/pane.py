"""The model's layers, what blocks its deployment, and the details of the selected layer."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QWidget

from tinsmith.graph import Graph, Tensor
from tinsmith.text import byte_size, counted, dimensions
from tinsmith.workflow import report
from tinsmith_app.gui.document import Document
from tinsmith_app.gui.figures import Figures
from tinsmith_app.gui.file_actions import FileActions
from tinsmith_app.gui.table import Column, LayerTable
from tinsmith_app.gui.widgets import GAP, STRETCH, Card, column, label, row

_COLUMNS = (
    Column("Layer", lambda layer: layer.name),
    Column("Kind", lambda layer: layer.kind),
    Column("Output", lambda layer: dimensions(layer.output_shape)),
    Column("Parameters", lambda layer: f"{layer.parameters:,}" if layer.parameters else "", True),
    Column("MACs", lambda layer: f"{layer.macs:,}" if layer.macs else "", True),
    Column("Activations", lambda layer: byte_size(layer.output_bytes), True),
)


class ModelPane(QWidget):
    def __init__(self, document: Document, figures: Figures, files: FileActions) -> None:
        super().__init__()
        self._document, self._figures = document, figures
        self._graph: Graph | None = None
        self.table = LayerTable(document, "Layers", _COLUMNS)
        self.setFocusProxy(self.table)
        self.totals = label(role="muted")
        layers = Card("Layers, as they will run", self.table)
        layers.header.addWidget(self.totals)

        self.blockers = QListWidget()
        self.blockers.setMaximumHeight(120)
        self.blockers.currentRowChanged.connect(self._select_blocked)
        self._blocked = Card("What blocks deployment", self.blockers)
        self.details = label(wrap=True)
        self.details.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        side = Card("Details", self.details, STRETCH)
        side.setFixedWidth(300)
        self.setLayout(
            row(column(self._blocked, layers, spacing=GAP), side, spacing=GAP, margin=GAP)
        )
        document.opened.connect(self._refresh)
        figures.costs.changed.connect(self._refresh)
        document.selected.connect(self._describe)

    def _refresh(self) -> None:
        model, costs = self._document.pipeline.model, self._figures.costs.value
        graph = costs.program.graph if costs else model.optimized
        if graph is self._graph:
            return
        self._graph, rows = graph, report.layer_rows(graph)
        self.table.show_rows(rows, {blocker.layer for blocker in model.blockers})
        parameters, macs = sum(r.parameters for r in rows), sum(r.macs for r in rows)
        self.totals.setText(
            f"{counted(len(rows), 'layer')} · {parameters:,} parameters · {macs:,} MACs"
        )
        self.blockers.clear()
        self.blockers.addItems([str(blocker) for blocker in model.blockers])
        self._blocked.setVisible(bool(model.blockers))
        self._describe(self._document.selection)

    def _select_blocked(self, position: int) -> None:
        if position >= 0:
            self._document.select(self._document.pipeline.model.blockers[position].layer)

    def _describe(self, name: str) -> None:
        if not (graph := self._graph):
            return
        node = next((node for node in graph.nodes if node.name == name), None)
        inputs, outputs = (node.inputs, node.outputs) if node else (graph.inputs, graph.outputs)
        lines = [name, graph.kind(node)] if node else ["Select a layer to see its details."]
        if node:
            lines += [f"{key}: {value}" for key, value in node.op.settings().items()]
        for title, names in (("Inputs", inputs), ("Outputs", outputs)):
            lines += ["", title, *(_summary(graph[each]) for each in names)]
        self.details.setText("\n".join(lines))


def _summary(tensor: Tensor) -> str:
    return f"{dimensions(tensor.shape)} {tensor.format.dtype.name}"
