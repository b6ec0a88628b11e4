"""Scalar values: from their bytes to what people read, and from what they type to bytes."""

import re
from typing import Any

import numpy as np
from google.protobuf import text_encoding

from tinsmith.formats.proto.literals import parse_literal, unquoted
from tinsmith.formats.proto.wire import FIXED32, FIXED64, GROUP, SIZED, VARINT, read_varint, varint

DTYPES = {
    "float": "<f4",
    "double": "<f8",
    "fixed32": "<u4",
    "fixed64": "<u8",
    "sfixed32": "<i4",
    "sfixed64": "<i8",
    # These lie only inside bytes, as in an ONNX tensor.
    "float16": "<f2",
    "fixed8": "u1",
    "sfixed8": "i1",
    "fixed16": "<u2",
    "sfixed16": "<i2",
}


def wire_type(kind: str) -> int:
    if kind in DTYPES:
        return FIXED64 if DTYPES[kind].endswith("8") else FIXED32
    return {"string": SIZED, "bytes": SIZED, "message": SIZED, "group": GROUP}.get(kind, VARINT)


def shown(kind: str, stored: bytes, enum: Any = None) -> str:
    if kind == "string":
        return stored.decode()
    if kind == "bytes":
        return str(text_encoding.CEscape(stored, as_utf8=False))
    if kind in DTYPES:
        return str(np.frombuffer(stored, DTYPES[kind])[0])
    value = read_varint(stored, 0, len(stored))[0]
    if kind == "bool":
        return "true" if value else "false"
    if kind.startswith("sint"):
        return str(value >> 1 ^ -(value & 1))
    if not kind.startswith("uint"):
        bits = 64 if kind == "int64" else 32
        value = (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)
    named = enum.values_by_number.get(value) if enum else None
    return str(named.name if named else value)


def stored(kind: str, typed: str, enum: Any = None) -> bytes:
    """Raises `ValueError` with what was expected."""
    if kind == "string":
        return typed.encode(errors="replace")
    if kind == "bytes":
        if not re.fullmatch(r"(?:[^\\]|\\.)*+", typed, re.DOTALL):
            raise ValueError("bytes, with each \\ written \\\\")
        return unquoted('"' + re.sub(r'\\.|["\n]', _escaped, typed) + '"')
    value: Any = parse_literal(kind, typed.strip().replace("−", "-"), enum)
    if kind in DTYPES:
        return np.array(value, DTYPES[kind]).tobytes()
    return varint(value << 1 ^ value >> 63 if kind.startswith("sint") else int(value))


def _escaped(match: re.Match[str]) -> str:
    return {'"': '\\"', "\n": "\\n"}.get(match[0], match[0])


def is_utf8(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True
