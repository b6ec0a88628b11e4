"""inspect, run, eval and save."""

import io
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from tinsmith import TinsmithError
from tinsmith.data import Preprocessing
from tinsmith.device.link import Link
from tinsmith.files import write_atomically
from tinsmith.text import counted, dimensions
from tinsmith.workflow import predict, samples, summary
from tinsmith.workflow.board import deploy
from tinsmith.workflow.pipeline import Pipeline
from tinsmith.workflow.save import save_model
from tinsmith.workflow.train import choosing
from tinsmith_app.cli import sending
from tinsmith_app.cli.opening import check_output, open_pipeline
from tinsmith_app.cli.terminal import ProgressLine, note, print_budget, print_json, print_table, say

_STEP_OPTIONS = ("mean", "scale", "resize", "crop", "channels", "transpose")


def inspect(as_json: bool, **options: Any) -> None:
    pipeline = open_pipeline(**options)
    blockers = pipeline.model.blockers
    graph = pipeline.model.optimized if blockers else pipeline.graph
    layers = summary.layer_rows(graph)
    inputs, outputs = (
        [summary.tensor_row(graph[n]) for n in ns] for ns in (graph.inputs, graph.outputs)
    )
    parameters, macs = sum(row.parameters for row in layers), sum(row.macs for row in layers)
    budget = None if blockers else summary.budget(pipeline)
    if as_json:
        print_json(
            {
                "model": pipeline.name,
                "inputs": inputs,
                "outputs": outputs,
                "layers": layers,
                "parameters": parameters,
                "macs": macs,
                "blockers": blockers,
                "budget": budget,
            }
        )
        return
    for side, tensors in (("Input ", inputs), ("Output", outputs)):
        for tensor in tensors:
            steps = (
                f", scale {tensor.scale:.6g}, zero point {tensor.zero_point}"
                if tensor.scale
                else ""
            )
            say(f"{side} {tensor.name}: {dimensions(tensor.shape)} {tensor.type}{steps}")
    say()
    rows = [(r.name, r.kind, dimensions(r.output_shape), r.parameters, r.macs) for r in layers]
    header = ("Layer", "Kind", "Output", "Parameters", "MACs")
    print_table(header, [*rows, ("Total", "", "", parameters, macs)], text_columns=3)
    say()
    if budget:
        print_budget(budget)
    else:
        say(f"Deployment is blocked by {counted(len(blockers), 'problem')}:")
        for blocker in blockers:
            say(f"  {blocker}")


def _link(
    pipeline: Pipeline,
    port: str | None,
    loader: bool,
    options: dict[str, Any],
    progress: ProgressLine,
) -> AbstractContextManager[Link | None]:
    if loader:
        return sending.on_loader(pipeline, options["model"], port, progress)
    return deploy.on_board(pipeline, port, progress) if options["board"] or port else nullcontext()


def run(
    inputs: tuple[Path, ...],
    output: Path,
    preprocess: bool,
    port: str | None,
    loader: bool,
    **options: Any,
) -> None:
    pipeline = open_pipeline(**options)
    pipeline = sending.for_loader(pipeline) if loader else pipeline
    preprocess |= any(options[name] is not None for name in _STEP_OPTIONS)
    check_output(output, pipeline, options["model"], *inputs)
    feed = samples.read_inputs(pipeline.project, pipeline.runnable, inputs, preprocess)
    looks_raw = feed.dataset.inputs[0].dtype.kind != "f" and pipeline.runnable.is_float
    if looks_raw and feed.steps == Preprocessing() != pipeline.project.preprocessing:
        note(f"{inputs[0]} holds whole numbers. If they are raw samples, add --preprocess.")
    with ProgressLine() as progress, _link(pipeline, port, loader, options, progress) as link:
        result = predict.run(pipeline, feed, link, progress)[0]
    content = io.BytesIO()
    np.save(content, result)
    write_atomically(output, content.getvalue())
    say(f"Saved {dimensions(result.shape)} {result.dtype} to {output}")


def evaluate(
    limit: int | None,
    held_out: bool,
    in_float: bool,
    loader: bool,
    port: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    pipeline = open_pipeline(**options)
    if in_float:
        pipeline = pipeline.edited(quantization=None)
        if not pipeline.runnable.is_float:
            raise TinsmithError(f"{pipeline.name} came quantized, so it has no float form.")
    pipeline = sending.for_loader(pipeline) if loader else pipeline
    if held_out:
        if (unseen := choosing.held_out(pipeline)) is pipeline:
            raise TinsmithError(
                f"No samples were held out from training {pipeline.name} here. Name some (--data)."
            )
        pipeline = unseen
    elif pipeline.model.runs and options["data"] is None:
        note("It was trained on these samples. For a fair figure, add --held-out or --data.")
    predict.true_classes(pipeline)  # before the time is spent on a build
    with ProgressLine() as progress, _link(pipeline, port, loader, options, progress) as link:
        accuracy = predict.evaluate(pipeline, link, limit, progress)
    if as_json:
        share = accuracy.correct / accuracy.total
        print_json({"correct": accuracy.correct, "total": accuracy.total, "accuracy": share})
    else:
        say(f"{accuracy.correct:,} of {accuracy.total:,} correct ({accuracy})")


def save(output: Path, loader: bool, **options: Any) -> None:
    pipeline = open_pipeline(**options)
    with ProgressLine() as progress:
        save_model(pipeline, output, progress, for_loader=loader)
    in_float = loader and pipeline.project.quantization is not None
    say(f"Saved {output}" + ", in float: the loader runs nothing else" * in_float)
