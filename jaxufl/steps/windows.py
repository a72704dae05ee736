"""Windows of signals and images. A row is (*axes, channels), and a window is flattened in that order."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute.blocks import LazyRows, Rows, blocks

_BLOCK_VALUES = 1 << 21
_WIDEST_SPAN = 0.75


def window_counts(row_shape: tuple[int, ...], shape: tuple[int, ...], stride: int) -> tuple[int, ...]:
    """How many windows fit along each axis."""
    return tuple((length - size) // stride + 1 for length, size in zip(row_shape, shape, strict=False))


def dilations_for(row_shape: tuple[int, ...], shape: tuple[int, ...], count: int) -> np.ndarray:
    """At most `count` spacings of a window's points, in geometric steps from 1 to where it spans most of the row."""
    widest = min(_WIDEST_SPAN * (length - 1) / max(size - 1, 1) for length, size in zip(row_shape, shape, strict=False))
    return np.unique(np.geomspace(1, max(widest, 1), count).astype(int))


def sample_windows(
    seed: int, x: Rows, shape: tuple[int, ...], count: int, least_a_row: int = 1, dilations: np.ndarray | None = None
) -> Rows:
    """`count` windows at random places, equally many from each row that is used. They are cut when they are read.

    The rows come in random order, each with its windows together, so the first windows are a fair sample and cheap.
    With `dilations`, they are among those that `dilated_windows` gives.
    """
    generator, axes = np.random.default_rng(seed), tuple(range(1, len(shape) + 1))
    each = max(least_a_row, -(-count // len(x)))
    owners = generator.permutation(len(x))[np.arange(count) // each]
    counts = window_counts(x.shape[1:], shape, 1) if dilations is None else x.shape[1:-1]
    places = [generator.integers(n_places, size=count) for n_places in counts]
    spacings = None if dilations is None else generator.choice(dilations, count)

    def cut(chosen: np.ndarray) -> np.ndarray:
        needed, row = np.unique(owners[chosen], return_inverse=True)
        rows = np.asarray(x[needed])
        if spacings is None:
            windows = np.moveaxis(np.lib.stride_tricks.sliding_window_view(rows, shape, axes), len(shape) + 1, -1)
            return windows[row, *(along[chosen] for along in places)].reshape(len(chosen), -1)
        offsets = np.indices(shape).reshape(len(shape), -1) - np.array(shape)[:, None] // 2
        points = np.stack(places)[:, chosen, None] + spacings[chosen, None] * offsets[:, None]
        values = rows[row[:, None], *points.clip(0, np.array(counts)[:, None, None] - 1)]
        return values.reshape(len(chosen), -1)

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


def dilated_windows(row: jax.Array, shape: tuple[int, ...], stride: int, dilation: jax.Array) -> jax.Array:
    """The window around every place of one row, as (*places, values). Beyond its ends, a row holds its values there.

    The dilation is traced and the places do not depend on it, so that all dilations share one compiled loop.
    """
    axes, lengths = tuple(range(len(shape))), row.shape[:-1]
    padded = jnp.pad(row, [*((length, length) for length in lengths), (0, 0)], "edge")
    for axis in reversed(axes):
        starts = (lengths[axis] + (at - shape[axis] // 2) * dilation for at in range(shape[axis]))
        shifts = (jax.lax.dynamic_slice_in_dim(padded, start, lengths[axis], axis) for start in starts)
        padded = jnp.concatenate([jax.lax.slice_in_dim(each, 0, None, stride, axis) for each in shifts], axis=-1)
    return padded
