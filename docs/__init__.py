"""The manual, which ships so that the window can show it."""
