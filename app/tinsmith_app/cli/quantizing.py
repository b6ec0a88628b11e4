"""The quantize and sample commands."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace

from tinsmith import TinsmithError
from tinsmith.files import write_atomically
from tinsmith.numerics import Fixed
from tinsmith.progress import Progress
from tinsmith.project import check_project_name, save_project
from tinsmith.quant import Calibration, Cell
from tinsmith.quant.problems import spell_format
from tinsmith.quant.settings import PRECISIONS, Precision, Scheme
from tinsmith.quant.table import LayerRow, Table
from tinsmith.text import byte_size, milliseconds
from tinsmith.workflow import quantize as q
from tinsmith.workflow import report
from tinsmith.workflow.pipeline import Pipeline
from tinsmith_app.cli.opening import check_output, open_pipeline
from tinsmith_app.cli.terminal import ProgressLine, print_budget, print_json, print_table, say


def quantize(
    scheme: Scheme | None,
    samples: int | None,
    precisions: Sequence[str],
    formats: Sequence[str],
    fit: float | None,
    steps: int | None,
    csv: Path | None,
    output: Path,
    as_json: bool,
    **options: Any,
) -> None:
    check_project_name(output)
    given = {name: options.pop(name) for name in Calibration.__struct_fields__}
    samples, search, notes = samples or q.DEFAULT_SAMPLES, None, list[str]()
    with ProgressLine() as progress:
        pipeline = open_pipeline(**options)
        if csv:
            check_output(csv, pipeline, options["model"])
        calibration = _calibration(pipeline, given)
        pipeline = q.quantize(pipeline, samples, progress, scheme=scheme, calibration=calibration)
        pipeline = _edited(pipeline, precisions, formats)
        if fit is not None:
            search = q.fit_budget(pipeline, fit, progress, samples=2 * samples)
            pipeline = _chosen(pipeline, search, as_json)
        if steps:
            pipeline, notes = _fine_tuned(pipeline, steps, progress)
        budget = report.budget(pipeline)
        measured = q.measure(pipeline, progress) if csv else None
    save_project(pipeline.project, output)
    if csv:
        q.write_csv(pipeline, csv, measured)
    table = q.table(pipeline)
    if as_json:
        found = {"project": str(output), "scheme": pipeline.plan.settings.scheme, "budget": budget}
        found |= {"fit": _fit_json(search)} if search else {}
        print_json(found | _table_json(table) | {"notes": notes})
        return
    if search:
        _print_fit(search)
    _print_formats(table)
    for line in (*map(str, table.problems), *notes):
        say(line)
    print_budget(budget)
    say(f"Saved {output}")


def sample(index: int, name: str, output: Path, **options: Any) -> None:
    pipeline = open_pipeline(**options)
    check_output(output, pipeline, options["model"])
    write_atomically(output, q.sample_as_c(pipeline, index, name).encode())
    say(f"Saved {output}")


def _calibration(pipeline: Pipeline, given: dict[str, Any]) -> Calibration:
    if given["percentile"] is not None:
        if given["method"] not in (None, "percentile"):
            raise TinsmithError("--percentile goes with --method percentile only.")
        given["method"] = "percentile"
    old = pipeline.project.quantization
    changes = {name: value for name, value in given.items() if value is not None}
    return replace(old.calibration if old else Calibration(), **changes)


def _edited(pipeline: Pipeline, precisions: Sequence[str], formats: Sequence[str]) -> Pipeline:
    for text in precisions:
        layer, _, name = (part.strip() for part in text.rpartition("="))
        if not layer or name.lower() not in PRECISIONS:
            choices = ", ".join(PRECISIONS)
            raise TinsmithError(f"Write --precision as LAYER=P, with P one of {choices}.")
        pipeline = q.set_locked(pipeline, [layer], False)
        pipeline = q.set_precision(pipeline, [layer], cast(Precision, name.lower()))
        pipeline = q.set_locked(pipeline, [layer], True)
    for text in formats:
        target, _, value = (part.strip() for part in text.rpartition("="))
        layer, _, role = target.rpartition(".")
        if not layer:
            raise TinsmithError("Write --set as LAYER.ROLE=FORMAT, such as conv1.output=Q3.4.")
        cells = [Cell(layer, role.lower())]
        pipeline = q.set_locked(pipeline, cells, False)
        pipeline = q.set_format(pipeline, cells, **_format(value, pipeline, cells[0]))
        pipeline = q.set_locked(pipeline, cells, True)
    return pipeline


def _format(text: str, pipeline: Pipeline, cell: Cell) -> dict[str, Any]:
    now = pipeline.plan.formats[cell]
    if bits := re.fullmatch(r"[qQ](-?[0-9]{1,3})?\.(-?[0-9]{1,3})", text):
        if isinstance(now, Fixed) and bits[1] and int(bits[1]) + int(bits[2]) != now.bits - 1:
            raise TinsmithError(
                f"{text} does not suit {cell}, which has {now.bits - 1} bits beside its sign, "
                f"and is {now} now."
            )
        return {"fraction_bits": int(bits[2])}
    try:
        low, high = map(float, text.split(".."))
    except ValueError:
        raise TinsmithError(f"'{text}' is neither like Q3.4 nor a range like -1..6.") from None
    return {"limits": (low, high)}


def _chosen(pipeline: Pipeline, search: q.Fit, quiet: bool) -> Pipeline:
    if search.chosen is not None:
        return pipeline.edited(quantization=search.options[search.chosen].settings)
    if not quiet:
        _print_fit(search)
    raise TinsmithError(
        f"No precisions both fit the {pipeline.board.title} and keep that accuracy. Give up more "
        "points, choose a larger board, or try --equalize, --correct-bias or --method error."
    )


def _fine_tuned(pipeline: Pipeline, steps: int, progress: Progress) -> tuple[Pipeline, list[str]]:
    trained = q.fine_tune(pipeline, progress=progress, settings=replace(q.TUNING, steps=steps))
    return trained.pipeline, [trained.run.message, *trained.notes]


def _print_formats(table: Table) -> None:
    rows = []
    for layer in table.layers:
        formats, room = {row.cell.role: row.format for row in layer.rows}, layer.accumulator
        shown = [formats.get(role) for role in ("input", "weights", "bias", "output")]
        if layer.precision == "int8":  # the rest follow from these, and would fill a screen
            shown[0] = shown[2] = None
        sums = (room.terms, room.spare) if room else ("", "")
        spelt = (spell_format(each) if each else "" for each in shown)
        rows.append((layer.name, layer.kind, layer.precision, *spelt, *sums))
    header = (
        "Layer",
        "Kind",
        "Precision",
        "Input",
        "Weights",
        "Bias",
        "Output",
        "Terms",
        "Spare bits",
    )
    used = [i for i in range(len(header)) if any(row[i] != "" for row in rows)]
    print_table(
        [header[i] for i in used],
        [[row[i] for i in used] for row in rows],
        sum(i < 7 for i in used),
    )
    say()


def _print_fit(search: q.Fit) -> None:
    rows = [
        (
            "*" if index == search.chosen else "",
            option.label + (" (does not fit)" if option.budget.problems else ""),
            byte_size(option.budget.flash_bytes),
            byte_size(option.budget.ram_bytes),
            milliseconds(option.budget.milliseconds),
            option.searched,
            option.held_out,
        )
        for index, option in enumerate(search.options)
    ]
    rows.append(("", "The float model", "", "", "", search.float_searched, search.float_held_out))
    print_table(("", "Precisions", "Flash", "RAM", "Time", "Searched", "Held out"), rows, 2)
    what = "Accuracy" if search.labelled else "Agreement with the float model"
    say(f"{what}; the search never saw the {search.float_held_out.total:,} held-out samples.")
    say()


def _fit_json(search: q.Fit) -> dict[str, Any]:
    options = [{k: v for k, v in vars(each).items() if k != "settings"} for each in search.options]
    return vars(search) | {"options": options}


def _table_json(table: Table) -> dict[str, Any]:
    problems = [vars(each) | {"fix": each.fix and each.fix.label} for each in table.problems]
    return {"layers": list(map(_layer_json, table.layers)), "problems": problems}


def _layer_json(layer: LayerRow) -> dict[str, Any]:
    found: dict[str, Any] = {"name": layer.name, "kind": layer.kind, "precision": layer.precision}
    for row in layer.rows:
        role = row.cell.role.replace("weights", "weight")
        if row.integer_bits is not None:
            found[f"{role}_int_bits"], found[f"{role}_frac_bits"] = (
                row.integer_bits,
                row.fraction_bits,
            )
        elif row.scales and role == "weight":
            found["weight_scales"] = getattr(row.format, "scales", ())
        elif row.scales and role != "bias":
            found[f"{role}_scale"], found[f"{role}_zero_point"] = row.scales[0], row.zero_point
        if row.representable and role == "output":
            found["output_range"] = row.representable
    if room := layer.accumulator:
        derived = {"needed": room.needed, "shortfall": room.shortfall, "spare": room.spare}
        found["accumulator"] = asdict(room) | derived
    return found
