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
from tinsmith.workflow.quantize.fit import Fit, Option, fit_budget
from tinsmith.workflow.quantize.tune import TUNING, fine_tune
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
    "TUNING",
    "Change",
    "Comparison",
    "Fit",
    "Option",
    "apply_fix",
    "compare",
    "fine_tune",
    "fit_budget",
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
