"""Convolution as training needs it: in planes, laid out channel × height × width × sample.

With the sample innermost, every copy and every sum runs over long stretches of memory, however few
channels a layer has. Callers see channels-last views, and NumPy's ufuncs keep the layout.
"""

import numpy as np

from tinsmith.numerics import Array, Shape
from tinsmith.ops.window import Window


def to_planes(images: Array) -> Array:
    return images.reshape(-1, *images.shape[-3:]).transpose(3, 1, 2, 0)


def from_planes(planes: Array, leading: Shape) -> Array:
    images = planes.transpose(3, 1, 2, 0)
    return images.reshape(*leading, *images.shape[1:])


def _padded_zeros(window: Window, shape: Shape, like: Array) -> tuple[Array, Array]:
    """Padded planes of zeros, and the view of them that leaves the padding out."""
    channels, height, width, count = shape
    size, (top, left) = (height, width), window.padding[:2]
    whole = np.zeros((channels, window.padded(size, 0), window.padded(size, 1), count), like.dtype)
    return whole, whole[:, top : top + height, left : left + width]


def gather(window: Window, groups: int, images: Array) -> Array:
    """The input under each window: group × weight of a filter × (output position, sample)."""
    source = to_planes(images)
    padded, inside = _padded_zeros(window, source.shape, source)
    inside[...] = source
    grouped = padded.reshape(groups, -1, *padded.shape[1:])
    size, cells = source.shape[1:3], window.cells(source.shape[1:3])
    shape = (groups, len(cells), grouped.shape[1], *window.output_size(size), source.shape[3])
    columns = np.empty(shape, source.dtype)
    for index, (down, across) in enumerate(cells):
        columns[:, index] = grouped[:, :, down, across]
    return columns.reshape(groups, len(cells) * grouped.shape[1], -1)


def scatter(window: Window, columns: Array, images: Array) -> Array:
    """The adjoint of `gather`: sums each column back to where in `images` it came from."""
    shape = to_planes(images).shape
    padded, inside = _padded_zeros(window, shape, columns)
    grouped = padded.reshape(len(columns), -1, *padded.shape[1:])
    cells = window.cells(shape[1:3])
    by_cell = columns.reshape(
        len(columns), len(cells), -1, *window.output_size(shape[1:3]), shape[3]
    )
    for index, (down, across) in enumerate(cells):
        grouped[:, :, down, across] += by_cell[:, index]
    return from_planes(inside, images.shape[:-3])
