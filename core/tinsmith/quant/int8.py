"""Affine int8: asymmetric activations, symmetric weights with a scale per output channel."""

from dataclasses import replace

import numpy as np

from tinsmith.errors import ProjectError
from tinsmith.graph import Draft, Graph, Node
from tinsmith.numerics import Affine, Whole
from tinsmith.numerics.formats import round_half_away
from tinsmith.ops import Weighted
from tinsmith.quant.calibrate import Ranges

_LARGEST_BIAS = 1 << 28  # leaves the 32-bit accumulator room for the products
_SMALLEST_STEP = 1e-12


def format_for_range(low: float, high: float) -> Affine:
    """The finest int8 format that covers the range and holds 0 exactly, as padding needs."""
    low, high = min(low, 0.0), max(high, 0.0)
    scale = max((high - low) / 255, _SMALLEST_STEP) if high > low else 1 / 255
    return Affine((scale,), int(round_half_away(np.array(-low / scale))) - 128)


def quantize_int8(graph: Graph, ranges: Ranges) -> Graph:
    """An all-int8 twin of an optimized float graph, with the same layers and activation names."""
    draft, formats = Draft(graph), {}

    def observed(name: str) -> Affine:
        origin = graph[name].origin
        if origin not in ranges:
            raise ProjectError(f"The project has no range for '{origin}'. Quantize it again.")
        return format_for_range(*ranges[origin])

    for name in graph.inputs:
        formats[name] = observed(name)
    for node in graph.nodes:
        if isinstance(graph[node.output].format, Whole):
            continue
        if node.op.keeps_format:
            formats[node.output] = formats[node.inputs[0]]
        elif node.op.int8_output:
            formats[node.output] = node.op.int8_output
        else:
            formats[node.output] = observed(node.output)
        if isinstance(node.op, Weighted):
            inputs = _weighted_inputs(draft, node, formats[node.inputs[0]])
        else:
            inputs = tuple(x if x in formats else _constant(draft, x) for x in node.inputs)
        draft.swap(node, replace(node, inputs=inputs))
    for name, format in formats.items():
        draft.put(replace(graph[name], format=format))
    return draft.finish()


def _constant(draft: Draft, name: str) -> str:
    values = draft[name].values
    format = format_for_range(float(values.min()), float(values.max()))
    return draft.constant(f"{name}/int8", format.encode(values), format)


def _weighted_inputs(draft: Draft, node: Node, source: Affine) -> tuple[str, ...]:
    weights, bias = (draft[name].values for name in node.inputs[1:])
    scales = np.abs(weights.reshape(len(weights), -1)).max(1).astype(np.float64) / 127
    # A filter that is next to nothing beside its bias gets coarser steps, so that the bias fits.
    scales = np.maximum(scales, np.abs(bias) / source.scale / _LARGEST_BIAS).clip(_SMALLEST_STEP)
    weight_format = Affine(tuple(scales))
    bias_format = Affine(tuple(np.array(weight_format.scales) * source.scale), 0, "int32")
    return (
        node.inputs[0],
        draft.constant(f"{node.name}/weights/int8", weight_format.encode(weights), weight_format),
        draft.constant(f"{node.name}/bias/int32", bias_format.encode(bias), bias_format),
    )
