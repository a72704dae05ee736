"""A table as it was read, and the numbers in its columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jaxufl.data import numbers
from jaxufl.data.coded import Coded
from jaxufl.data.layout import made_up_name
from jaxufl.data.text import listing, tidy


@dataclass(frozen=True)
class Table:
    """Cells under unique column names.

    Attributes:
        frame: The cells, indexed by the row numbers that messages should give.
        has_names: False if the names were made up.
        decimal: The decimal mark, if the source shows it.
    """

    frame: pd.DataFrame
    has_names: bool = True
    decimal: str | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, frame: Any) -> Table:
        """The table in a DataFrame, or in rows without names."""
        if not hasattr(frame, "columns"):
            frame = pd.DataFrame(frame)
        elif not isinstance(frame, pd.DataFrame):
            frame = pd.DataFrame({name: np.asarray(frame[name]) for name in frame.columns})
        has_names = list(frame.columns) != list(range(frame.shape[1]))
        names = column_names(list(frame.columns) if has_names else [""] * frame.shape[1])
        return cls(frame.set_axis(names, axis=1).set_axis(range(1, len(frame) + 1)), has_names)

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    @cached_property
    def columns(self) -> dict[str, pd.Series]:
        """Each column by name; with thousands of them, asking the frame every time is slow."""
        return dict(self.frame.items())

    def coded(self, name: str) -> Coded:
        return Coded.of(self.columns[name])

    def typed_numbers(self, names: Sequence[str]) -> np.ndarray | None:
        """These columns in one step, if none has cells to parse. For one row, that saves most of the time."""
        frame = self.frame if list(names) == self.names else self.frame[list(names)]
        is_typed = all(dtype.kind in "biuf" for dtype in frame.dtypes)
        return frame.to_numpy(np.float64, na_value=np.nan) if is_typed else None

    def numbers(self, name: str, missing_values: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """A column's numbers, with NaN for any other cell, and which of its cells hold text instead."""
        column = self.columns[name]
        if column.dtype.kind in "biuf":
            return column.to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), bool)
        codes, cells = pd.factorize(column)
        texts = [cell for cell in cells if isinstance(cell, str)]
        decimal = self.decimal or numbers.decimal_mark(texts)
        if decimal is None:
            numbers.refuse_ambiguous((text for text in texts if "," in text), f"Column '{name}'")

        def parse(cell: Any) -> float | None:
            if tidy(cell) in missing_values:
                return np.nan
            return numbers.parse(str(cell), decimal if decimal and isinstance(cell, str) else ".")

        parsed = [*map(parse, cells), np.nan]
        return np.array(parsed, dtype=np.float64)[codes], np.array([value is None for value in parsed])[codes]

    def not_a_number(self, name: str, is_text: np.ndarray) -> ValueError:
        cells = self.columns[name][is_text]
        return ValueError(
            f"Column '{name}' should hold numbers, but row {cells.index[0]} has '{cells.iloc[0]}'. "
            "Correct it, or pass it in --missing_values, or the column in --ignore_columns."
        )


def column_names(header: Sequence[object]) -> list[str]:
    """Tidy names, with `column1` and so on where the header is blank."""
    names = [tidy(cell) or made_up_name(position) for position, cell in enumerate(header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"More than one column is called {listing(repeated)}. Give each its own name.")
    return names
