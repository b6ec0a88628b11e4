"""Keras files, `.keras` and `.h5`, from Keras 2 and 3."""

from tinsmith.formats.keras.converters import OPERATORS
from tinsmith.formats.keras.reader import read
from tinsmith.formats.keras.writer import to_keras

__all__ = ["OPERATORS", "read", "to_keras"]
