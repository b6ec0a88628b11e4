"""From a graph to C: choose kernels, plan memory, write sources."""

from tinsmith.codegen.export import generate_sources, write_export
from tinsmith.codegen.program import KernelSet, Program, compile_graph

__all__ = ["KernelSet", "Program", "compile_graph", "generate_sources", "write_export"]
