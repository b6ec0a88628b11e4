"""A graph with every kernel chosen and every address settled."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from tinsmith.codegen import dsp, fixed, layers, portable
from tinsmith.codegen.steps import Kernel, Site, Step
from tinsmith.graph import Graph
from tinsmith.memory import Plan, plan_memory, verify_plan

KernelSet: TypeAlias = Literal["portable", "dsp"]
Goal: TypeAlias = Literal["speed", "ram"]

STACK_BYTES = 320
"""The most that the generated code was measured to use on a Cortex-M4, with some margin."""
_BYTES_PER_CALL = 110  # its layer structure, and the instructions that make the call


@dataclass(frozen=True, eq=False)
class Program:
    graph: Graph
    steps: tuple[Step, ...]
    plan: Plan

    @property
    def kernels(self) -> list[Kernel]:
        return list(dict.fromkeys(kernel for step in self.steps for kernel in step.kernels))

    @property
    def weight_bytes(self) -> int:
        return sum(table.values.nbytes for step in self.steps for table in step.tables)

    @property
    def code_bytes(self) -> int:
        """An estimate."""
        calls = sum(len(step.calls) for step in self.steps)
        return sum(kernel.code_bytes for kernel in self.kernels) + calls * _BYTES_PER_CALL

    @property
    def flash_bytes(self) -> int:
        return self.weight_bytes + self.code_bytes

    @property
    def ram_bytes(self) -> int:
        return self.plan.size + STACK_BYTES

    @property
    def cycles(self) -> int:
        return sum(step.cycles for step in self.steps)


def compile_graph(graph: Graph, kernels: KernelSet, optimize: Goal = "speed") -> Program:
    """`graph` must be optimized and free of blockers."""
    steps = []
    for node in graph.nodes:
        site = Site(graph, node)
        tuned = dsp.lower(site) if kernels == "dsp" else None
        lowering = (portable.LOWERINGS | layers.LOWERINGS)[type(node.op)]
        steps.append(tuned or fixed.lower(site) or lowering(site, node.op))
    demands = [step.demand for step in steps]
    plan = plan_memory(graph, demands)
    if faults := verify_plan(graph, demands, plan):
        raise AssertionError(f"the memory plan is unsound: {faults}")
    return Program(graph, tuple(steps), plan)
