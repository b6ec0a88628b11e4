"""The allocator, and the checker that must catch it out."""

import random
from dataclasses import replace
from itertools import combinations

import pytest

from support import onnx_models
from support.targets import load
from tinsmith.codegen import compile_graph
from tinsmith.memory import verify_plan
from tinsmith.memory.allocate import Block, allocate, live_bytes


def _top(blocks, offsets):
    return max(offset + block.size for block, offset in zip(blocks, offsets, strict=True))


@pytest.mark.parametrize("seed", range(20))
def test_blocks_that_live_together_never_overlap(seed):
    chance = random.Random(seed)
    starts = [chance.randrange(20) for _ in range(30)]
    blocks = [
        Block(4 * chance.randint(1, 99), start, start + chance.randint(1, 5)) for start in starts
    ]
    offsets = allocate(blocks)
    for (a, at), (b, bt) in combinations(zip(blocks, offsets, strict=True), 2):
        assert a.end <= b.start or b.end <= a.start or at + a.size <= bt or bt + b.size <= at
    assert max(live_bytes(blocks)) <= _top(blocks, offsets) <= 1.1 * max(live_bytes(blocks))
    assert allocate(blocks) == offsets


@pytest.mark.parametrize("seed", range(20))
def test_a_chain_reaches_the_lower_bound(seed):
    chance = random.Random(seed)
    blocks = [Block(4 * chance.randint(1, 999), step, step + 2) for step in range(25)]
    assert _top(blocks, allocate(blocks)) == max(live_bytes(blocks))


def _replay(graph, demands, plan):
    """Whether any byte is lost, by tracking who last wrote each one."""
    owners, alias = [None] * plan.size, {}

    def span(name):
        return slice(plan.offsets[name], plan.offsets[name] + graph[name].nbytes)

    def intact(names):
        return all(set(owners[span(n)]) == {alias.get(n, n)} for n in names if n in plan.offsets)

    for name in graph.inputs:
        owners[span(name)] = [name] * graph[name].nbytes
    for node, demand in zip(graph.nodes, demands, strict=True):
        if not intact(node.inputs):
            return False
        if demand.is_view:
            alias[node.output] = alias.get(node.inputs[0], node.inputs[0])
        else:
            owners[span(node.output)] = [node.output] * graph[node.output].nbytes
            trails = demand.lead is not None and (
                plan.offsets[node.inputs[0]] - plan.offsets[node.output] >= demand.lead
            )
            if not demand.in_place and not intact(node.inputs[trails:]):
                return False
    return intact(graph.outputs)


@pytest.mark.parametrize("seed", range(12))
def test_the_checker_passes_no_plan_that_loses_a_byte(seed, tmp_path):
    program = compile_graph(load(onnx_models.random_model(seed, tmp_path / "m.onnx")), "portable")
    graph, plan, demands = program.graph, program.plan, [step.demand for step in program.steps]
    assert _replay(graph, demands, plan) and not verify_plan(graph, demands, plan)
    chance, caught = random.Random(seed), 0
    for _ in range(40):
        name = chance.choice(list(plan.offsets))
        offset = 4 * chance.randint(0, (plan.size - graph[name].nbytes) // 4)
        moved = replace(plan, offsets={**plan.offsets, name: offset})
        if not _replay(graph, demands, moved):
            assert verify_plan(graph, demands, moved)
            caught += 1
    assert caught


def test_the_checker_sees_scratch_on_top_of_an_input_and_a_short_arena(digits):
    program = digits.program
    graph, plan, demands = program.graph, program.plan, [step.demand for step in program.steps]
    step = min(plan.scratch_offsets)
    clash = {**plan.scratch_offsets, step: plan.offsets[graph.nodes[step].inputs[0]]}
    assert "overwrites" in verify_plan(graph, demands, replace(plan, scratch_offsets=clash))[0]
    assert "outside" in verify_plan(graph, demands, replace(plan, size=plan.size - 4))[0]
