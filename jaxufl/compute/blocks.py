"""Whole-array operations a block of rows at a time, so that they need no temporary of the array's size."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from jaxufl.compute import memory
from jaxufl.compute.executor import parallel_map

_BLOCK_VALUES = 1 << 18
_LEAST_ROW_VALUES = 64  # A function of narrow rows may have wide temporaries, such as distances.
_SHARES = 8


class Rows(Protocol):
    """An array, or anything that yields one when indexed."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: Any) -> Any: ...


class LazyRows:
    """Rows that are computed as they are read, so that they are never all held at once."""

    def __init__(self, shape: tuple[int, ...], read: Callable[[Any], np.ndarray]) -> None:
        self.shape, self._read = shape, read

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        return self._read(index)


def flat(x: Rows) -> Rows:
    """Each row as a vector."""
    width = math.prod(x.shape[1:])
    if isinstance(x, np.ndarray):
        return x.reshape(len(x), width)
    return x if len(x.shape) == 2 else LazyRows((len(x), width), lambda index: x[index].reshape(-1, width))


def subset(x: Rows, indices: np.ndarray) -> Rows:
    """`x[indices]`, read from `x` only when it is indexed."""
    return LazyRows((len(indices), *x.shape[1:]), lambda index: x[indices[index]])


def row_slices(n_rows: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def sample_rows(n_rows: int, most: int) -> np.ndarray:
    """Sorted indices of at most `most` rows, the same in every call. Every n-th row would miss rows that alternate."""
    return np.arange(n_rows) if n_rows <= most else np.sort(np.random.default_rng(0).choice(n_rows, most, False))


def blocks(shape: tuple[int, ...], n_values: int = _BLOCK_VALUES) -> list[slice]:
    """Slices of rows with about `n_values` each; by default few enough to stay in the cache."""
    return row_slices(shape[0], max(1, n_values // max(1, math.prod(shape[1:]))))


def sum_over_blocks(term: Callable[[slice], np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The sum of `term` over blocks of rows. The order is fixed, so the rounding does not depend on the cores."""
    parts = blocks(shape)
    shares = [parts[first::_SHARES] for first in range(min(_SHARES, len(parts)))]
    return functools.reduce(np.add, parallel_map(lambda share: functools.reduce(np.add, map(term, share)), shares))


def column_means(x: Rows) -> np.ndarray:
    return sum_over_blocks(lambda rows: np.asarray(x[rows]).sum(0, dtype=np.float64), x.shape) / len(x)


def build(
    rows_at: Callable[[slice], np.ndarray], shape: tuple[int, ...], dtype: Any, row_values: int = 0
) -> np.ndarray:
    """An array under the memory limit, whose rows come from `rows_at`, which works on `row_values` for each."""
    result = memory.empty(shape, dtype)
    parts = blocks((shape[0], max(row_values, math.prod(shape[1:]))))
    parallel_map(lambda rows: np.copyto(result[rows], rows_at(rows), "unsafe"), parts)
    return result


def mapped(function: Callable[[np.ndarray], np.ndarray], x: Rows) -> np.ndarray:
    """`function(x)`, for a function that treats each row alone."""
    head = function(x[:1])
    shape, row_values = (len(x), *head.shape[1:]), max(math.prod(x.shape[1:]), _LEAST_ROW_VALUES)
    return head if len(x) <= 1 else build(lambda rows: function(x[rows]), shape, head.dtype, row_values)


def take(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`x[rows]` for indices or a mask, as a view where the rows are consecutive."""
    indices = np.flatnonzero(rows) if rows.dtype == bool else rows
    if len(indices) and (np.diff(indices) == 1).all():
        return x[indices[0] : indices[-1] + 1]
    return build(lambda part: x[indices[part]], (len(indices), *x.shape[1:]), x.dtype)


def concatenate(parts: Sequence[np.ndarray]) -> np.ndarray:
    shape = (sum(map(len, parts)), *parts[0].shape[1:])
    return np.concatenate(parts, out=memory.empty(shape, np.result_type(*parts)))


def contiguous(x: np.ndarray, dtype: Any = None) -> np.ndarray:
    """`np.ascontiguousarray`."""
    dtype = dtype or x.dtype
    return x if x.flags.c_contiguous and x.dtype == dtype else build(x.__getitem__, x.shape, dtype)


def any_rows(test: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    """For each row, whether the element-wise `test` holds anywhere in it."""
    found = np.zeros(len(x), bool)
    for rows in blocks(x.shape):
        if (holds := test(x[rows])).any():
            found[rows] = holds.reshape(len(holds), -1).any(1)
    return found
