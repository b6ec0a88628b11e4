"""Calls of the Cortex-M DSP kernels. A layer that they cannot serve is declined."""

from tinsmith.codegen.dsp import conv, depthwise, unweighted
from tinsmith.codegen.dsp.filters import Filters
from tinsmith.codegen.steps import Site, Step
from tinsmith.ops import Add, Conv, Dense, Pool


def lower(site: Site) -> Step | None:
    op, formats = site.node.op, site.graph.int8_formats(site.node)
    if formats is None:
        return None
    if isinstance(op, Add):
        return unweighted.add(site, op, formats)
    if isinstance(op, Pool):
        return unweighted.pool(site, op)
    if not isinstance(op, Conv | Dense) or not (filters := Filters.prepare(site, op, formats)):
        return None
    if isinstance(op, Dense):
        return conv.dense(site, filters)
    if op.groups == 1:
        return conv.conv(site, op.window, filters)
    if op.groups == site.shape()[-1] == site.output_shape[-1]:
        return depthwise.lower(site, op.window, filters)
    return None
