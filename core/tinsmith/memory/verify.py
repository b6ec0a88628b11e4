"""Checks a plan by replaying the run. It uses only addresses, never the planner's lifetimes."""

from collections import Counter
from collections.abc import Sequence

from tinsmith.graph import Graph
from tinsmith.memory.plan import ALIGNMENT, Demand, Plan


def verify_plan(graph: Graph, demands: Sequence[Demand], plan: Plan) -> list[str]:
    """Every way in which the plan would corrupt a run; empty when it is sound."""
    faults: list[str] = []
    reads_left = Counter([*(name for node in graph.nodes for name in node.inputs), *graph.outputs])
    held: dict[str, range] = {}

    def span(name: str) -> range:
        return range(plan.offsets[name], plan.offsets[name] + graph[name].nbytes)

    def write(what: str, where: range, may_replace: Sequence[str] = ()) -> None:
        if where.start < 0 or where.stop > plan.size or where.start % ALIGNMENT:
            faults.append(f"{what} is misaligned or outside the arena")
        for name, other in held.items():
            overlaps = where.start < other.stop and other.start < where.stop
            if overlaps and name not in may_replace:
                faults.append(f"{what} overwrites {name}")
        held[what] = where

    for name in graph.inputs:
        write(name, span(name))
    for step, (node, demand) in enumerate(zip(graph.nodes, demands, strict=True)):
        held = {name: where for name, where in held.items() if reads_left[name]}
        reads_left.subtract(node.inputs)
        if demand.scratch_bytes:
            start = plan.scratch_offsets[step]
            write(f"the scratch of {node.name}", range(start, start + demand.scratch_bytes))
        if not demand.is_view:
            where = span(node.output)
            spent = [name for name in node.inputs if name in held and not reads_left[name]]
            replaced = [name for name in spent if demand.in_place and held[name] == where]
            if node.inputs[0] in spent and _trails(demand, where, held[node.inputs[0]]):
                replaced.append(node.inputs[0])
            write(node.output, where, replaced)
        elif span(node.output) == span(node.inputs[0]):
            held[node.output] = span(node.output)
        else:
            faults.append(f"{node.output} is not where the tensor that it renames is")
    return faults


def _trails(demand: Demand, output: range, source: range) -> bool:
    """Whether the writing stays as far behind the reading as the kernel says that it must."""
    distance = source.start - output.start
    if demand.lead is None:
        return False
    return distance == demand.lead if demand.exact_lead else distance >= demand.lead
