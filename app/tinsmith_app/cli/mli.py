"""export --style mli."""

from pathlib import Path

from tinsmith.text import byte_size
from tinsmith.workflow import mli
from tinsmith.workflow.pipeline import Pipeline
from tinsmith_app.cli.terminal import ProgressLine, note, print_json, print_table, say


def export(pipeline: Pipeline, output: Path, name: str, as_json: bool) -> None:
    with ProgressLine() as progress:
        files, application = mli.export(pipeline, output, name, progress)
    regions, notes = application.regions, application.notes
    if as_json:
        print_json(
            {"style": "mli", "files": [*map(str, files)], "regions": regions, "notes": notes}
        )
        return
    for text in notes:
        note(text)
    rows = [(r.name, byte_size(r.used_bytes), byte_size(r.capacity_bytes)) for r in regions]
    print_table(("Memory", "Planned", "Size"), rows, 1)
    say(f"Wrote {len(files)} files to {output}: an embARC OSP application for the ARC IoTDK.")
    say("Next, in that folder: make EMBARC_ROOT=path/to/embarc_osp TOOLCHAIN=gnu run")
