"""The Memory pane."""

from tinsmith_app.gui.memory.pane import MemoryPane

__all__ = ["MemoryPane"]
