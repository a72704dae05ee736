"""Windows of signals and images. A row is (*axes, channels), and a window is flattened in that order."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute.blocks import LazyRows, Rows, blocks

_BLOCK_VALUES = 1 << 21


def window_counts(row_shape: tuple[int, ...], shape: tuple[int, ...], stride: int) -> tuple[int, ...]:
    """How many windows fit along each axis."""
    return tuple((length - size) // stride + 1 for length, size in zip(row_shape, shape, strict=False))


def sample_windows(seed: int, x: Rows, shape: tuple[int, ...], count: int, least_a_row: int = 1) -> Rows:
    """`count` windows at random places, equally many from each row that is used. They are cut when they are read.

    The rows come in random order, each with its windows together, so the first windows are a fair sample and cheap.
    """
    generator, axes = np.random.default_rng(seed), range(1, len(shape) + 1)
    each = max(least_a_row, -(-count // len(x)))
    owners = generator.permutation(len(x))[np.arange(count) // each]
    places = [generator.integers(n_places, size=count) for n_places in window_counts(x.shape[1:], shape, 1)]

    def cut(chosen: np.ndarray) -> np.ndarray:
        needed, row = np.unique(owners[chosen], return_inverse=True)
        windows = np.lib.stride_tricks.sliding_window_view(np.asarray(x[needed]), shape, axis=tuple(axes))
        windows = np.moveaxis(windows, len(shape) + 1, -1)
        return windows[row, *(along[chosen] for along in places)].reshape(len(chosen), -1)

    def read(index: Any) -> np.ndarray:
        chosen = np.arange(*index.indices(count)) if isinstance(index, slice) else index
        parts = blocks((len(chosen), math.prod(x.shape[1:]) // each), _BLOCK_VALUES)
        return cut(chosen) if len(parts) == 1 else np.concatenate([cut(chosen[part]) for part in parts])

    return LazyRows((count, math.prod(shape) * x.shape[-1]), read)


def dense_windows(row: jax.Array, shape: tuple[int, ...], stride: int) -> jax.Array:
    """Every window of one row, as (*places, values)."""
    for axis, count in reversed(list(enumerate(window_counts(row.shape, shape, stride)))):
        shifts = (
            jax.lax.slice_in_dim(row, at, at + stride * (count - 1) + 1, stride, axis) for at in range(shape[axis])
        )
        row = jnp.concatenate(list(shifts), axis=-1)
    return row
