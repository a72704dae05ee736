"""Labels and groups as a short list of values and a code for each row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxufl.data.text import spelling, tidy


@dataclass(frozen=True)
class Coded:
    """Row i holds `values[codes[i]]`, or nothing where its code is -1."""

    values: tuple[Any, ...]
    codes: np.ndarray

    @classmethod
    def of(cls, column: Any) -> Coded:
        """Code a sequence in which None, NaN and blank text stand for nothing."""
        # NumPy would turn a list's NaN into text, and pandas's integers with gaps into floats.
        has_numpy_type = isinstance(getattr(column, "dtype", None), np.dtype)
        array = np.asarray(column, dtype=None if has_numpy_type else object)
        if array.ndim == 2 and array.shape[1] == 1:
            array = array[:, 0]
        if array.ndim != 1:
            raise ValueError(f"Labels and groups need one value for each row, not the shape {array.shape}.")
        if array.dtype.kind in "biu":
            values, codes = np.unique(array, return_inverse=True)
        else:
            import pandas as pd

            codes, values = pd.factorize(array.astype(str) if array.dtype.kind in "SM" else array)
        return cls(tuple(values), codes).mapped(_plain)

    @classmethod
    def blank(cls, n_rows: int) -> Coded:
        return cls((), np.full(n_rows, -1))

    @classmethod
    def joined(cls, parts: Sequence[Coded]) -> Coded:
        """The parts' rows in turn, with values of one spelling under one code."""
        values: tuple[Any, ...] = ()
        codes = []
        for part in parts:
            codes.append(np.where(part.codes < 0, -1, part.codes + len(values)))
            values += part.values
        return cls(values, np.concatenate(codes)).mapped(lambda value: value)

    def mapped(self, change: Callable[[Any], Any]) -> Coded:
        """Change each value; None empties its rows. Values that no row holds are forgotten."""
        kept: dict[str, tuple[int, Any]] = {}
        recode = np.full(len(self.values) + 1, -1)
        for code in np.flatnonzero(self.counts()):
            if (value := change(self.values[code])) is not None:
                recode[code] = kept.setdefault(spelling(value), (len(kept), value))[0]
        return Coded(tuple(value for _, value in kept.values()), recode[self.codes])

    def take(self, rows: np.ndarray) -> Coded:
        return Coded(self.values, self.codes[rows]).mapped(lambda value: value)

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def holds(self, spellings: Sequence[str]) -> np.ndarray:
        """Which rows hold one of these values."""
        return np.array([spelling(value) in spellings for value in self.values] + [False])[self.codes]


def _plain(value: Any) -> bool | int | float | str | None:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, bool | int | float) else tidy(value) or None
