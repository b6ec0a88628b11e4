"""One TFLite operator, as a converter sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tflite

from tinsmith.graph import Draft, Tensor
from tinsmith.numerics import FLOAT32, Affine, Array, NumberFormat, Shape
from tinsmith.ops import Op
from tinsmith.ops.base import require


@dataclass(frozen=True, eq=False)
class Stored:
    """A tensor as the file declares it."""

    name: str
    shape: Shape
    type: str
    data: Array | None
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    channel_axis: int

    @property
    def format(self) -> NumberFormat:
        if self.type not in ("int8", "uint8", "int16", "int32") or not self.scales:
            return FLOAT32
        scales = self.scales if self.data is not None else self.scales[:1]
        return Affine(scales, self.zero_points[0], self.type)

    def check_activation(self) -> None:
        require(self.type in ("float32", "int8"), f"{self.type} tensors are not supported")
        if self.type == "int8":
            require(len(self.scales) == 1, f"the int8 tensor '{self.name}' needs one scale")
            require(-128 <= self.zero_points[0] <= 127, f"'{self.name}' has a bad zero point")

    def tensor(self) -> Tensor:
        format = self.format
        data = None if self.data is None else self.data.astype(format.dtype, copy=False)
        return Tensor(self.name, self.shape, format, data)


@dataclass(frozen=True)
class Layer:
    draft: Draft
    name: str
    kind: str
    inputs: list[Stored | None]
    outputs: list[Stored]
    option_table: Any

    def options(self, schema: str) -> Any:
        require(self.option_table is not None, "its options are missing")
        options = getattr(tflite, schema)()
        options.Init(self.option_table.Bytes, self.option_table.Pos)
        return options

    def has(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def stored(self, index: int) -> Stored:
        stored = self.inputs[index] if self.has(index) else None
        require(stored, "one of its inputs is missing")
        assert stored
        return stored

    def constant(self, index: int, role: str) -> Array:
        data = self.stored(index).data
        require(data is not None, f"its {role} must be constant")
        assert data is not None
        return data

    def operand(self, index: int = 0) -> str:
        """An input that is read as activations are."""
        stored = self.stored(index)
        stored.check_activation()
        if stored.name not in self.draft.tensors:
            self.draft.put(stored.tensor())
        return stored.name

    def shape(self, index: int = 0) -> Shape:
        return self.draft[self.operand(index)].shape

    def step(self, op: Op, source: str, role: str) -> str:
        """A movement on the way to this operator's own work."""
        name = f"{self.name}/{role}"
        output = self.draft.tensor_names.fresh(name)
        return self.draft.layer(name, op, [source], output, self.draft[source].format)

    def emit(self, op: Op, inputs: Sequence[str] | None = None) -> None:
        (output,) = self.outputs
        output.check_activation()
        self.draft.layer(self.name, op, inputs or [self.operand()], output.name, output.format)
