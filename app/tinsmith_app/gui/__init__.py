"""The window."""

from tinsmith_app.gui.application import run_application

__all__ = ["run_application"]
