"""Patches of images. Images are (height, width, channels); a patch is flattened in that order."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute import memory
from jaxufl.compute.blocks import Rows, blocks

_BLOCK_PIXELS = 1 << 20


def window_count(length: int, size: int, stride: int) -> int:
    return (length - size) // stride + 1


def sample_patches(generator: np.random.Generator, images: Rows, size: int, count: int) -> np.ndarray:
    """`count` patches in random order, at random places, equally many from each image."""
    n_images, height, width, channels = images.shape
    owners = np.sort(np.resize(generator.permutation(n_images), count))
    tops, lefts = (
        generator.integers(height - size + 1, size=count),
        generator.integers(width - size + 1, size=count),
    )
    places = generator.permutation(count)
    patches = memory.empty((count, size * size * channels))
    # Only the images in use are read, a few at a time.
    for part in blocks((count, height * width * channels // max(1, count // n_images)), _BLOCK_PIXELS):
        needed, index = np.unique(owners[part], return_inverse=True)
        windows = np.lib.stride_tricks.sliding_window_view(np.asarray(images[needed]), (size, size), axis=(1, 2))
        patches[places[part]] = np.moveaxis(windows, 3, -1)[index, tops[part], lefts[part]].reshape(len(index), -1)
    return patches


def dense_patches(image: jax.Array, size: int, stride: int) -> jax.Array:
    """Every window of one image, of shape (rows, columns, size * size * channels)."""
    last_row, last_column = (stride * (window_count(length, size, stride) - 1) for length in image.shape[:2])
    strips = jnp.concatenate([image[:, j : j + last_column + 1 : stride] for j in range(size)], axis=2)
    return jnp.concatenate([strips[i : i + last_row + 1 : stride] for i in range(size)], axis=2)


def normalise_contrast(patches: jax.Array, floor: float) -> jax.Array:
    """(x - mean) / sqrt(variance + floor) for each patch, with the n - 1 divisor. Flat patches become 0."""
    centred = patches - patches.mean(-1, keepdims=True)
    variance = jnp.square(centred).sum(-1, keepdims=True) / max(patches.shape[-1] - 1, 1)
    return centred * jax.lax.rsqrt(variance + floor + 1e-12)
