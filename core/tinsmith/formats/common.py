"""What the readers share."""

from collections.abc import Sequence

from tinsmith import limits
from tinsmith.errors import ModelError
from tinsmith.graph import Draft, Node, Tensor
from tinsmith.ops import Opaque

DAMAGED = "the file is cut short, damaged or of another kind. Export or download it again"
UNSUPPORTED_OPERATOR = "this operator is not supported"
MALFORMED = "its inputs or attributes are malformed"


def check_layer_count(count: int) -> None:
    if count > limits.LAYERS:
        raise ModelError(f"it has {count:,} layers; the limit is {limits.LAYERS:,}")


def add_opaque(
    draft: Draft, name: str, op: Opaque, inputs: Sequence[str], outputs: Sequence[Tensor]
) -> None:
    """Keep a layer that cannot run, so that the rest of the model can be viewed and checked."""
    if not outputs:
        raise ModelError(f"the layer '{name}' has no output")
    written = tuple(draft.put(tensor) for tensor in outputs)
    draft.insert(Node(draft.layer_names.fresh(name), op, tuple(inputs), written))
