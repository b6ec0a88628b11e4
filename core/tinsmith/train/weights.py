"""Trained weights, which lie over a model's own, and the record of the runs that made them."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from tinsmith.graph import Graph
from tinsmith.numerics import Array
from tinsmith.train.archive import packed, unpacked
from tinsmith.train.events import Run
from tinsmith.train.task import Arrays

WEIGHTS_SUFFIX = ".weights.npz"
_RUNS_KEPT = 8


def weights_name(stem: str, content: bytes) -> str:
    return f"{stem[:100]}-{hashlib.sha256(content).hexdigest()[:12]}{WEIGHTS_SUFFIX}"


def with_values(graph: Graph, values: Mapping[str, Array]) -> Graph:
    changed = {
        name: replace(graph[name], data=array, provenance="file") for name, array in values.items()
    }
    return replace(graph, tensors={**graph.tensors, **changed})


def fitting(graph: Graph, values: Mapping[str, Array]) -> Arrays:
    """Those of `values` for which the graph has a constant of that name and shape."""
    return {
        name: array
        for name, array in values.items()
        if (tensor := graph.tensors.get(name))
        and tensor.data is not None
        and (tensor.shape, tensor.format.dtype) == (array.shape, array.dtype)
    }


def packed_weights(values: Arrays, runs: Sequence[Run]) -> bytes:
    return packed("weights", {"runs": runs[-_RUNS_KEPT:]}, weights=values)


def read_weights(path: Path) -> tuple[Arrays, list[Run]]:
    header, (values,) = unpacked(path, "weights", "weights")
    try:
        return values, msgspec.convert(header.get("runs", []), list[Run])
    except msgspec.ValidationError:  # curves are a convenience, and never bar the weights
        return values, []
