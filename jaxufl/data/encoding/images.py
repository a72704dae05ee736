"""Bringing image arrays to one shape: (n, height, width, channels)."""

import math
from collections.abc import Sequence

import numpy as np

from jaxufl.compute import blocks, memory

_CHANNEL_COUNTS = (1, 2, 3, 4)
_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)


def as_images(x: np.ndarray, row_shape: Sequence[int] | None = None, column_major: bool = False) -> np.ndarray:
    """Channels-last uint8 or float32 images from an image array, or from flat rows of `row_shape`."""
    if x.ndim == 2 and row_shape is not None:
        if x.shape[1] != math.prod(row_shape):
            raise ValueError(
                f"Images of shape {tuple(row_shape)} need {math.prod(row_shape):,} values a row, "
                f"but the data has {x.shape[1]:,}. Check --image_shape."
            )
        x = x.reshape(len(x), *row_shape, order="F" if column_major else "C")
    if x.ndim == 3:
        x = x[..., None]
    if x.shape[1] in _CHANNEL_COUNTS and x.shape[3] not in _CHANNEL_COUNTS and row_shape is None:
        x = np.moveaxis(x, 1, 3)
    if x.dtype != np.uint8 and not np.isfinite([x.min(), x.max()]).all():
        raise ValueError("The images have missing or infinite pixels. Fill them in first.")
    return blocks.contiguous(x, np.uint8 if x.dtype == np.uint8 else np.float32)


def scaled_shape(shape: Sequence[int], longer_side: int | None) -> tuple[int, int, int]:
    """`shape` with its proportions kept and its longer side set, if one is given."""
    height, width, channels = shape
    scale = longer_side / max(height, width) if longer_side else 1
    return max(1, round(height * scale)), max(1, round(width * scale)), channels


def conform(images: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Resize images to `shape`, turning grey into colour or colour into grey as it asks."""
    height, width, channels = shape
    if images.shape[1:3] != (height, width):
        images = _resize(images, height, width)
    if images.shape[3] == channels:
        return images
    if (images.shape[3], channels) == (1, 3):
        return blocks.mapped(lambda grey: np.repeat(grey, 3, axis=3), images)
    if (images.shape[3], channels) == (3, 1):
        return blocks.mapped(_to_grey, images)
    raise ValueError(f"The images have {images.shape[3]} channels, but the training images had {channels}.")


def _to_grey(images: np.ndarray) -> np.ndarray:
    grey = (images @ _LUMA)[..., None]
    return grey.round().astype(np.uint8) if images.dtype == np.uint8 else grey


def _resize(images: np.ndarray, height: int, width: int) -> np.ndarray:
    from PIL import Image

    resized = memory.empty((len(images), height, width, images.shape[3]), images.dtype)
    # Plane by plane, since Pillow has no mode for stereo pairs or for float colour.
    for index, channel in np.ndindex(len(images), images.shape[3]):
        plane = Image.fromarray(images[index, :, :, channel])
        resized[index, :, :, channel] = plane.resize((width, height), Image.Resampling.BILINEAR)
    return resized
