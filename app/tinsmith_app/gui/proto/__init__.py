"""The protobuf tree: a file's raw fields, to browse, search and edit."""

from tinsmith_app.gui.proto.view import ProtoView
from tinsmith_app.gui.proto.viewer import open_viewer

__all__ = ["ProtoView", "open_viewer"]
