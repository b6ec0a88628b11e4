"""One ONNX node, as a converter sees it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from tinsmith.graph import Draft, Tensor
from tinsmith.graph.draft import check_size
from tinsmith.numerics import Array, Shape
from tinsmith.ops import Op
from tinsmith.ops.base import require


class Scope:
    """The draft, and the file's constants of any type, which join it once a layer uses them."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.draft = Draft()
        self.constants: dict[str, Array] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.constants or name in self.draft.tensors

    def shape(self, name: str) -> Shape:
        return self.constants[name].shape if name in self.constants else self.draft[name].shape

    def tensor(self, name: str) -> str:
        if name not in self.draft.tensors:
            values = self.constants[name]
            self.draft.put(Tensor(name, values.shape, data=values.astype(np.float32, copy=False)))
        return name


class Layer:
    def __init__(self, scope: Scope, node: onnx.NodeProto) -> None:
        self.scope, self.node, self.opset = scope, node, scope.opset
        self.name: str = node.name or next(filter(None, node.output), node.op_type)
        self.inputs: list[str] = list(node.input)
        self._attributes = {attribute.name: attribute for attribute in node.attribute}

    def get(self, attribute: str, default: Any = None) -> Any:
        if attribute not in self._attributes:
            return default
        value = onnx.helper.get_attribute_value(self._attributes[attribute])
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def has(self, index: int) -> bool:
        return index < len(self.inputs) and bool(self.inputs[index])

    def shape(self, index: int = 0) -> Shape:
        return self.scope.shape(self.inputs[index])

    def axis(self, value: int, rank: int | None = None) -> int:
        rank = len(self.shape()) if rank is None else rank
        require(-rank <= value < rank, f"its axis {value} is out of range")
        return value % rank

    def constant(self, index: int, role: str) -> Array:
        require(self.inputs[index] in self.scope.constants, f"its {role} must be constant")
        return self.scope.constants[self.inputs[index]]

    def setting(self, attribute: str, index: int, default: Any = None) -> Any:
        """What early opsets give as an attribute and later ones as an input."""
        if self.has(index):
            return self.constant(index, attribute).tolist()
        return self.get(attribute, default)

    def derived(self, role: str, values: Array) -> str:
        """A float constant that is not in the file in this form."""
        name = self.scope.draft.tensor_names.fresh(f"{self.name}/{role}")
        self.scope.constants[name] = np.asarray(values, np.float32, order="C")
        return name

    def step(self, op: Op, inputs: Sequence[str], role: str) -> str:
        """A helper layer on the way to this node's output."""
        name = f"{self.name}/{role}"
        return self._add(name, op, inputs, self.scope.draft.tensor_names.fresh(name))

    def emit(self, op: Op, inputs: Sequence[str] | None = None) -> None:
        """The layer that writes this node's output; by default from its first input."""
        self._add(self.name, op, inputs or self.inputs[:1], self.node.output[0])

    def _add(self, name: str, op: Op, inputs: Sequence[str], output: str) -> str:
        scope = self.scope
        if all(each in scope.constants for each in inputs):
            check_size(output, op.output_shape([scope.shape(each) for each in inputs]))
            scope.constants[output] = op.forward([scope.constants[x][None] for x in inputs])[0]
            return output
        return scope.draft.layer(name, op, [scope.tensor(each) for each in inputs], output)
