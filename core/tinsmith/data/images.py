"""Image files, as a viewer shows them."""

import struct
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tinsmith.data.dataset import check_size
from tinsmith.data.pixels import resized
from tinsmith.data.settings import Preprocessing
from tinsmith.errors import DataError
from tinsmith.numerics import Array
from tinsmith.progress import Progress
from tinsmith.text import dimensions

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".pgm", ".ppm")
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "TIFF", "PPM")


def read_images(files: Sequence[Path], steps: Preprocessing, progress: Progress) -> Array:
    """Resized one by one, since a folder of photographs would not fit in memory."""
    images: list[Array] = []
    for path in files:
        progress("Reading images", len(images), len(files))
        image = _read_image(path)
        if steps.resize:
            image = resized(image[None], steps.resize, steps.crop)[0].copy()
        if images and image.shape[:2] != images[0].shape[:2]:
            raise DataError(
                f"{path} is {dimensions(image.shape[:2])}, but {files[0].name} is "
                f"{dimensions(images[0].shape[:2])}. Choose a size for all (--resize)."
            )
        check_size(path.parent, image.size * len(files), " Resize the images (--resize).")
        images.append(image)
    return np.stack(np.broadcast_arrays(*images))  # grey ones, if others have colour


def _read_image(path: Path) -> Array:
    from PIL import Image, ImageOps  # most commands never need it

    try:
        with (
            warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning),
            Image.open(path, formats=_FORMATS) as file,
        ):
            image = ImageOps.exif_transpose(file)
            if image.mode.startswith("I"):  # 16 bits of grey, which Pillow would clip
                return np.asarray(np.asarray(image) >> 8, np.uint8)[..., None]
            mode = "L" if Image.getmodebase(image.mode) == "L" else "RGB"
            if image.has_transparency_data:
                paper = Image.new("RGBA", image.size, "white")
                image = Image.alpha_composite(paper, image.convert("RGBA"))
            return np.atleast_3d(np.asarray(image.convert(mode)))
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        limit = f"{Image.MAX_IMAGE_PIXELS:,}"
        raise DataError(f"{path} has over {limit} pixels. Scale it down.") from None
    except (OSError, ValueError, SyntaxError, EOFError, struct.error):
        raise DataError(f"{path} is damaged, or is not an image. Remove or replace it.") from None
