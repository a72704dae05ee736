"""Principal axes in float64.

A float32 covariance loses the small eigenvalues of ordinary tables, and TPUs have no float64, so this
one decomposition runs in the host's BLAS and LAPACK. It needs no compilation either.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute.blocks import Rows, column_means, row_slices
from jaxufl.compute.blocks import blocks as cached_blocks
from jaxufl.compute.cost import Cost
from jaxufl.compute.executor import parallel_map

_BLOCK_FLOATS = 1 << 22


class Spectrum(NamedTuple):
    mean: np.ndarray  # (d,)
    axes: np.ndarray  # (min(n, d), d), by falling variance; directions that the data does not fill are zero
    variances: np.ndarray  # (min(n, d),), with the n - 1 divisor


def blocks(x: Rows) -> list[slice]:
    return row_slices(len(x), max(256, _BLOCK_FLOATS // x.shape[1]))


def principal_axes(x: Rows) -> Spectrum:
    """Decomposes the smaller of the columns-by-columns and the rows-by-rows matrix."""
    n_rows, n_features = x.shape
    mean = column_means(x)
    if n_features <= n_rows:
        scatter = np.zeros((n_features, n_features))
        for rows in blocks(x):
            centred = _centred(x, rows, mean)
            scatter += centred.T @ centred
        energies, vectors = descending_eigh(scatter)
        axes, column_energies = vectors.T, np.diag(scatter)
    else:
        centred = _centred(x, slice(0, n_rows), mean)
        energies, vectors = descending_eigh(centred @ centred.T)
        axes, column_energies = vectors.T @ centred, np.einsum("ij,ij->j", centred, centred)
    noise = np.finfo(np.float32).eps ** 2 * (column_energies + n_rows * mean**2)
    filled = np.empty(len(axes), bool)

    def finish(part: slice) -> None:
        """A direction is empty if rounding explains it: of the input to float32, or inside the eigensolver."""
        units = unit_rows(axes[part])
        least = 4 * np.einsum("ij,ij,j->i", units, units, noise) + energies[0] * len(axes) * np.finfo(np.float64).eps
        filled[part] = energies[part] > least
        axes[part] = with_fixed_signs(units) * filled[part, None]

    parallel_map(finish, cached_blocks(axes.shape))
    return Spectrum(mean, axes, energies * filled / max(n_rows - 1, 1))


def _centred(x: Rows, rows: slice, mean: np.ndarray) -> np.ndarray:
    """In float64, made by all cores."""
    centred = np.empty((rows.stop - rows.start, len(mean)))

    def fill(part: slice) -> None:
        np.subtract(x[rows.start + part.start : rows.start + part.stop], mean, out=centred[part])

    parallel_map(fill, cached_blocks(centred.shape))
    return centred


def decomposition_cost(shape: tuple[int, ...], k: int) -> Cost:
    """Of a projection on `k` axes. The decomposition holds about five float64 matrices the size of all the axes."""
    flops = (2.0 * max(shape) + 40 * min(shape)) * min(shape) ** 2
    return Cost((k,), 2.0 * shape[1] * k, flops, 40.0 * min(shape) * shape[1])


def descending_eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], np.ascontiguousarray(vectors[:, ::-1])


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.finfo(rows.dtype).tiny)


def with_fixed_signs(axes: np.ndarray) -> np.ndarray:
    """Makes each axis's first large entry positive. "Largest" alone would let rounding break ties."""
    size = np.abs(axes)
    leading = (size >= 0.999 * size.max(1, keepdims=True)).argmax(1)
    return axes * np.where(axes[np.arange(len(axes)), leading] < 0, -1, 1)[:, None]


def leading_units(array: jax.Array, mask: jax.Array) -> jax.Array:
    """The first rows of `array`, cut or padded to the mask's width, with padded units zeroed."""
    padding = [(0, max(0, len(mask) - len(array)))] + [(0, 0)] * (array.ndim - 1)
    return jnp.pad(array[: len(mask)], padding) * mask.reshape(-1, *[1] * (array.ndim - 1))
