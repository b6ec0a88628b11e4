"""Protobuf files, binary and text, field by field."""

from tinsmith.formats.proto.fields import Field
from tinsmith.formats.proto.schemas import SUFFIXES, Schema, read_schema
from tinsmith.formats.proto.tree import Edit, Tree, read_tree

__all__ = ["SUFFIXES", "Edit", "Field", "Schema", "Tree", "read_schema", "read_tree"]
