"""The arena over the course of a run: layers across, addresses up."""

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QToolTip, QWidget

from tinsmith.codegen import Program
from tinsmith.memory import Buffer
from tinsmith.text import byte_size
from tinsmith_app.gui import theme
from tinsmith_app.gui.document import Document
from tinsmith_app.gui.widgets import tooltip

_Align = Qt.AlignmentFlag


class Timeline(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._program: Program | None = None
        self._layers: list[str] = []
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Activation memory by layer")
        document.selected.connect(self._on_selected)

    def show_program(self, program: Program) -> None:
        self._program, self._layers = program, [step.node.name for step in program.steps] or [""]
        self.update()

    def _on_selected(self) -> None:
        self.update()

    def _plot(self) -> QRectF:
        return QRectF(self.rect()).adjusted(64, 10, -2, -26)

    def column(self, start: int, end: int) -> QRectF:
        plot = self._plot()
        width = plot.width() / len(self._layers)
        return QRectF(
            plot.x() + start * width,
            plot.y(),
            (min(end, len(self._layers)) - start) * width,
            plot.height(),
        )

    def _box(self, buffer: Buffer, arena: int) -> QRectF:
        box = self.column(buffer.start, buffer.end)
        per_byte = box.height() / arena
        top = box.bottom() - (buffer.offset + buffer.size) * per_byte
        return QRectF(
            box.x() + 1, top, max(box.width() - 2, 1), max(buffer.size * per_byte - 1, 1.5)
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._program is None:
            return
        plan, colours, plot, metrics = (
            self._program.plan,
            theme.colours(),
            self._plot(),
            self.fontMetrics(),
        )
        with QPainter(self) as painter:
            if self._document.selection in self._layers:
                step = self._layers.index(self._document.selection)
                painter.fillRect(
                    self.column(step, step + 1).adjusted(0, -6, 0, 24), QColor(colours.tint)
                )
            for quarter in range(5):
                y = plot.bottom() - plot.height() * quarter / 4
                painter.setPen(QColor(colours.border))
                painter.drawLine(QPointF(plot.left(), y), QPointF(plot.right(), y))
                painter.setPen(QColor(colours.muted))
                beside = QRectF(0, y - 10, plot.left() - 8, 20)
                painter.drawText(
                    beside,
                    _Align.AlignRight | _Align.AlignVCenter,
                    byte_size(plan.size * quarter // 4),
                )
            every = 1 + int(60 / self.column(0, 1).width())
            for step in range(0, len(self._layers), every):
                under = self.column(step, step + 1)
                if every == 1:
                    text = metrics.elidedText(
                        self._layers[step], Qt.TextElideMode.ElideMiddle, int(under.width()) - 8
                    )
                else:
                    text = str(step + 1)
                painter.drawText(
                    QRectF(under.center().x() - 200, plot.bottom() + 2, 400, 22),
                    _Align.AlignCenter,
                    text,
                )

            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for buffer in plan.buffers:
                box, edge = (
                    self._box(buffer, plan.size),
                    QColor(colours.accent if buffer.tensors else colours.warm),
                )
                painter.setPen(QPen(edge, 1))
                edge.setAlpha(70)
                painter.setBrush(edge)
                painter.drawRoundedRect(box, 3, 3)
                text = byte_size(buffer.size)
                if (
                    box.height() > metrics.height()
                    and box.width() > metrics.horizontalAdvance(text) + 4
                ):
                    painter.setPen(QColor(colours.text))
                    painter.drawText(box, _Align.AlignCenter, text)

    def _select(self, step: int) -> None:
        if 0 <= step < len(self._layers):
            self._document.select(self._layers[step])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._program:
            self._select(
                int((event.position().x() - self._plot().x()) // self.column(0, 1).width())
            )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        moves: dict[int, int] = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}
        if event.key() not in moves:
            super().keyPressEvent(event)
        elif self._document.selection in self._layers:
            self._select(self._layers.index(self._document.selection) + moves[event.key()])
        else:
            self._select(0)

    def event(self, event: QEvent) -> bool:
        if (
            event.type() != QEvent.Type.ToolTip
            or not isinstance(event, QHelpEvent)
            or not self._program
        ):
            return super().event(event)
        plan, text = self._program.plan, ""
        for buffer in plan.buffers:
            if self._box(buffer, plan.size).adjusted(0, -2, 0, 2).contains(QPointF(event.pos())):
                held = "\n".join(buffer.tensors[:6]) or f"Scratch of {self._layers[buffer.start]}"
                text = f"{held}\n{buffer.size:,} bytes at offset {buffer.offset:,}"
        QToolTip.showText(event.globalPos(), tooltip(text), self)
        return True
