"""Quantizing a project. Edits take a `Pipeline` and give a new one; slow ones take a `Progress`."""

from tinsmith.workflow.quantize.calibration import DEFAULT_SAMPLES, quantize
from tinsmith.workflow.quantize.edits import (
    apply_fix,
    reset,
    set_format,
    set_locked,
    set_precision,
    with_scheme,
)
from tinsmith.workflow.quantize.views import (
    Change,
    Comparison,
    compare,
    histogram,
    measure,
    sample_as_c,
    table,
    write_csv,
)

__all__ = [
    "DEFAULT_SAMPLES",
    "Change",
    "Comparison",
    "apply_fix",
    "compare",
    "histogram",
    "measure",
    "quantize",
    "reset",
    "sample_as_c",
    "set_format",
    "set_locked",
    "set_precision",
    "table",
    "with_scheme",
    "write_csv",
]
