"""TFLite (LiteRT) files."""

from tinsmith.formats.tflite.reader import OPERATORS, read

__all__ = ["OPERATORS", "read"]
