"""The Model pane."""

from tinsmith_app.gui.model.pane import ModelPane

__all__ = ["ModelPane"]
