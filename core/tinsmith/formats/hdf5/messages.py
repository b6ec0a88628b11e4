"""What passes between Tinsmith and the process that reads HDF5."""

from typing import IO

import msgspec

_LENGTH_BYTES = 8


class Request(msgspec.Struct):
    """Patterns for the paths of the arrays, and the names of the attributes, that are wanted."""

    arrays: str
    attributes: str


class Outline(msgspec.Struct):
    """The values of the arrays follow it, in order."""

    paths: list[str] = []
    attributes: dict[str, dict[str, list[str]]] = {}
    arrays: list[str] = []
    problem: str = ""


class Layout(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]


def send(stream: IO[bytes], *parts: msgspec.Struct | bytes | memoryview) -> None:
    for part in parts:
        content = msgspec.msgpack.encode(part) if isinstance(part, msgspec.Struct) else part
        stream.write(len(content).to_bytes(_LENGTH_BYTES, "little"))
        stream.write(content)
    stream.flush()


def receive(stream: IO[bytes]) -> bytes:
    def exactly(size: int) -> bytes:
        if len(content := stream.read(size)) < size:
            raise EOFError
        return content

    return exactly(int.from_bytes(exactly(_LENGTH_BYTES), "little"))
