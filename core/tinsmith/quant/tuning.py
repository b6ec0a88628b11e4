"""Fine-tuning with the rounding in the loop, and the weights that come of it."""

from collections.abc import Mapping
from dataclasses import replace

from tinsmith.errors import ProjectError
from tinsmith.graph import Draft, Graph
from tinsmith.numerics import Array
from tinsmith.quant.groups import cells_of
from tinsmith.quant.settings import Cell


def weights_key(cell: Cell) -> str:
    return f"{cell.layer}/{cell.role}"


def with_tuned(graph: Graph, weights: Mapping[str, Array]) -> Graph:
    """The optimized float graph with constants replaced, by `weights_key`."""
    draft, unused = Draft(graph), dict(weights)
    for node in graph.nodes:
        inputs = list(node.inputs)
        for index, cell in enumerate(list(cells_of(graph, node))[: len(inputs)]):
            old, key = graph[inputs[index]], weights_key(cell)
            if key in unused and old.data is not None and old.shape == unused[key].shape:
                inputs[index] = draft.constant(key, unused.pop(key))
        draft.swap(node, replace(node, inputs=tuple(inputs)))
    if unused:
        raise ProjectError(
            f"The fine-tuned '{next(iter(unused))}' does not suit the model. Quantize it again."
        )
    return draft.finish()
