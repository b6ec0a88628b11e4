"""ONNX files."""

from tinsmith.formats.onnx.reader import OPERATORS, read
from tinsmith.formats.onnx.spelling import spell_out
from tinsmith.formats.onnx.writer import to_onnx

__all__ = ["OPERATORS", "read", "spell_out", "to_onnx"]
