"""From the bytes of an ONNX file to a graph."""

from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx.external_data_helper import load_external_data_for_model

from tinsmith.errors import ModelError, UnsupportedError
from tinsmith.formats.common import (
    DAMAGED,
    MALFORMED,
    UNSUPPORTED_OPERATOR,
    ModelFile,
    add_opaque,
    check_layer_count,
)
from tinsmith.formats.onnx.converters import CONVERTERS
from tinsmith.formats.onnx.layer import Layer, Scope
from tinsmith.graph import UNKNOWN_SHAPE, Graph, Tensor
from tinsmith.graph.draft import check_size
from tinsmith.graph.order import running_order
from tinsmith.numerics import Array, Shape
from tinsmith.ops import Opaque
from tinsmith.ops.base import require

OLDEST_OPSET = 7
_STANDARD_DOMAINS = ("", "ai.onnx")
_BAD_FIELD = (ValueError, TypeError, IndexError, KeyError, OverflowError, AttributeError)


def read(content: bytes, file: ModelFile) -> Graph:
    model = _parse(content, file.path.parent)
    source = model.graph
    check_layer_count(len(source.node))
    scope = Scope(_opset(model))
    scope.constants = {tensor.name: _array(tensor) for tensor in source.initializer}
    draft = scope.draft
    written = [name for node in source.node for name in node.output]
    draft.tensor_names.taken.update(scope.constants, written)
    # Older exporters list the weights among the inputs too.
    draft.inputs = [
        draft.put(_input(v, file)) for v in source.input if v.name not in scope.constants
    ]
    draft.outputs = [value.name for value in source.output]

    needed = {*draft.outputs, *(name for node in source.node for name in node.input)}
    for node in running_order(source.node, lambda node: node.input, lambda node: node.output):
        _add_layer(Layer(scope, node), needed)
    for name in draft.outputs:
        if name in scope.constants:
            scope.tensor(name)
    return draft.finish()


def _parse(content: bytes, folder: Path) -> onnx.ModelProto:
    try:
        model = onnx.ModelProto.FromString(content)
    except DecodeError:
        raise ModelError(DAMAGED) from None
    graph = model.graph
    names = [value.name for value in (*graph.input, *graph.output)]
    names += [tensor.name for tensor in graph.initializer]
    names += [name for n in graph.node for name in (n.name, n.op_type, *n.input, *n.output)]
    # Protobuf hands back bytes for a string that is not UTF-8.
    if not graph.output or not all(isinstance(name, str) for name in names):
        raise ModelError(DAMAGED)
    try:
        load_external_data_for_model(model, str(folder))
    except (onnx.checker.ValidationError, OSError, *_BAD_FIELD) as error:
        raise ModelError(
            f"its weights are in another file, which must lie in the model's folder ({error})"
        ) from None
    return model


def _opset(model: onnx.ModelProto) -> int:
    versions = [each.version for each in model.opset_import if each.domain in _STANDARD_DOMAINS]
    opset = max(versions, default=onnx.defs.onnx_opset_version())
    if opset < OLDEST_OPSET:
        raise ModelError(f"it uses opset {opset}. Export it with opset {OLDEST_OPSET} or later")
    return int(opset)


def _array(tensor: onnx.TensorProto) -> Array:
    check_size(tensor.name, tensor.dims)
    try:
        values = onnx.numpy_helper.to_array(tensor)
        return values if values.dtype.kind in "biuf" else values.astype(np.float32)
    except _BAD_FIELD:
        raise ModelError(f"the values of '{tensor.name}' are missing or not numbers") from None


def _shape(value_type: onnx.TypeProto) -> Shape:
    if not value_type.tensor_type.HasField("shape"):
        return UNKNOWN_SHAPE
    return tuple(
        dim.dim_value if dim.dim_value > 0 else -1 for dim in value_type.tensor_type.shape.dim
    )


def _input(value: onnx.ValueInfoProto, file: ModelFile) -> Tensor:
    element = value.type.tensor_type.elem_type
    if element != onnx.TensorProto.FLOAT:
        types = {number: name.lower() for name, number in onnx.TensorProto.DataType.items()}
        raise ModelError(
            f"its input '{value.name}' is {types.get(element, 'of an unknown type')}. "
            "Export the model with float32 inputs"
        )
    shape = _shape(value.type)
    return Tensor(
        value.name, file.input_shape(value.name, None if shape is UNKNOWN_SHAPE else shape)
    )


def _add_layer(layer: Layer, needed: set[str]) -> None:
    scope, node = layer.scope, layer.node
    inputs = [name for name in node.input if name]
    for name in inputs:
        if name not in scope:
            raise ModelError(f"the layer '{layer.name}' reads '{name}', which nothing provides")
    if clash := next((name for name in node.output if name in scope), None):
        raise ModelError(f"the layer '{layer.name}' overwrites '{clash}'")
    known = all(min(scope.shape(name), default=0) >= 0 for name in inputs)
    reason = ""
    try:
        require(
            node.domain in _STANDARD_DOMAINS and node.op_type in CONVERTERS, UNSUPPORTED_OPERATOR
        )
        require(
            not needed & set(filter(None, node.output[1:])), "only its first output is supported"
        )
        if known:
            with np.errstate(all="ignore"):
                CONVERTERS[node.op_type](layer)
            return
    except UnsupportedError as error:
        reason = str(error)
    except _BAD_FIELD:
        reason = MALFORMED
    shapes = _inferred_shapes(layer) if known else {}
    outputs = [Tensor(name, shapes.get(name, UNKNOWN_SHAPE)) for name in node.output if name]
    opaque = Opaque(node.op_type, reason)
    add_opaque(scope.draft, layer.name, opaque, [scope.tensor(name) for name in inputs], outputs)


def _inferred_shapes(layer: Layer) -> dict[str, Shape]:
    """What ONNX itself knows of an unsupported layer's outputs, so that later ones get checked."""
    scope, types, small = layer.scope, {}, {}
    try:
        for name in filter(None, layer.inputs):
            values = scope.constants.get(name)
            dtype = np.dtype(np.float32) if values is None else values.dtype
            element = onnx.helper.np_dtype_to_tensor_dtype(dtype)
            types[name] = onnx.helper.make_tensor_type_proto(element, scope.shape(name))
            if values is not None and values.size <= 64:
                small[name] = onnx.numpy_helper.from_array(values)
        schema = onnx.defs.get_schema(layer.node.op_type, scope.opset, layer.node.domain)
        inferred = onnx.shape_inference.infer_node_outputs(schema, layer.node, types, small)
    except Exception:  # it raises several unrelated types, and a shape is only a courtesy
        return {}
    return {name: _shape(value_type) for name, value_type in inferred.items()}
