"""The Train pane."""

from tinsmith_app.gui.train.pane import TrainPane

__all__ = ["TrainPane"]
