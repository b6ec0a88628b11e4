"""Calls of the Cortex-M DSP kernels. A layer that they cannot serve is declined."""

from dataclasses import replace

import numpy as np

from tinsmith.codegen.dsp import conv, depthwise, unweighted
from tinsmith.codegen.dsp.filters import Filters
from tinsmith.codegen.steps import Site, Step
from tinsmith.ops import Add, Conv, Dense, Pool

_MOST_SPREAD_WEIGHTS = 8192
_MOST_SPREAD_GROUPS = 12
"""Up to here, multiplying by the other groups' zeros still beats the portable kernel."""


def lower(site: Site) -> Step | None:
    op = site.node.op
    if isinstance(op, Add):
        return unweighted.add(site, op)
    if isinstance(op, Pool):
        return unweighted.pool(site, op)
    if not isinstance(op, Conv | Dense) or not (filters := Filters.of(site, op)):
        return None
    if isinstance(op, Dense):
        return conv.dense(site, filters)
    if op.groups == 1:
        return conv.conv(site, op.window, filters)
    one_each = op.groups == site.shape()[-1] == site.output_shape[-1]
    if one_each and (step := depthwise.lower(site, op.window, filters)):
        return step
    weights = filters.weights
    if op.groups > _MOST_SPREAD_GROUPS or op.groups * weights.size > _MOST_SPREAD_WEIGHTS:
        return None
    own_group = np.eye(op.groups, dtype=weights.dtype).repeat(len(weights) // op.groups, 0)
    spread = weights[..., None, :] * own_group[:, None, None, :, None]
    full = replace(filters, weights=spread.reshape(*weights.shape[:3], -1))
    return conv.conv(site, op.window, full)
