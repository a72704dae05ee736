"""Telling signals from tables and images, and bringing them to one shape: (n, length, channels)."""

from collections.abc import Sequence

import numpy as np

from jaxufl.compute import blocks

_LEAST_LENGTH, _MOST_CHANNELS = 20, 7
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 256, 1024
# Of `roughness`: below the first, columns are ordered; below the second, they are as smooth as a spectrum.
ORDERED, SMOOTH = 0.75, 0.02


def roughness(x: np.ndarray) -> float:
    """How much neighbouring columns differ, relative to any two. It is about 1 where their order means nothing."""
    start = max(0, x.shape[1] - _SAMPLE_COLUMNS) // 2
    sample = np.ma.masked_invalid(
        x[blocks.sample_rows(len(x), _SAMPLE_ROWS), start : start + _SAMPLE_COLUMNS].astype(np.float64)
    )
    if x.ndim == 3:
        sample = sample.transpose(0, 2, 1).reshape(-1, sample.shape[1])
    is_mostly_blank = np.mean(sample == sample.min()) > 0.3  # Such as pixels, counts or indicators.
    if sample.shape[1] < _LEAST_LENGTH or len(sample) < 3 or is_mostly_blank:
        return 1.0
    centred, order = sample - sample.mean(0), np.random.default_rng(0).permutation(sample.shape[1])

    def gap(columns: np.ndarray) -> float:
        first, second = columns[:, :-1], columns[:, 1:]
        return float(np.ma.median(np.square(first - second).sum(0) / (first**2 + second**2 + 1e-300).sum(0)))

    return gap(centred) / by_chance if (by_chance := gap(centred[:, order])) > 0 else 1.0


def are_signals(x: np.ndarray) -> bool:
    """Whether this is an array of a few long channels, or a table of series that end in empty cells."""
    if x.ndim == 3:
        return x.shape[1] <= _MOST_CHANNELS and x.shape[2] >= max(_LEAST_LENGTH, 4 * x.shape[1])
    if x.ndim != 2 or x.dtype.kind != "f" or not np.isnan(x[:, -1]).any():
        return False
    is_empty = np.isnan(x[blocks.sample_rows(len(x), _SAMPLE_ROWS)])
    is_padding = np.logical_and.accumulate(is_empty[:, ::-1], axis=1)
    return is_padding.sum() > 0.9 * is_empty.sum() and len(set(is_padding.sum(1))) > 2 and roughness(x) < ORDERED


def padded(series: Sequence[np.ndarray]) -> np.ndarray:
    """Series of shape (length,) or (channels, length) as one array, with NaN after the end of the shorter ones."""
    if len({each.shape[:-1] for each in series}) > 1:
        raise ValueError("The series have different numbers of channels.")
    x = np.full((len(series), *series[0].shape[:-1], max(each.shape[-1] for each in series)), np.nan)
    for row, values in zip(x, series, strict=True):
        row[..., : values.shape[-1]] = values
    return x


def has_unequal_lengths(x: np.ndarray) -> bool:
    return x.dtype.kind == "f" and bool(np.isnan(x[..., -1]).any())


def conform(x: np.ndarray, shape: Sequence[int], any_length: bool) -> np.ndarray:
    """Rows (n, length) or (n, channels, length) as signals of `shape`, with no gaps.

    A gap is bridged by a line, and a series that ends early holds its last value. With `any_length`, one that is longer
    than `shape` is squeezed to fit.
    """
    length, n_channels = shape
    is_flat = x.ndim == 2 and x.shape[1] == length * n_channels
    x = x.reshape(len(x), n_channels, length) if is_flat else x[:, None] if x.ndim == 2 else x
    if x.ndim != 3 or x.shape[1] != n_channels or not (any_length or x.shape[2] == length):
        raise ValueError(f"The training signals had (channels, length) = {n_channels, length}, not {x.shape[1:]}.")
    if x.shape[2] == length and np.isfinite([x.min(), x.max()]).all():
        return blocks.contiguous(np.moveaxis(x, 1, 2))
    if (is_bad := (np.isinf(x).any(2) | np.isnan(x).all(2)).any(1)).any():
        raise ValueError(f"Signal {is_bad.argmax() + 1:,} is empty or has an infinite value.")

    def mended(values: np.ndarray) -> np.ndarray:
        present = np.flatnonzero(~np.isnan(values))
        return np.interp(np.linspace(0, max(int(present[-1]), length - 1), length), present, values[present])

    return blocks.mapped(lambda rows: np.moveaxis(np.apply_along_axis(mended, 2, rows), 1, 2), x)
