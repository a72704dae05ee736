"""Pooling a map of codes over a grid of cells."""

import functools
import math
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxufl.compute.blocks import Rows
from jaxufl.compute.cost import Cost
from jaxufl.models.base import static
from jaxufl.steps.base import NO_LABELS, Labels, Step

Pooling = Literal["sum", "mean", "max", "triangular"]


class Pool(struct.PyTreeNode):
    """Pools a map of codes into one vector, cell after cell.

    Attributes:
        grid: the cells along every axis, or a number for each. An axis has no more cells than windows.
        pooling: "sum", "mean", "max", or overlapping "triangular" weights.
        root: whether to take the signed square root afterwards.
        peaks: whether each code's maximum over the whole map follows, as one more cell.
    """

    grid: int | tuple[int, ...] = static(2)
    pooling: Pooling = static("sum")
    root: bool = static(False)
    peaks: bool = static(False)

    def pool(self, codes: jax.Array) -> jax.Array:
        pooled = pool(codes, self._cells(codes.shape[:-1]), self.pooling).ravel()
        pooled = signed_root(pooled) if self.root else pooled
        return jnp.concatenate([pooled, codes.reshape(-1, codes.shape[-1]).max(0)]) if self.peaks else pooled

    def output(self, places: tuple[int, ...], n_codes: int) -> tuple[int, ...]:
        return ((math.prod(self._cells(places)) + self.peaks) * n_codes,)

    def _cells(self, places: tuple[int, ...]) -> tuple[int, ...]:
        grid = self.grid if isinstance(self.grid, tuple) else (self.grid,) * len(places)
        if len(grid) != len(places) or not all(isinstance(cells, int | np.integer) and cells > 0 for cells in grid):
            raise ValueError(f"grid must be a number of cells, or one for each axis, not {self.grid!r}.")
        return tuple(map(min, grid, places))


class Downsample(struct.PyTreeNode):
    """Pools a map of codes into a coarser map, with triangular weights and a signed square root.

    Attributes:
        factor: how many times coarser the map becomes along each axis.
    """

    factor: int = static(2)

    def pool(self, codes: jax.Array) -> jax.Array:
        output = self.output(codes.shape[:-1], codes.shape[-1])
        return signed_root(pool(codes, output[:-1], "triangular")).reshape(output)

    def output(self, places: tuple[int, ...], n_codes: int) -> tuple[int, ...]:
        return *(count // self.factor for count in places), n_codes


class Shrink(Step):
    """Makes images or signals coarser by averaging, so that the windows after it see a larger scale.

    Attributes:
        factor: how many times coarser each axis becomes.
        least_side: if given, the factor is instead the largest that leaves this many values along the longest axis.
    """

    factor: int = static(2)
    least_side: int | None = static(None)

    def apply(self, x: jax.Array) -> jax.Array:
        shape = self.cost(x.shape).output
        return jax.vmap(lambda row: pool(row, shape[:-1], "mean").reshape(shape))(x)

    def transform(self, x: Rows) -> Rows:
        return x if self.cost(x.shape).output == x.shape[1:] else super().transform(x)

    def cost(self, shape: tuple[int, ...], labels: Labels = NO_LABELS) -> Cost:
        factor = self.factor if self.least_side is None else max(1, max(shape[1:]) // self.least_side)
        return Cost(Downsample(factor).output(shape[1:-1], shape[-1]), 2.0 * math.prod(shape[1:]) * shape[1])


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


def pool(codes: jax.Array, grid: tuple[int, ...], pooling: Pooling) -> jax.Array:
    """Pools (*places, features) to (cells, features)."""
    weights = [cell_weights(length, cells, pooling) for length, cells in zip(codes.shape, grid, strict=False)]
    n_features = codes.shape[-1]
    if pooling != "max" and math.prod(grid) <= 4:  # So few cells are cheapest in one product; more, an axis at a time.
        return jnp.matmul(functools.reduce(np.kron, weights), codes.reshape(-1, n_features))
    for axis, cells in enumerate(weights):
        codes = codes.reshape(math.prod(grid[:axis]), cells.shape[1], -1)
        if pooling == "max":
            codes = jnp.stack([codes[:, _span(cell)].max(1) for cell in cells], axis=1)
        else:
            codes = jnp.einsum("jc,icf->ijf", cells, codes) if axis else cells @ codes[0]
    return codes.reshape(-1, n_features)


def signed_root(codes: jax.Array) -> jax.Array:
    return jnp.sign(codes) * jnp.sqrt(jnp.abs(codes))


def _span(cell: np.ndarray) -> slice:
    first, last = np.flatnonzero(cell)[[0, -1]]
    return slice(first, last + 1)
