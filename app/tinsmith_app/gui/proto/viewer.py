"""A window of its own, for a protobuf file that is not a model."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QMainWindow, QWidget

from tinsmith_app.gui.jobs import Jobs
from tinsmith_app.gui.notices import Banner, JobIndicator
from tinsmith_app.gui.proto.browser import Browser
from tinsmith_app.gui.widgets import column, holder


class Viewer(QMainWindow):
    def __init__(self, parent: QWidget | None, path: Path) -> None:
        super().__init__(parent)
        self.jobs, self.banner = Jobs(self), Banner()
        self.browser, indicator = Browser(self.jobs), JobIndicator(self.jobs)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(f"{path.name} – Tinsmith")
        self.setCentralWidget(holder(column(self.banner, self.browser, spacing=0)))
        self.statusBar().addPermanentWidget(indicator)
        self.resize(900, 620)
        self.jobs.failed.connect(self.banner.say)
        self.browser.shown.connect(self.banner.hide)
        self.browser.shown.connect(self.browser.setFocus)
        keys = QKeySequence.StandardKey
        QShortcut(keys.Close, self, self.close)
        QShortcut(keys.Find, self, self.browser.query.setFocus)
        QShortcut(keys.Save, self, self.browser.choose_and_save)
        self.browser.show_file(path)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.jobs.shut_down()


def open_viewer(parent: QWidget | None, path: Path) -> Viewer:
    viewer = Viewer(parent, path)
    viewer.show()
    return viewer
