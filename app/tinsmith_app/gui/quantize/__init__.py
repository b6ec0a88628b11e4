"""The Quantize pane."""

from tinsmith_app.gui.quantize.pane import QuantizePane

__all__ = ["QuantizePane"]
