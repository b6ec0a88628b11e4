"""QLinear operators, spelt out as dequantize, the float operator, and quantize."""

from collections.abc import Iterable, Iterator

import onnx
from onnx.helper import make_attribute, make_node

from tinsmith.graph.draft import Names

RUNTIME_DOMAIN = "com.microsoft"

# By operator: its float form; where each operand starts, with its scale and zero point after it;
# where the output's scale is; and where the bias is.
_FORMS: dict[str, tuple[str, tuple[int, ...], int, int | None]] = {
    "QLinearConv": ("Conv", (0, 3), 6, 8),
    "QLinearMatMul": ("MatMul", (0, 3), 6, None),
    "QGemm": ("Gemm", (0, 3), 7, 6),
    **{f"QLinear{kind}": (kind, (0, 3), 6, None) for kind in ("Add", "Mul")},
    **{
        f"QLinear{kind}": (kind, (0,), 3, None)
        for kind in ("AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid", "Softmax")
    },
    "QLinearConcat": ("Concat", (), 0, None),
}
OPERATORS = tuple(_FORMS)


def expanded(nodes: Iterable[onnx.NodeProto], names: Names) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        settings = {each.name: each.i for each in node.attribute} if node.op_type in _FORMS else {}
        known = node.op_type in _FORMS and node.domain in ("", "ai.onnx", RUNTIME_DOMAIN)
        if known and len(node.output) == 1 and not settings.get("channels_last"):
            yield from _expand(node, names, transposed=bool(settings.get("transB")))
        else:
            yield node


def _expand(node: onnx.NodeProto, names: Names, transposed: bool) -> Iterator[onnx.NodeProto]:
    kind, starts, output_scale, bias = _FORMS[node.op_type]
    given, stem = [*node.input, *[""] * 9], node.name or node.output[0]

    def helper(op: str, inputs: list[str], role: str, axis: int | None = None) -> onnx.NodeProto:
        return make_node(op, inputs, [names.fresh(f"{stem}/{role}")], f"{stem}/{role}", axis=axis)

    channel_axis = 0 if kind == "Conv" or transposed else -1
    operands = [
        helper("DequantizeLinear", given[start : start + 3], f"operand{index}", channel_axis)
        for index, start in enumerate(starts or range(2, len(node.input), 3))
    ]
    if bias is not None and given[bias]:
        yield (scales := helper("Mul", [given[1], given[4]], "bias_scales"))
        operands.append(helper("DequantizeLinear", [given[bias], scales.output[0]], "bias", 0))
    yield from operands
    quantizes = bool(given[output_scale])
    result = names.fresh(f"{stem}/float") if quantizes else node.output[0]
    core = make_node(kind, [each.output[0] for each in operands], [result], stem)
    core.attribute.extend(node.attribute)
    for alpha in [each.f for each in node.attribute if kind == "Gemm" and each.name == "alpha"]:
        core.attribute.append(make_attribute("beta", alpha))  # QGemm's alpha scales the bias too
    yield core
    if quantizes:
        inputs = [result, *given[output_scale : output_scale + 2]]
        yield make_node("QuantizeLinear", inputs, node.output, f"{stem}/quantize")
