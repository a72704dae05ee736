"""Centring and scaling: on the host and at the input's precision, so that a column like 1.7e9 + (0..60) survives."""

from typing import Any, NamedTuple

import numpy as np

from jaxufl.compute import memory
from jaxufl.compute.blocks import blocks, column_means, sum_over_blocks
from jaxufl.compute.threads import thread_map


class Scaling(NamedTuple):
    """x -> (x - offset) / scale. A constant column has an infinite scale, so it becomes zero."""

    offset: np.ndarray
    scale: np.ndarray

    def apply(self, x: np.ndarray) -> np.ndarray:
        scaled, precision = memory.empty(x.shape), np.result_type(x, np.float32)
        offset, scale = self.offset.astype(precision), self.scale.astype(precision)
        is_in_place, divides = precision == scaled.dtype, (scale != 1).any()

        def fill(rows: slice) -> None:
            centred = np.subtract(x[rows], offset, out=scaled[rows] if is_in_place else None)
            if divides or not is_in_place:
                np.divide(centred, scale, out=scaled[rows], casting="same_kind")

        thread_map(fill, blocks(x.shape))
        return scaled

    def invert(self, scaled: np.ndarray) -> np.ndarray:
        return scaled * np.where(np.isinf(self.scale), 0, self.scale) + self.offset


class Scaled:
    """Rows that are scaled as they are read, so that 8-bit images are never all held as floats."""

    def __init__(self, x: np.ndarray, scaling: Scaling) -> None:
        self.x, self.scaling, self.shape = x, scaling, x.shape

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self.scaling.apply(self.x[rows])


def fit_scaling(x: np.ndarray, kind: str) -> Scaling:
    """Learns a scaling of the given kind. Offsets and scales are single numbers, or one for each flat column.

    "range" maps images to [0, 1] as a whole and tables column by column. "auto" takes that for images
    and for tables of bounded intensities, where dividing by a rare pixel's deviation would amplify
    noise, and "standard" for other tables.
    """
    if kind == "none":
        return Scaling(np.zeros(()), np.ones(()))
    as_a_whole = x.ndim > 2 and kind in ("auto", "range")
    x = x.reshape(len(x), -1)
    if kind == "center":
        return Scaling(column_means(x), np.ones(()))
    low, high = thread_map(lambda end: np.asarray(end(axis=None if as_a_whole else 0), np.float64), (x.min, x.max))
    constant = high - low <= 4 * np.spacing(np.abs(high))
    if as_a_whole or kind == "range" or (kind == "auto" and _holds_intensities(low, high)):
        return Scaling(low, np.where(constant, np.inf, high - low))
    mean, variance = column_moments(x)
    return Scaling(mean, np.where(constant, np.inf, np.sqrt(variance)))


def column_moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and variance, without a temporary of x's size."""
    mean = column_means(x)

    def squares(rows: slice) -> np.ndarray:
        centred = x[rows] - mean
        return np.einsum("ij,ij->j", centred, centred)

    return mean, sum_over_blocks(squares, x.shape) / len(x)


def _holds_intensities(low: np.ndarray, high: np.ndarray) -> bool:
    """Whether most columns start at the same floor and span most of the same range."""
    return bool(np.mean((low == low.min()) & (high - low > (high.max() - low.min()) / 2)) > 0.5)
