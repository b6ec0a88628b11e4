"""What these lowerings share."""

import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from tinsmith.codegen.steps import Call, Fields, Kernel, Operand, Site, Table
from tinsmith.numerics import Affine, Array, Shape, tables
from tinsmith.numerics.integer import Rescale
from tinsmith.ops import Activation


def kernel(name: str, layer_type: str, file: str, code_bytes: int) -> Kernel:
    return Kernel(
        f"ts_{name}", f"ts_{layer_type}_layer", (f"ts_{file}.c",), code_bytes, "ts_layers.h"
    )


_COPY = kernel("copy", "copy", "copy", 300)
_LOOKUP = kernel("lookup", "lookup", "convert", 40)


def operand(site: Site, index: int, role: str = "constant") -> Operand:
    tensor = site.graph[site.node.inputs[index]]
    return tensor.name if tensor.data is None else Table(role, tensor.data)


def strides(shape: Shape, rank: int | None = None) -> list[int]:
    """0 along the axes that are broadcast, new leading ones included."""
    own = [math.prod(shape[axis + 1 :]) if size > 1 else 0 for axis, size in enumerate(shape)]
    return [0] * ((rank or len(shape)) - len(shape)) + own


def pairs(sizes: Shape, a: Sequence[int], b: Sequence[int]) -> tuple[Fields, int]:
    """A walk over two tensors in as few and long rows as can be, and about what the rows cost."""
    axes: list[tuple[int, int, int]] = []
    for size, a_stride, b_stride in zip(sizes, a, b, strict=True):
        if size > 1 and axes and axes[-1][1:] == (size * a_stride, size * b_stride):
            axes[-1] = (axes[-1][0] * size, a_stride, b_stride)
        elif size > 1:
            axes.append((size, a_stride, b_stride))
    *outer, (length, a_step, b_step) = axes or [(1, 0, 0)]
    outer_sizes, a_strides, b_strides = zip(*(outer or [(1, 0, 0)]), strict=True)
    rows = math.prod(outer_sizes)
    fields: Fields = {"rows": rows, "length": length, "a_step": a_step, "b_step": b_step}
    fields |= {"rank": len(outer), "sizes": outer_sizes}
    return fields | {"a_strides": a_strides, "b_strides": b_strides}, rows * (25 + 25 * len(outer))


def copy(
    site: Site,
    sizes: Shape,
    source: tuple[Operand, Sequence[int], int],
    target: tuple[Operand, Sequence[int], int],
) -> tuple[Call, int]:
    """Each end is an operand, its strides and its first element. Also gives the cycles."""
    walk, cycles = pairs(sizes, source[1], target[1])
    fields: Fields = {
        "pairs": walk,
        "first": {"a": source[2], "b": target[2]},
        "element_bytes": site.graph[site.node.output].format.dtype.itemsize,
    }
    return Call(_COPY, fields, (source[0], target[0])), cycles + 8 * math.prod(sizes)


def lookup(table: Array, format: Affine, count: int, source: Operand, target: Operand) -> Call:
    """`table` holds the result for each value of `format`, from the lowest up."""
    by_byte = tables.look_up(table, np.arange(256, dtype=np.uint8).view(format.dtype))
    fields: Fields = {"count": count, "table": Table("table", by_byte.view(np.uint8))}
    return Call(_LOOKUP, fields, (source, target))


def rescale_fields(rescale: Rescale) -> Fields:
    return {"multiplier": int(rescale.multiplier), "shift": int(rescale.shift)}


def output_fields(site: Site, activation: Activation) -> Fields:
    if formats := site.graph.int8_formats(site.node):
        return {"output": asdict(activation.stage(formats.output))}
    return {"range": {"low": float(activation.low), "high": float(activation.high)}}
