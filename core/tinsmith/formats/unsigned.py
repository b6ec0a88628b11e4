"""Models in uint8. The same real values, 128 lower, are int8; only the graph's edges convert."""

from dataclasses import replace

import numpy as np

from tinsmith.graph import Draft, Node, Tensor
from tinsmith.numerics import Affine
from tinsmith.ops import Convert


def signed(format: Affine) -> Affine:
    if format.storage != "uint8":
        return format
    return Affine(format.scales, format.zero_point - 128)


def use_signed_bytes(draft: Draft) -> None:
    for tensor in list(draft.tensors.values()):
        if not isinstance(tensor.format, Affine) or tensor.format.storage != "uint8":
            continue
        inner = replace(tensor, format=signed(tensor.format))
        if tensor.data is not None:
            draft.put(replace(inner, data=np.asarray(tensor.data ^ 0x80).view(np.int8)))
        elif tensor.name not in (*draft.inputs, *draft.outputs):
            draft.put(inner)
        elif not _is_converted_already(draft, tensor.name):
            _convert_at_edge(draft, inner)


def _is_converted_already(draft: Draft, name: str) -> bool:
    producer = draft.producer(name)
    return all(
        isinstance(node.op, Convert)
        and all(isinstance(draft[each].format, Affine) for each in (*node.inputs, node.output))
        for node in [*draft.readers(name), *([producer] if producer else [])]
    )


def _convert_at_edge(draft: Draft, tensor: Tensor) -> None:
    edge, producer = tensor.name, draft.producer(tensor.name)
    inner = draft.put(replace(tensor, name=draft.tensor_names.fresh(f"{edge}/int8")))
    draft.redirect(edge, inner)
    if producer:
        outputs = tuple(inner if name == edge else name for name in producer.outputs)
        draft.swap(producer, replace(producer, outputs=outputs))
    source, target, role = (inner, edge, "to_uint8") if producer else (edge, inner, "to_int8")
    draft.insert(Node(draft.layer_names.fresh(f"{edge}/{role}"), Convert(), (source,), (target,)))
