"""Caffe's messages, built from the table in caffe.toml."""

import tomllib
from collections.abc import Container
from functools import cache
from importlib.resources import files
from typing import Any

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
)
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

_PACKED_IN = ("BlobShape", "BlobProto")


def caffe_message(name: str) -> Any:
    """The class of a message, such as "NetParameter"."""
    return GetMessageClass(_pool().FindMessageTypeByName(f"caffe.{name}"))


@cache
def _pool() -> Any:
    table = tomllib.loads(files(__package__).joinpath("caffe.toml").read_text("utf-8"))
    file = FileDescriptorProto(name="caffe.proto", package="caffe")
    for name, values in table["enums"].items():
        # Each has a scope of its own, because their values share names.
        enum = file.message_type.add(name=f"{name}Scope").enum_type.add(name=name)
        for number, value in enumerate(values.split()):
            if value != "-":
                enum.value.add(name=value, number=number)
    for name, fields in table["messages"].items():
        message = file.message_type.add(name=name)
        for field in fields.split():
            _add_field(message, field, table["enums"], table["messages"])
    pool = DescriptorPool()
    pool.Add(file)
    return pool


def _add_field(
    message: DescriptorProto, text: str, enums: Container[str], messages: Container[str]
) -> None:
    declared, _, default = text.partition("=")
    name, number, kind = declared.removesuffix("[]").split(":")
    field = message.field.add(name=name, number=int(number), default_value=default or None)
    field.label = field.LABEL_REPEATED if declared.endswith("[]") else field.LABEL_OPTIONAL
    if kind in enums:
        field.type, field.type_name = field.TYPE_ENUM, f".caffe.{kind}Scope.{kind}"
    elif kind.islower():
        field.type = FieldDescriptorProto.Type.Value(f"TYPE_{kind.upper()}")
        if declared.endswith("[]") and message.name in _PACKED_IN:
            field.options.packed = True
    else:
        field.type = field.TYPE_MESSAGE
        field.type_name = f".caffe.{kind}" if kind in messages else f".caffe.{kind}Parameter"
