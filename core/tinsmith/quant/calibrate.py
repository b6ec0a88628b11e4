"""The range of values that each activation takes on sample data."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from tinsmith.engine import trace
from tinsmith.errors import DataError
from tinsmith.graph import Graph
from tinsmith.numerics import Array

Ranges: TypeAlias = dict[str, tuple[float, float]]


def observe_ranges(graph: Graph, batches: Iterable[Sequence[Array]]) -> Ranges:
    """Give it the graph as imported: ranges under the file's own names outlive any optimizer."""
    ranges: Ranges = {}
    for inputs in batches:
        for name, values in trace(graph, inputs):
            low, high = float(values.min()), float(values.max())
            if not (math.isfinite(low) and math.isfinite(high)):
                raise DataError(
                    f"The samples drive '{name}' to NaN or infinity. Check their mean and scale."
                )
            known_low, known_high = ranges.get(name, (low, high))
            ranges[name] = (min(low, known_low), max(high, known_high))
    # Six digits are finer than any 16-bit step, and keep the project file readable.
    return {name: (float(f"{lo:.6g}"), float(f"{hi:.6g}")) for name, (lo, hi) in ranges.items()}
