"""The Device pane."""

from tinsmith_app.gui.device.pane import DevicePane

__all__ = ["DevicePane"]
