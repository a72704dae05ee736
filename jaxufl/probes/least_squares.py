"""Regularised least squares on many subsets of one set of features."""

import functools
import itertools
import threading

import numpy as np
import scipy

from jaxufl.compute.blocks import row_slices
from jaxufl.compute.executor import parallel_map
from jaxufl.compute.scaling import Scaling

_TILE = 1024
_BLOCK_ROWS = 2048


class LeastSquares:
    """Minimises |w|^2 / 2 + C sum_i weight_i (target_i - w.z_i)^2, where z is a scaled row with a 1 appended.

    Wide features are solved through the rows' Gram matrix, which every fold and C shares. Tall ones are solved through
    the columns', which every C of a fold shares.
    """

    def __init__(self, features: np.ndarray, scaling: Scaling) -> None:
        self.features, self.scaling = features, scaling
        self._scatters: dict[bytes, np.ndarray] = {}
        self._moments: dict[bytes, np.ndarray] = {}
        self._whole: np.ndarray | None = None
        self._mutex = threading.Lock()
        # A large matrix spreads the variance thin, so that float32's rounding stays far below the ridge.
        self._precision = np.float32 if min(features.shape) >= _TILE else np.float64
        self._kernel = self._gram_of_rows() if len(features) <= features.shape[1] else None

    def solve(self, rows: np.ndarray, targets: np.ndarray, weights: np.ndarray, c: float) -> np.ndarray:
        """Weights on z, of shape (outputs, d + 1). `targets` has shape (outputs, rows)."""
        if self._kernel is None:
            if (key := rows.tobytes()) not in self._scatters:
                self._scatters[key] = self._scatter_of(rows, weights)
            if (pulled := key + targets.tobytes()) not in self._moments:
                self._moments[pulled] = self._pull_back(rows, targets * weights)
            return solve_upper(self._scatters[key], 1 / (2 * c), self._moments[pulled].T).T
        duals = solve_upper(self._kernel[np.ix_(rows, rows)], 1 / (2 * c * weights), targets.T)
        return self._pull_back(rows, duals.T)

    def _design(self, rows: np.ndarray | slice) -> np.ndarray:
        scaled = self.scaling.apply(self.features[rows])
        return np.concatenate([scaled, np.ones_like(scaled[:, :1])], axis=1, dtype=self._precision)

    def _gram_of_rows(self) -> np.ndarray:
        gram = np.zeros((len(self.features),) * 2, self._precision)
        _add_upper_product(self._design(slice(None)).T, gram)
        return np.triu(gram) + np.triu(gram, 1).T

    def _scatter_of(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A fold that has most rows takes the others from the scatter of all, which the last fit needs anyway."""
        every_row = np.arange(len(self.features))
        if 2 * len(rows) <= len(every_row) or (weights != 1).any():
            return self._scatter(rows, weights)
        with self._mutex:
            if self._whole is None:
                self._whole = self._scatter(every_row, np.ones(len(every_row)))
        others = np.delete(every_row, rows)
        return self._whole - self._scatter(others, np.ones(len(others))) if len(others) else self._whole

    def _scatter(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        scatter = np.zeros((self.features.shape[1] + 1,) * 2, self._precision)
        for part in row_slices(len(rows), _BLOCK_ROWS):
            _add_upper_product(self._design(rows[part]) * np.sqrt(weights[part, None], dtype=scatter.dtype), scatter)
        return scatter

    def _pull_back(self, rows: np.ndarray, pulls: np.ndarray) -> np.ndarray:
        parts = row_slices(len(rows), _BLOCK_ROWS)
        return functools.reduce(np.add, parallel_map(lambda part: pulls[:, part] @ self._design(rows[part]), parts))


def _add_upper_product(a: np.ndarray, total: np.ndarray) -> None:
    """Adds a'a to the upper triangle of `total`, a tile a thread, since a sweep holds BLAS itself to one."""

    def add(tile: tuple[slice, slice]) -> None:
        total[tile] += a[:, tile[0]].T @ a[:, tile[1]]

    parallel_map(add, itertools.combinations_with_replacement(row_slices(len(total), _TILE), 2))


def solve_upper(matrix: np.ndarray, ridge: np.ndarray | float, targets: np.ndarray) -> np.ndarray:
    """Solves a symmetric system, given by its upper triangle, with `ridge` added to its diagonal."""
    rounding = np.finfo(matrix.dtype).eps * np.trace(matrix, dtype=np.float64)
    # A float32 matrix is factorised as it is, in half the time, where the ridge outweighs the rounding of that.
    system = matrix.astype(matrix.dtype if np.min(ridge) > rounding else np.float64)
    # Rounding can make the matrix indefinite by about this much, which a very small ridge would not cover.
    system[np.diag_indices_from(system)] += np.maximum(ridge, rounding / 16)
    # LAPACK factorises the transpose in place.
    factor = scipy.linalg.cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
    return scipy.linalg.cho_solve(factor, targets.astype(system.dtype), check_finite=False)
