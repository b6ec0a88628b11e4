"""Flashing the board, and watching it predict."""

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QStackedWidget, QWidget

from tinsmith.device.flashing import serial_ports
from tinsmith_app.gui.device.connection import Connection
from tinsmith_app.gui.device.console import Console
from tinsmith_app.gui.device.predictions import Predictions
from tinsmith_app.gui.document import Document
from tinsmith_app.gui.figures import Figures
from tinsmith_app.gui.file_actions import FileActions
from tinsmith_app.gui.widgets import GAP, Card, EmptyState, button, column, label, row, set_role

_TOOLCHAINS = {"clang": "clang (bundled)", "gcc": "arm-none-eabi-gcc"}


class DevicePane(QWidget):
    def __init__(self, document: Document, figures: Figures, files: FileActions) -> None:
        super().__init__()
        self._document, self._figures = document, figures
        self.connection = connection = Connection(document)
        self.flash_button = button("Flash", self._flash, "primary")
        self.flash_button.setMinimumWidth(96)
        self.disconnect_button = button("Disconnect", connection.close)
        self.export_button = button("Export C…", files.export_sources)
        self.status = label(role="muted", wrap=True)
        self.port, self.toolchain = QComboBox(editable=True), QComboBox()
        self.port.setAccessibleName("Serial port")
        self.port.setMinimumWidth(150)
        if editor := self.port.lineEdit():
            editor.setPlaceholderText("Serial port")
        self.toolchain.setAccessibleName("Compiler")
        for name, title in _TOOLCHAINS.items():
            self.toolchain.addItem(title, name)
        self.toolchain.activated.connect(self._choose_toolchain)
        controls = row(
            self.flash_button, self.disconnect_button, self.status,
            self.port, self.toolchain, self.export_button, spacing=10,
        )  # fmt: skip
        controls.setStretch(2, 1)

        self.predictions, self.console = Predictions(connection), Console(connection)
        self._data_button = button("Choose sample data…", files.choose_data)
        self._empty = EmptyState("No predictions yet", "", self._data_button)
        self._views = QStackedWidget()
        self._views.addWidget(self._empty)
        self._views.addWidget(self.predictions)
        body = row(spacing=GAP)
        body.addWidget(Card("Predictions from the board", self._views), 6)
        body.addWidget(self.console, 5)
        layout = column(Card("", controls), body, spacing=GAP, margin=GAP)
        layout.setStretch(1, 1)
        self.setLayout(layout)

        document.opened.connect(self.predictions.clear)
        document.opened.connect(self.console.log.clear)
        figures.watch(self._refresh)
        connection.changed.connect(self._refresh)
        connection.predicted.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._document.jobs.start("ports", "", lambda job: serial_ports(), self._list_ports)

    def _list_ports(self, ports: dict[str, str]) -> None:
        typed = self.port.currentText()
        self.port.clear()
        self.port.addItems(list(ports))
        self.port.setCurrentText(typed or (next(iter(ports)) if len(ports) == 1 else ""))

    def _choose_toolchain(self) -> None:
        edited = self._document.pipeline.with_target(toolchain=self.toolchain.currentData())
        self._document.edit("Change Compiler", edited)

    def _flash(self) -> None:
        self.connection.flash(
            None if self.port.isHidden() else self.port.currentText().strip() or None
        )

    def _refresh(self) -> None:
        project, costs = self._document.pipeline.project, self._figures.costs.value
        self.flash_button.setEnabled(bool(costs and costs.board.port))
        self.export_button.setEnabled(costs is not None)
        self.disconnect_button.setEnabled(self.connection.active)
        self.port.setVisible(bool(costs and costs.board.port and not costs.board.emulated))
        self.toolchain.setCurrentIndex(self.toolchain.findData(project.target.toolchain))
        text, role = self._status()
        self.status.setText(text)
        set_role(self.status, role)

        self._views.setCurrentIndex(1 if self.predictions.best.text() else 0)
        self._data_button.setVisible(project.data is None)
        if project.data is None:
            advice = "Choose sample data and press Flash. The board gets each sample over serial."
        else:
            advice = self._figures.samples.problem or "Press Flash to send the board your samples."
        self._empty.advice.setText(advice[:1000])

    def _status(self) -> tuple[str, str]:
        connection, costs = self.connection, self._figures.costs.value
        if connection.firmware and connection.pipeline:
            if connection.pipeline.project != self._document.pipeline.project:
                return (
                    "The project has changed since the board was flashed. Flash it again.",
                    "strong",
                )
            return f"Running on {connection.address}\n{connection.firmware.image}", "muted"
        if connection.active:
            return "Building and flashing…", "muted"
        if self._document.pipeline.model.blockers:
            return "This model cannot run. The Model pane lists why.", "bad"
        if costs is None:
            return self._figures.costs.problem[:300], "bad"
        if costs.board.port is None:
            return (
                f"There is no firmware for the {costs.board.title}. Export C for your own.",
                "muted",
            )
        if costs.budget.problems:
            return " ".join(costs.budget.problems), "bad"
        if costs.board.emulated:
            return "The virtual board runs the same firmware as a real STM32F407.", "muted"
        return "Connect the ST-LINK, and a serial adapter to PA2 and PA3.", "muted"
