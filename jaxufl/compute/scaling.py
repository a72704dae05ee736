"""Centring and scaling: on the host and at the input's precision, so that a column like 1.7e9 + (0..60) survives."""

from typing import NamedTuple

import numpy as np

from jaxufl.compute import memory
from jaxufl.compute.blocks import LazyRows, Rows, blocks, column_means, flat, mapped, sample_rows, sum_over_blocks
from jaxufl.compute.executor import parallel_map
from jaxufl.compute.tails import Tails, fit_pixel_tails, fit_tails

_TYPICAL_ROWS = 64
_SCALED_VALUES = 1 << 20


class Scaling(NamedTuple):
    """x -> (x - offset) / scale, after any `tails`. A constant column has an infinite scale, so it becomes zero."""

    offset: np.ndarray
    scale: np.ndarray
    tails: Tails | None = None

    def apply(self, x: np.ndarray) -> np.ndarray:
        scaled = memory.empty(x.shape)
        precision = np.result_type(x, np.float32 if self.tails is None else np.float64)
        offset, scale = self.offset.astype(precision), self.scale.astype(precision)
        is_in_place, divides = precision == scaled.dtype, (scale != 1).any()

        def fill(rows: slice) -> None:
            tamed = x[rows] if self.tails is None else self.tails.apply(x[rows])
            centred = np.subtract(tamed, offset, out=scaled[rows] if is_in_place else None)
            if divides or not is_in_place:
                np.divide(centred, scale, out=scaled[rows], casting="same_kind")

        parallel_map(fill, blocks(x.shape, _SCALED_VALUES))
        return scaled

    def log_slope(self, x: np.ndarray) -> np.ndarray:
        """Each flat row's log determinant of the Jacobian, which turns a density of scaled rows into one of x."""
        scale = np.broadcast_to(self.scale, x.shape[1:])
        slopes = np.full(len(x), -np.log(scale[np.isfinite(scale)]).sum())
        if (tails := self.tails) is not None:
            slopes -= np.log(np.hypot(x[:, tails.skewed] - tails.centre, tails.width)).sum(1)
        return slopes

    def invert(self, scaled: np.ndarray) -> np.ndarray:
        tamed = scaled * np.where(np.isinf(self.scale), 0, self.scale) + self.offset
        return tamed if self.tails is None else self.tails.invert(tamed)


def scaled(x: Rows, scaling: Scaling | Tails) -> Rows:
    """Rows that are scaled as they are read, so that 8-bit images are never all held as floats."""
    rows = flat(x)
    return LazyRows(x.shape, lambda index: scaling.apply(rows[index]).reshape(-1, *x.shape[1:]))


def fit_scaling(x: np.ndarray, kind: str) -> Scaling:
    """Learns a scaling of the given kind. Offsets and scales are single numbers, or one for each flat column.

    "range" maps images to [0, 1] as a whole and tables column by column. "auto" takes that for images
    and for tables of bounded intensities, where dividing by a rare pixel's deviation would amplify
    noise, and "standard" for other tables. Before either, "auto" tames wild cells and skewed columns.
    """
    if kind == "none":
        return Scaling(np.zeros(()), np.ones(()))
    table = x.reshape(len(x), -1)
    if kind == "center":
        return Scaling(column_means(table), np.ones(()))
    if x.ndim > 2 and kind != "standard":
        return _fit_to_images(table, tames=kind == "auto" and x.dtype != np.uint8)

    low, high = _extremes(table, axis=0)
    tails, by_range = fit_table_tails(table, low, high) if kind == "auto" else (None, kind == "range")
    if tails is not None:
        low, high = tails.apply(low), tails.apply(high)
    if by_range:
        return Scaling(low, _unless_constant(high - low, low, high), tails)
    mean, variance = column_moments(table if tails is None else scaled(table, tails))
    return Scaling(mean, _unless_constant(np.sqrt(variance), low, high), tails)


def column_moments(x: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and variance, without a temporary of x's size."""
    if hasattr(x, "column_moments"):  # A `Matrix` works them out where it lies.
        return x.column_moments
    mean = column_means(x)

    def squares(rows: slice) -> np.ndarray:
        centred = x[rows] - mean
        return np.einsum("ij,ij->j", centred, centred)

    return mean, sum_over_blocks(squares, x.shape) / len(x)


def feature_tails(features: np.ndarray, total_variance: float) -> Tails | None:
    """Tails for learned features, if a few rows hold most of the variance. Sparse codes are skewed, and harmlessly."""
    sample = features[sample_rows(len(features), _TYPICAL_ROWS)]
    usual = np.quantile(np.square(sample - np.median(sample, axis=0), dtype=np.float64).sum(1), 0.9, method="lower")
    return fit_tails(features, *_extremes(features, axis=0)) if total_variance > 2 * usual > 0 else None


def within_reach(scaling: Scaling, x: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Which rows, once scaled, are at most three times as long as the longest of the `reference` rows."""
    lengths = mapped(lambda rows: np.linalg.norm(scaling.apply(rows).astype(float), axis=1), x.reshape(len(x), -1))
    return lengths <= 3 * lengths[reference].max()


def _fit_to_images(table: np.ndarray, tames: bool) -> Scaling:
    lows, highs = _extremes(table, axis=1)
    low, high, tails = np.array(lows.min()), np.array(highs.max()), fit_pixel_tails(lows, highs)
    if not (tames and tails.is_clipped):
        return Scaling(low, _unless_constant(high - low, low, high))
    low, high = tails.apply(np.array([low, high]))
    return Scaling(np.array(low), _unless_constant(high - low, low, high), tails)


def fit_table_tails(table: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[Tails | None, bool]:
    """The table's tails, if it needs any, and whether it holds intensities."""
    tails = fit_tails(table, low, high)
    is_clean = ~tails.is_clipped
    holds_intensities = tails.is_tamed.mean() < 0.5 and _holds_intensities(low[is_clean], high[is_clean])
    if holds_intensities:  # A pixel that is rarely bright is not wild, so long as it stays in the others' range.
        tails = tails.only((low < low[is_clean].min()) | (high > high[is_clean].max()))
    return tails if tails.is_tamed.any() else None, bool(holds_intensities)


def _holds_intensities(low: np.ndarray, high: np.ndarray) -> bool:
    """Whether most columns start at the same floor and span most of the same range."""
    return bool(np.mean((low == low.min()) & (high - low > (high.max() - low.min()) / 2)) > 0.5)


def _extremes(table: np.ndarray, axis: int) -> list[np.ndarray]:
    parts = parallel_map(lambda rows: ((block := table[rows]).min(axis), block.max(axis)), blocks(table.shape))
    lows, highs = zip(*parts, strict=True)
    ends = (np.concatenate(lows), np.concatenate(highs)) if axis else (np.min(lows, 0), np.max(highs, 0))
    return [end.astype(np.float64) for end in ends]


def _unless_constant(scale: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.where(high - low <= 4 * np.spacing(np.abs(high)), np.inf, scale)
