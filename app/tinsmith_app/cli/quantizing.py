"""The quantize command."""

from pathlib import Path
from typing import Any

from tinsmith.project import check_project_name, save_project
from tinsmith.workflow import quantize as calibration
from tinsmith.workflow import report
from tinsmith_app.cli.opening import open_pipeline
from tinsmith_app.cli.terminal import ProgressLine, print_budget, print_json, print_table, say


def quantize(scheme: str, samples: int | None, output: Path, as_json: bool, **options: Any) -> None:
    check_project_name(output)
    with ProgressLine() as progress:
        pipeline = open_pipeline(**options)
        pipeline = calibration.quantize(pipeline, samples or calibration.DEFAULT_SAMPLES, progress)
    save_project(pipeline.project, output)
    layers, budget = report.format_rows(pipeline.graph), report.budget(pipeline)
    if as_json:
        print_json({"project": str(output), "scheme": scheme, "layers": layers, "budget": budget})
        return
    rows = [
        (
            r.name,
            r.kind,
            "{:.4g} to {:.4g}".format(*r.output_range),
            f"{r.output_scale:.4g}",
            r.output_zero_point,
        )
        for r in layers
    ]
    print_table(("Layer", "Kind", "Output range", "Scale", "Zero point"), rows, text_columns=2)
    say()
    print_budget(budget)
    say(f"Saved {output}")
