"""The icon as a bitmap, which PyInstaller turns into what Windows and macOS want."""

from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader


def draw_icon(drawing: Path, target: Path) -> Path:
    reader = QImageReader(str(drawing))
    reader.setScaledSize(QSize(512, 512))
    if not reader.read().save(str(target)):
        raise SystemExit(f"Cannot draw {drawing}: {reader.errorString()}")
    return target
