"""What the training rows looked like: enough to fill gaps and to notice strange input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxufl.compute.blocks import blocks, sample_rows
from jaxufl.compute.scaling import fit_table_tails
from jaxufl.data.text import listing

_SAMPLE_ROWS = 500
_MEDIAN_ROWS = 1024
_FOLD = 64
_MISSING_CODES = (-99, -32768, *(sign * (10**digits - 1) for sign in (-1, 1) for digits in range(3, 10)))


@dataclass(frozen=True)
class Ranges:
    """A summary of the training rows.

    Attributes:
        mean: Each column's mean, which fills its missing cells; its median, if it is skewed or has wild cells.
            Empty for images.
        low: Each column's least value; a single one for pixels, which share a scale.
        high: The greatest values, likewise.
        small_row: The mean magnitude below which a row is unusually small.
    """

    mean: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    small_row: float

    @classmethod
    def of(cls, x: np.ndarray) -> Ranges:
        sizes = _row_sizes(x)
        small_row = float(min(np.quantile(sizes, 0.05), np.median(sizes) / 3))
        if x.ndim > 2:
            return cls((), (float(x.min()),), (float(x.max()),), small_row)
        sums, counts = np.zeros((2, x.shape[1]))
        for rows in blocks(x.shape):
            is_present = ~np.isnan(x[rows])
            sums += x[rows].sum(axis=0, where=is_present, dtype=np.float64)
            counts += is_present.sum(axis=0)
        mean = sums / np.maximum(counts, 1)
        low, high = _extremes(x, axis=None if x.dtype == np.uint8 else 0)
        if x.dtype != np.uint8 and (tails := fit_table_tails(x, low, high)[0]) is not None:
            mean[tails.is_tamed] = np.nanmedian(x[sample_rows(len(x), _MEDIAN_ROWS)][:, tails.is_tamed], axis=0)
        return cls(tuple(mean.tolist()), tuple(low.tolist()), tuple(high.tolist()), small_row)

    @cached_property
    def _bounds(self) -> np.ndarray:
        return np.array([self.low, self.high])

    def notes(self, x: np.ndarray, names: Sequence[str]) -> list[str]:
        """Say where `x` lies beyond the training range by more than that range's width."""
        low, high = self._bounds
        new_low, new_high = _extremes(x, axis=0 if len(low) > 1 else None)
        width = high - low
        columns = np.flatnonzero((width > 0) & ((new_low < low - width) | (new_high > high + width))).tolist()
        if len(columns):
            first = columns[0]
            where = f" in {listing(names[column] for column in columns)}" if len(names) == len(low) else ""
            return [
                f"The input is out of the training range{where}: {new_low[first]:g} to {new_high[first]:g} "
                f"against {low[first]:g} to {high[first]:g}. Check its units."
            ]
        if np.median(_row_sizes(x)) < self.small_row:
            return ["The input is out of the training range: its values are much smaller. Check its units."]
        return []


def missing_code_notes(x: np.ndarray, names: Sequence[str]) -> list[str]:
    """Name the columns where a value such as -9999 lies far from all the others."""
    suspects: dict[float, list[str]] = {}
    for extremes in _extremes(x, axis=0):
        for column in np.flatnonzero(np.isin(extremes, _MISSING_CODES)).tolist():
            code, values = extremes[column], x[:, column].astype(np.float64)
            rest = values[(values != code) & ~np.isnan(values)]
            if len(rest) and np.abs(rest - code).min() > np.ptp(rest) / 2:
                suspects.setdefault(code, []).append(names[column])
    return [
        f"{code:.0f} lies far from the other values of {listing(columns)}; "
        f"if it marks a missing value, pass --missing_values={code:.0f}."
        for code, columns in suspects.items()
    ]


def _extremes(x: np.ndarray, axis: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest values, ignoring NaN; 0 where there are none."""
    if axis == 0 and len(x) > _FOLD**2 and x.flags.c_contiguous:  # NumPy reduces long rows several times quicker.
        end = len(x) // _FOLD * _FOLD
        folded = x[:end].reshape(end // _FOLD, -1)
        x = np.vstack([*(pick.reduce(folded).reshape(_FOLD, -1) for pick in (np.fmin, np.fmax)), x[end:]])
    low, high = (np.atleast_1d(pick.reduce(x, axis=axis)).astype(np.float64) for pick in (np.fmin, np.fmax))
    return _nan_to_zero(low), _nan_to_zero(high)


def _row_sizes(x: np.ndarray) -> np.ndarray:
    sample = x[:: max(1, len(x) // _SAMPLE_ROWS)]
    return np.abs(_nan_to_zero(sample.reshape(len(sample), -1).astype(np.float64))).mean(axis=1)


def _nan_to_zero(values: np.ndarray) -> np.ndarray:
    """Several times quicker than `np.nan_to_num`, which counts when rows are predicted one at a time."""
    return np.where(np.isnan(values), 0, values)
