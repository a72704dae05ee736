"""Pooling a map of codes over a grid of cells."""

from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np

Pooling = Literal["sum", "mean", "max", "triangular"]


def cell_weights(length: int, cells: int, pooling: Pooling) -> np.ndarray:
    """How much each of `length` positions along one axis counts in each cell: (cells, length).

    Plain cells tile the axis, the first ones longer: 27 positions split 14 and 13. Triangular cells
    overlap, fading from their own centre to their neighbours'.
    """
    if pooling == "triangular":
        places = (np.arange(length) + 0.5) * cells / length - 0.5
        weights = np.maximum(0, 1 - np.abs(places[None] - np.arange(cells)[:, None]))
    else:
        weights = np.stack([np.isin(np.arange(length), cell) for cell in np.array_split(np.arange(length), cells)])
    return (weights if pooling in ("sum", "max") else weights / weights.sum(1, keepdims=True)).astype(np.float32)


def pool(codes: jax.Array, grid: tuple[int, int], pooling: Pooling) -> jax.Array:
    """Pools (rows, columns, features) to (cells, features)."""
    down, across = (cell_weights(length, cells, pooling) for length, cells in zip(codes.shape, grid, strict=False))
    if pooling == "max":
        strips = [codes[_span(cell)].max(0) for cell in down]
        return jnp.stack([strip[_span(cell)].max(0) for strip in strips for cell in across])
    if len(down) * len(across) <= 4:  # So few cells are cheapest in one product; more, an axis at a time.
        return jnp.matmul(np.kron(down, across), codes.reshape(-1, codes.shape[2]))
    strips = (down @ codes.reshape(len(codes), -1)).reshape(len(down), *codes.shape[1:])
    return jnp.einsum("jc,icf->ijf", across, strips).reshape(-1, codes.shape[2])


def signed_root(codes: jax.Array) -> jax.Array:
    return jnp.sign(codes) * jnp.sqrt(jnp.abs(codes))


def _span(cell: np.ndarray) -> slice:
    first, last = np.flatnonzero(cell)[[0, -1]]
    return slice(first, last + 1)
