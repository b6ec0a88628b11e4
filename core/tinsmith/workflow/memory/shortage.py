"""What to say when a model does not fit: by how much, and which changes would help."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from tinsmith.codegen import Program
from tinsmith.device.boards import VIRTUAL, board_names
from tinsmith.device.placement import Placement
from tinsmith.errors import TinsmithError
from tinsmith.progress import Progress, silent
from tinsmith.text import byte_size
from tinsmith.workflow.arrangement import Arrangement
from tinsmith.workflow.pipeline import Pipeline

_MOST_LAYERS = 3
_MOST_TRIED_UNASKED = 500
"""Of more tensors, a trial of auto-place would hold up the budget."""


def problems(arrangement: Arrangement) -> list[str]:
    """A sentence for each overfull region, and one if auto-place would cure them."""
    found = [
        f"It needs {size:,} bytes more {region.name} than the {arrangement.board.title} has."
        for region, size in arrangement.excess.items()
    ]
    is_quick = len(arrangement.choice) <= _MOST_TRIED_UNASKED
    if found and is_quick and not arrangement.is_automatic and _can_fit(arrangement):
        found.append("Auto-place would make it fit: use the Memory pane or `tinsmith place`.")
    return found


def explain(
    pipeline: Pipeline, progress: Progress = silent, nearest: Arrangement | None = None
) -> list[str]:
    """Sentences; none if the project fits as it is. Each change that they offer was tried."""
    if not pipeline.arrangement.excess and nearest is None:
        return []
    nearest = nearest or pipeline.arrangement.solved(progress)
    if not nearest.excess:
        return problems(pipeline.arrangement)
    lacks = " and ".join(f"{size:,} bytes in {each.name}" for each, size in nearest.excess.items())
    title = nearest.board.title
    return [
        f"No placement fits {pipeline.name} on the {title}: the nearest lacks {lacks}.",
        *_too_large(nearest),
        *_settings(pipeline, progress),
        *_narrower(nearest),
        _other_boards(pipeline, progress),
    ]


def _can_fit(arrangement: Arrangement, progress: Progress = silent) -> bool:
    return not arrangement.excess or not arrangement.solved(progress, nearest=False).excess


def _too_large(nearest: Arrangement) -> Iterator[str]:
    inventory, puzzle = nearest.inventory, nearest.inventory.puzzle
    sized = sorted(zip(inventory.items, puzzle.pieces, strict=True), key=lambda p: -p[0].size)
    for item, piece in sized:
        room = max(piece.rooms, key=lambda room: puzzle.rooms[room].free_bytes)
        if item.size > (free := max(0, puzzle.rooms[room].free_bytes)):
            yield (
                f"{item.name} alone has {item.size:,} bytes, and the largest region that may "
                f"hold it, {nearest.board.regions[room].name}, has room for {free:,}."
            )
            return


def _settings(pipeline: Pipeline, progress: Progress) -> Iterator[str]:
    project, trials = pipeline.project, {}
    placement, replaced = project.placement, msgspec.structs.replace
    if pipeline.arrangement.pinned:
        trials["without the pins"] = pipeline.edited(placement=replaced(placement, pins={}))
    if placement.reserve:
        unreserved = pipeline.edited(placement=replaced(placement, reserve={}))
        trials["with no room reserved"] = unreserved
    if project.target.optimize != "ram":
        trials["when optimized for RAM (--optimize ram)"] = pipeline.with_target(optimize="ram")
    if pipeline.inventory.keeps_mli_rules:
        words = "with the portable kernels, which reach all regions (--kernels portable)"
        trials[words] = pipeline.with_target(kernels="portable")
    if (formats := project.quantization) and formats.scheme in ("fx16", "fx8w16d"):
        for scheme in ("fx8w16d", "fx8")[formats.scheme == "fx8w16d" :]:
            trials[f"in {scheme}"] = pipeline.edited(quantization=replaced(formats, scheme=scheme))
    for words, trial in trials.items():
        progress("Looking for what would help")
        with suppress(TinsmithError):  # a locked format can rule a scheme out
            if _can_fit(trial.arrangement, progress):
                yield f"It would fit {words}."
    if pipeline.graph.is_float:
        yield "Quantize it to int8, which takes about a quarter of the room."


def _narrower(nearest: Arrangement) -> Iterator[str]:
    """The layers that take most of what is short."""
    program, board = nearest.inventory.program, nearest.board
    weights = Counter[str]()
    for item, region in nearest.regions.items():
        has_image = region.is_copied and board.flash in nearest.excess
        if item.is_constant and (region in nearest.excess or has_image):
            weights[item.layer] += item.size
    if weights:
        heavy = (f"{name} ({byte_size(size)})" for name, size in weights.most_common(_MOST_LAYERS))
        yield f"For fewer weights, narrow {', '.join(heavy)}."
    if any(map(nearest.arena_bytes, nearest.excess)) and program.steps:
        alive = zip(program.plan.live_bytes, program.steps, strict=False)
        worst = sorted(alive, key=lambda each: -each[0])[:_MOST_LAYERS]
        names = (f"{step.node.name} ({byte_size(size)})" for size, step in worst)
        yield f"For fewer activations at once, narrow {', '.join(names)}."


def _other_boards(pipeline: Pipeline, progress: Progress) -> str:
    compiled: dict[bool, Program] = {pipeline.board.has_dsp: pipeline.compiled}
    fitting = []
    for name in board_names():
        if name in (VIRTUAL, pipeline.project.target.board):
            continue
        progress("Looking for what would help")
        trial = pipeline.edited(placement=Placement()).with_target(name)
        has_dsp = trial.board.has_dsp
        trial.compiled = compiled[has_dsp] = compiled.get(has_dsp) or trial.compiled
        usual = tuple(piece.rooms[0] for piece in trial.inventory.puzzle.pieces)
        if _can_fit(Arrangement(trial.inventory, usual), progress):
            fitting.append(name)
    if not fitting:
        return "None of the other bundled boards holds it either."
    return f"These boards would hold it: {', '.join(fitting)}."
