"""A drawn figure as MNIST would hold it: fitted into 20×20, and centred by its mass in 28×28."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from tinsmith.numerics import Array

Strokes: TypeAlias = Sequence[Sequence[tuple[float, float]]]
"""Each is the points, as x and y in any unit, that the pen passed through."""

SIDE = 28
_BOX, _PEN = 20, 2.4
_FINER = 8  # drawn this much larger, then averaged down


def as_digit(strokes: Strokes) -> Array:
    """White on black, as bytes. The pen is as thick however large the drawing was."""
    from PIL import Image, ImageDraw

    points = np.concatenate([np.array(stroke, float) for stroke in strokes])
    low, high = points.min(0), points.max(0)
    zoom, radius = (_BOX - _PEN) * _FINER / max((high - low).max(), 1e-9), _PEN * _FINER / 2
    side = SIDE * _FINER
    paper = Image.new("L", (side, side))
    pen = ImageDraw.Draw(paper)
    for stroke in strokes:
        path = (np.array(stroke, float) - (low + high) / 2) * zoom + side / 2
        pen.line(path.ravel().tolist() * (1 + (len(path) == 1)), 255, round(2 * radius))
        for x, y in path:
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), 255)
    ink, cells = np.asarray(paper, float), np.arange(side) + 0.5
    # MNIST's centre is the middle of pixel 14, counted from 0.
    across, down = (ink.sum(axis) @ cells / ink.sum() - 14.5 * _FINER for axis in (0, 1))
    centred = paper.transform(paper.size, Image.Transform.AFFINE, (1, 0, across, 0, 1, down))
    return np.asarray(centred.reduce(_FINER))
