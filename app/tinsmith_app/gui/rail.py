"""The rail of panes, in working order."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtWidgets import QButtonGroup, QFrame, QToolButton

from tinsmith_app.gui import theme
from tinsmith_app.gui.widgets import STRETCH, column


def _offer_focus(button: QToolButton, checked: bool) -> None:
    """Tab stops at the current pane only, as on a tab bar; the arrow keys reach the others."""
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus if checked else Qt.FocusPolicy.NoFocus)


class Rail(QFrame):
    def __init__(self, titles: Sequence[str]) -> None:
        super().__init__()
        self.setObjectName("rail")
        self.group = QButtonGroup(self)
        self.buttons = {title: QToolButton() for title in titles}
        for index, (title, each) in enumerate(self.buttons.items()):
            each.setText(title)
            each.setCheckable(True)
            each.setIconSize(QSize(24, 24))
            each.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            each.setMinimumWidth(76)
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            self.group.addButton(each, index)
        self.group.buttonToggled.connect(_offer_focus)
        self.setLayout(column(*self.buttons.values(), STRETCH, spacing=4, margin=8))
        self._draw_icons()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.StyleChange:
            self._draw_icons()
        super().changeEvent(event)

    def _draw_icons(self) -> None:
        for title, each in self.buttons.items():
            each.setIcon(theme.icon(title.lower()))
