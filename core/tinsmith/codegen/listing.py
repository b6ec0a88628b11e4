"""A program's layers as C fragments, ready for the templates."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tinsmith.codegen import ctext
from tinsmith.codegen.program import Program
from tinsmith.codegen.steps import Field, Kernel, Operand, Scratch, Step, Table
from tinsmith.graph.draft import Names
from tinsmith.text import dimensions

_LINE = 100


@dataclass
class ListedCall:
    kernel: Kernel
    symbol: str
    initializer: str
    arguments: list[str]


@dataclass
class ListedLayer:
    title: str
    tables: dict[str, Table] = field(default_factory=dict)
    calls: list[ListedCall] = field(default_factory=list)


def list_layers(program: Program, prefix: str) -> list[ListedLayer]:
    symbols = Names()
    return [
        _list_layer(program, index, step, f"{prefix}_l{index}", symbols)
        for index, step in enumerate(program.steps)
    ]


def _list_layer(
    program: Program, index: int, step: Step, prefix: str, symbols: Names
) -> ListedLayer:
    graph, node, plan = program.graph, step.node, program.plan
    stem = f"{prefix}_{ctext.identifier(node.name)}"
    source, result = dimensions(graph[node.inputs[0]].shape), dimensions(graph[node.output].shape)
    layer = ListedLayer(f"{node.name}: {graph.kind(node)}, {source} to {result}")
    layer.tables = {symbols.fresh(f"{stem}_{table.role}"): table for table in step.tables}
    table_symbols = {table: symbol for symbol, table in layer.tables.items()}

    def argument(operand: Operand) -> str:
        if isinstance(operand, Table):
            return table_symbols[operand]
        if isinstance(operand, Scratch):
            return f"AT({operand.c_type}, {plan.scratch_offsets[index] + operand.offset})"
        return f"AT({ctext.C_TYPES[graph[operand].format.dtype.name]}, {plan.offsets[operand]})"

    for call in step.calls:
        initializer = _initializer(call.fields, table_symbols, indent="", one_line=False)
        arguments = [argument(operand) for operand in call.operands]
        layer.calls.append(ListedCall(call.kernel, symbols.fresh(stem), initializer, arguments))
    return layer


def _initializer(value: Field, tables: dict[Table, str], indent: str, one_line: bool = True) -> str:
    if isinstance(value, Table):
        return tables[value]
    if isinstance(value, Kernel):
        return value.function
    if isinstance(value, tuple):
        return f"{{{', '.join(map(str, value))}}}"
    if not isinstance(value, Mapping):
        return ctext.number(value)
    inner = indent + "    "
    members = [f".{name} = {_initializer(each, tables, inner)}" for name, each in value.items()]
    if one_line and len(joined := ", ".join(members)) < _LINE - len(inner) - 20:
        return f"{{{joined}}}"
    lines = [""]
    for member in members:
        fits = one_line and len(inner + lines[-1] + member) < _LINE - 10
        if lines[-1] and not fits:
            lines.append("")
        lines[-1] += f" {member},"
    return "{\n" + "".join(f"{inner}{line[1:]}\n" for line in lines) + indent + "}"
