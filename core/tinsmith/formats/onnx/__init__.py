"""ONNX files."""

from tinsmith.formats.onnx.reader import read

__all__ = ["read"]
