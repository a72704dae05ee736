"""Dealing rows out in units (a row and its copies, a group, or a block of time) that are never divided."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from jaxufl.data.time_order import is_sorted_by_class

_N_BLOCKS = 50


@dataclass(frozen=True)
class Units:
    """What ties the rows of a data set together. Each array has a value for every row.

    Attributes:
        unit: The row's unit.
        stratum: What each side of a split should have its share of, usually the class.
        copy: A number that equal rows share.
        gap: For units in time order, how many rows to leave unused beside held-out ones; else 0.
    """

    unit: np.ndarray
    stratum: np.ndarray
    copy: np.ndarray
    gap: int = 0

    @classmethod
    def in_time(cls, y: np.ndarray, rows: np.ndarray, copy: np.ndarray) -> Units:
        """Consecutive blocks with equal shares of `rows`; the rows between two of those join the earlier."""
        # One stretch of time would miss whole classes if each was recorded once, so then each gives its own.
        stratum = y if is_sorted_by_class(y[rows]) else np.zeros_like(y)
        rank, count = ranks_within(stratum[rows])
        starts = np.zeros(len(y) + 1, bool)
        starts[rows] = rank * _N_BLOCKS // count != (rank - 1) * _N_BLOCKS // count
        starts[rows[-1] + 1] = True
        return cls(np.cumsum(starts[:-1]), stratum, copy, gap=max(1, int(count.min()) // 100))

    def hold_out(self, rows: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
        """Which of `rows` to hold out: that fraction of each stratum's units, but never all of them."""
        rank, count, _ = self._deal(rows, rng)
        return rank < np.minimum(np.maximum(np.floor(fraction * count + 0.5), 1), count - 1)

    def folds(self, rows: np.ndarray, n_folds: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Which of `rows` each fold holds out. A stratum's only unit is in none of them."""
        rank, count, stratum = self._deal(rows, rng)
        n_folds = min(n_folds, max(2, int(np.median(count))))
        # Starting each stratum at another fold evens out the folds' sizes.
        fold = np.where(count > 1, (rank * n_folds // count + stratum) % n_folds, -1)
        return [fold == number for number in range(n_folds)]

    def touching(self, held_out: np.ndarray) -> np.ndarray:
        """Which rows of the data set would give the `held_out` rows away."""
        is_tied = np.isin(self.unit, self.unit[held_out])
        if self.gap:
            is_tied = np.convolve(is_tied, np.ones(2 * self.gap + 1))[self.gap : -self.gap] > 0
        return is_tied | np.isin(self.copy, self.copy[held_out])

    def _deal(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row: its unit's random rank in its stratum, the units in that stratum, and the stratum."""
        _, first, unit = np.unique(self.unit[rows], return_index=True, return_inverse=True)
        stratum = self.stratum[rows][first]
        stratum[unit[self.stratum[rows] != stratum[unit]]] = -1  # Mixed units form a stratum of their own.
        if self.gap:
            rank, count = ranks_within(stratum)
            rank = (rank + (rng.random() * count).astype(int)) % count
        else:
            rank, count = ranks_within(stratum, rng)
        return rank[unit], count[unit], stratum[unit]


def ranks_within(strata: np.ndarray, rng: np.random.Generator | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each item's rank in its stratum, at random or else in order, and the size of that stratum."""
    _, stratum, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    order = np.arange(len(strata)) if rng is None else rng.permutation(len(strata))
    order = order[np.argsort(stratum[order], kind="stable")]
    rank = np.empty(len(strata), np.int64)
    rank[order] = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return rank, sizes[stratum]
