"""The board's serial shell."""

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit

from tinsmith.text import printable
from tinsmith_app.gui import theme
from tinsmith_app.gui.device.connection import Connection
from tinsmith_app.gui.widgets import Card

_MOST_LINES, _LONGEST_LINE = 2000, 1000


class Console(Card):
    def __init__(self, connection: Connection) -> None:
        self.log, self.entry = QPlainTextEdit(), QLineEdit()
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
        self._connection.controls.lines.put(self.entry.text())
        self.entry.clear()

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
