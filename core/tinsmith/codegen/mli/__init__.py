"""A fixed-point graph as calls to embARC MLI, and as the sources of an embARC OSP application."""

from tinsmith.codegen.mli.calls import Schedule, Store
from tinsmith.codegen.mli.layers import schedule
from tinsmith.codegen.mli.obstacles import find_obstacles
from tinsmith.codegen.mli.sources import HEAP_BYTES, STACK_BYTES, Layout, application_sources

__all__ = [
    "HEAP_BYTES",
    "STACK_BYTES",
    "Layout",
    "Schedule",
    "Store",
    "application_sources",
    "find_obstacles",
    "schedule",
]
