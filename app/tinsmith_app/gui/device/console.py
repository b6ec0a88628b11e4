"""The board's serial shell."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QTextCursor
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit

from tinsmith.text import printable
from tinsmith_app.gui import theme
from tinsmith_app.gui.device.connection import Connection
from tinsmith_app.gui.widgets import Card

_MOST_LINES, _LONGEST_LINE = 2000, 1000


class _CommandLine(QLineEdit):
    """Up and Down bring back earlier commands."""

    def __init__(self) -> None:
        super().__init__()
        self._history, self._place = [""], 0

    def take(self) -> str:
        if line := self.text():
            self._history.insert(1, line)
        self._place = 0
        self.clear()
        return line

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            super().keyPressEvent(event)
            return
        place = self._place + (1 if event.key() == Qt.Key.Key_Up else -1)
        if 0 <= place < len(self._history):
            self._place = place
            self.setText(self._history[place])


class Console(Card):
    def __init__(self, connection: Connection) -> None:
        self.log, self.entry = QPlainTextEdit(), _CommandLine()
        super().__init__("Serial console", self.log, self.entry)
        self._connection = connection
        self.log.setReadOnly(True)
        self.log.setAccessibleName("Text from the board")
        self.log.setPlaceholderText("What the board prints appears here.")
        self.log.setMaximumBlockCount(_MOST_LINES)
        self.log.setFont(theme.monospace())
        self.entry.setPlaceholderText("Type help, info or run, then Enter")
        self.entry.setAccessibleName("Command for the board")
        self.entry.setEnabled(False)
        self.entry.returnPressed.connect(self._send)
        connection.text.connect(self._append)
        connection.started.connect(self._start)
        connection.changed.connect(self._refresh)

    def _start(self) -> None:
        self.log.clear()

    def _refresh(self) -> None:
        self.entry.setEnabled(self._connection.firmware is not None)

    def _send(self) -> None:
        self._connection.controls.lines.put(self.entry.take())

    def _append(self, text: str) -> None:
        bar, cursor = self.log.verticalScrollBar(), QTextCursor(self.log.document())
        following = bar.value() == bar.maximum()
        if self.log.document().isEmpty():
            text = "> " + text  # the board's first prompt went out before the port was open
        cursor.movePosition(QTextCursor.MoveOperation.End)
        if cursor.positionInBlock() > _LONGEST_LINE:
            text = "\n" + text
        cursor.insertText("\n".join(map(printable, text.replace("\r", "").split("\n"))))
        if following:
            bar.setValue(bar.maximum())
