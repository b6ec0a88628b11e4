"""The graphs inside `If`, `Loop` and `Scan` nodes, which may read any tensor around them."""

from collections.abc import Iterator

import onnx

from tinsmith.formats.onnx.layer import Layer
from tinsmith.ops.base import require


def _inner_graphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for inner in _inner_graphs(node):
            yield from all_graphs(inner)


def all_tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    for each in all_graphs(graph):
        yield from each.initializer
        yield from (a.t for node in each.node for a in node.attribute if a.HasField("t"))


def provided(graph: onnx.GraphProto) -> set[str]:
    given = {value.name for value in graph.input} | {tensor.name for tensor in graph.initializer}
    return given | {name for node in graph.node for name in node.output if name}


def used(graph: onnx.GraphProto) -> list[str]:
    return [*(name for node in graph.node for name in reads(node)), *(v.name for v in graph.output)]


def reads(node: onnx.NodeProto) -> list[str]:
    """Its inputs, and what its graphs take from outside."""
    names = [name for name in node.input if name]
    for graph in _inner_graphs(node):
        own = provided(graph)
        names += dict.fromkeys(name for name in used(graph) if name not in own)
    return names


def chosen_branch(layer: Layer) -> onnx.GraphProto:
    """PyTorch writes an `If` on a size, as for `x.squeeze(1)` when the batch is open."""
    condition = layer.constant(0, "condition").item()
    branch: onnx.GraphProto = layer.get("then_branch" if condition else "else_branch")
    taken = layer.scope.draft.tensor_names.taken
    require(taken.isdisjoint(provided(branch)), "its branch reuses the name of another tensor")
    return branch
