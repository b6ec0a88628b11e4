"""export --style rt-thread."""

from pathlib import Path

from tinsmith.workflow import rt_thread, summary
from tinsmith.workflow.pipeline import Pipeline
from tinsmith_app.cli.terminal import print_budget, print_json, say


def export(pipeline: Pipeline, output: Path, name: str, loader: bool, as_json: bool) -> None:
    package = rt_thread.export(pipeline, output, name, loader)
    budget = None if loader else summary.budget(pipeline)
    if as_json:
        files, notes = [*map(str, package.files)], package.advice
        print_json({"style": "rt-thread", "files": files, "budget": budget, "notes": notes})
        return
    if budget:
        print_budget(budget)
    say(f"Wrote {len(package.files)} files to {output}: an RT-Thread package.")
    for sentence in package.advice:
        say(sentence)
