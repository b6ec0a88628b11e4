"""Scalar values as the text form spells them."""

import re
import sys
from contextlib import suppress
from string import ascii_lowercase
from typing import Any

import numpy as np
from google.protobuf import text_encoding, text_format
from google.protobuf.descriptor import FieldDescriptor

from tinsmith.formats.proto.text import STRING

Scalar = int | float | bool | str | bytes

TYPE_NAMES: dict[int, str] = {
    getattr(FieldDescriptor, name): name.removeprefix("TYPE_").lower()
    for name in dir(FieldDescriptor)
    if name.startswith("TYPE_")
}
_LARGEST = {"float16": 65504.0, "float": 3.4028235e38, "double": sys.float_info.max}


def shortest(value: float) -> float:
    """The short decimal that a 32-bit float stands for: 0.01, not 0.009999999776."""
    return float(str(np.float32(value)))


def unquoted(literal: str) -> bytes:
    if literal[:1] not in ("'", '"'):
        raise ValueError("text in quotation marks")
    try:
        parts = re.findall(STRING, literal)
        return b"".join(text_encoding.CUnescape(part[1:-1]) for part in parts)
    except ValueError:
        raise ValueError("UTF-8 text, with each \\ written \\\\") from None


def parse_literal(kind: str, literal: str, enum: Any = None) -> Scalar:
    """Raises `ValueError` with what was expected, such as "true or false"."""
    if kind == "bytes":
        return unquoted(literal)
    if kind == "string":
        return unquoted(literal).decode(errors="replace")
    if kind == "bool":
        if literal.lower() not in ("true", "t", "1", "false", "f", "0"):
            raise ValueError("true or false")
        return literal.lower() in ("true", "t", "1")
    if kind == "enum":
        for value in enum.values:
            if literal in (value.name, str(value.number)):
                return int(value.number)
        raise ValueError("one of " + ", ".join(value.name for value in enum.values))
    return _real(kind, literal) if kind in _LARGEST else _whole(kind, literal)


def _real(kind: str, literal: str) -> float:
    try:
        value = float(text_format.ParseFloat(literal))
    except ValueError:
        raise ValueError("a number, such as 0.5 or 1e-3") from None
    if abs(value) > _LARGEST[kind] and "inf" not in literal.lower():
        raise ValueError(f"a number that fits a {kind}")
    return value


def _whole(kind: str, literal: str) -> int:
    bits = int(kind.lstrip(ascii_lowercase))
    low = 0 if kind.startswith(("uint", "fixed")) else -(1 << bits - 1)
    high = low + (1 << bits) - 1
    with suppress(ValueError):
        if low <= (value := int(text_format.ParseInteger(literal, low < 0, True))) <= high:
            return value
    raise ValueError(f"a whole number from {low:,} to {high:,}")
