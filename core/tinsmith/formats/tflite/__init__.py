"""TFLite (LiteRT) files."""

from tinsmith.formats.tflite.reader import read

__all__ = ["read"]
