"""Calls of the kernels in `ts_layers.h`: the layers that have no tuned form."""

from collections.abc import Callable
from typing import Any

from tinsmith import ops
from tinsmith.codegen.layers import elementwise, regions, whole
from tinsmith.codegen.steps import Site, Step

LOWERINGS: dict[type[ops.Op], Callable[[Site, Any], Step]] = {
    **dict.fromkeys(elementwise.BINARIES, elementwise.binary),
    **dict.fromkeys(elementwise.CURVES, elementwise.curve),
    ops.ArgMax: whole.argmax,
    ops.Asymmetric: whole.asymmetric,
    ops.Concat: regions.concat,
    ops.Convert: elementwise.convert,
    ops.GRU: whole.recurrent,
    ops.LogSoftmax: whole.log_softmax,
    ops.LRN: whole.lrn,
    ops.LSTM: whole.recurrent,
    ops.Mean: whole.mean,
    ops.Pad: regions.pad,
    ops.Resize: regions.resize,
    ops.Slice: regions.slice_,
}
