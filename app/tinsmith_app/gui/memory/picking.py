"""A drawing in which tensors can be pointed at, chosen and dragged."""

from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QHelpEvent, QMouseEvent
from PySide6.QtWidgets import QToolTip, QWidget

from tinsmith_app.gui.memory.dragging import Drag
from tinsmith_app.gui.memory.state import State
from tinsmith_app.gui.widgets import tooltip

_ADDING = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier


class Picture(QWidget):
    def __init__(self, state: State, drag: Drag, title: str) -> None:
        super().__init__()
        self._state, self._drag = state, drag
        self.setAccessibleName(title)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        for signal in (state.changed, state.chosen_changed, drag.changed):
            signal.connect(self._redraw)
        state.document.selected.connect(self._redraw)

    def _redraw(self) -> None:
        self.update()

    def found_at(self, point: QPointF) -> tuple[list[str], str]:
        """The tensors that are drawn there, and what to say about the place."""
        raise NotImplementedError

    def press_beside(self, point: QPointF) -> None:
        self._state.choose([])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._state.view is None:
            return
        if names := self.found_at(event.position())[0]:
            self._state.press(names, bool(event.modifiers() & _ADDING))
            self._drag.arm(event)
        elif event.button() == Qt.MouseButton.LeftButton:
            self.press_beside(event.position())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._drag.move(event)
        if self._state.view and not self._drag.is_active:
            is_tensor = self.found_at(event.position())[0]
            self.setCursor(
                Qt.CursorShape.OpenHandCursor if is_tensor else Qt.CursorShape.ArrowCursor
            )

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        is_plain = event.button() == Qt.MouseButton.LeftButton and not event.modifiers() & _ADDING
        was_drag = self._drag.release()
        if is_plain and not was_drag and self._state.view:
            names = self.found_at(event.position())[0]
            if names and set(names) < set(self._state.chosen):
                self._state.choose(names)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            text = self.found_at(QPointF(event.pos()))[1] if self._state.view else ""
            QToolTip.showText(event.globalPos(), tooltip(text), self)
            return True
        return super().event(event)
