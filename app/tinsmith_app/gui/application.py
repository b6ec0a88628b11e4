"""Starting the application."""

import gc
import signal
import sys
from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QApplication

from tinsmith import __version__
from tinsmith_app.gui import theme
from tinsmith_app.gui.window import MainWindow


def run_application(path: Path | None, weights: Path | None = None) -> int:
    application = QApplication(sys.argv[:1])
    application.setApplicationName("Tinsmith")
    application.setApplicationVersion(__version__)
    application.setWindowIcon(theme.logo())
    window = MainWindow(QSettings("Tinsmith", "Tinsmith"))
    window.show()
    gc.freeze()  # or each full collection would walk every module, and stall the window
    if path:
        window.files.open(path, weights)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Qt's loop would never let Python see Ctrl+C
    return application.exec()
