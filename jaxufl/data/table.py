"""A table as it was read, and the numbers in its columns. Importing this imports pandas."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jaxufl.data import numbers
from jaxufl.data.coded import Coded
from jaxufl.data.layout import made_up_name
from jaxufl.data.options import TRANSPOSE_HINT
from jaxufl.data.text import flag, listing, spelling, tidy

UNSAVED_FORMULA = "a formula without a saved value"
ERROR_CELL = re.compile(rf"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!)|{UNSAVED_FORMULA}")
SCREENED_ROWS = 5_000  # Enough to show what kind of cells a column holds.
_FEW_ROWS = 100


@dataclass(frozen=True)
class Table:
    """Cells under unique column names.

    Attributes:
        columns: Each column's cells: numbers, times, or objects with None or NaN where they are empty.
        rows: The row numbers that messages should give.
        has_names: False if the names were made up.
        decimal: The decimal mark for columns that do not show their own, if the source shows one.
        declared: The columns that the source itself declares to be categories.
        letters: Each column's letters, in a workbook.
        skipped: Digests of the rows that the user asked to skip.
        room: The array in whose columns the numeric ones lie, if the table is long. Encoding may overwrite it.
        has_types: False for a text file, where 1.0 may just be a 1 in a column with gaps.
        usual_label: The column that is the label by the format's convention, if it has one.
        sheet: The workbook's sheet.
    """

    columns: Mapping[str, np.ndarray]
    rows: np.ndarray
    has_names: bool = True
    decimal: str | None = None
    declared: frozenset[str] = frozenset()
    letters: Mapping[str, str] = field(default_factory=dict)
    skipped: tuple[str, ...] = ()
    room: np.ndarray | None = None
    has_types: bool = True
    usual_label: str | None = None
    sheet: str | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, frame: Any) -> Table:
        """The table in a DataFrame, or in rows without names. A column of vectors becomes several columns."""
        if not hasattr(frame, "columns"):
            frame = pd.DataFrame(frame)
        elif not isinstance(frame, pd.DataFrame):
            frame = pd.DataFrame({name: np.asarray(frame[name]) for name in frame.columns})
        header, dtypes = frame.columns.tolist(), frame.dtypes.tolist()
        has_names = header != list(range(len(header)))
        names = column_names(header if has_names else [""] * len(header))
        columns: dict[str, np.ndarray] = {}
        for name, cells in zip(names, _arrays(frame, dtypes), strict=True):
            columns |= _without_lists(name, cells) if cells.dtype == object else {name: cells}
        declared = (name for name, dtype in zip(names, dtypes, strict=True) if isinstance(dtype, pd.CategoricalDtype))
        return cls(columns, np.arange(1, len(frame) + 1), has_names, declared=frozenset(declared))

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def take(self, rows: np.ndarray | slice, note: str | None = None) -> Table:
        """The rows of a slice or a mask, with a note on the others."""
        if isinstance(rows, np.ndarray) and rows.all():
            return self
        columns = {name: cells[rows] for name, cells in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[rows], notes=(*self.notes, note) if note else self.notes)

    def without(self, names: Collection[str]) -> Table:
        return replace(self, columns={name: cells for name, cells in self.columns.items() if name not in names})

    def renamed(self, names: Sequence[str]) -> Table:
        letters = dict(zip(names, map(self.letters.__getitem__, self.columns), strict=True)) if self.letters else {}
        return replace(self, columns=dict(zip(names, self.columns.values(), strict=True)), letters=letters)

    def is_text(self, name: str) -> bool:
        return self.columns[name].dtype == object

    def is_empty(self, name: str) -> bool:
        cells = self.columns[name]
        return bool(pd.isna(cells[:_FEW_ROWS]).all() and pd.isna(cells).all())

    def has_fractions(self, name: str) -> bool:
        values = self.numbers(name, n_rows=SCREENED_ROWS)[0]
        return bool(np.any(values > np.floor(values)))

    def counts(self, name: str, n_rows: int | None = None) -> np.ndarray:
        """How often each of a column's values occurs, in all rows or in the first few."""
        return np.bincount(pd.factorize(self.columns[name][:n_rows])[0] + 1)[1:]

    def coded(self, name: str, missing_values: Sequence[str] = ()) -> Coded:
        """A column's values, for use as labels, groups or categories. A spreadsheet's errors are refused."""
        if name not in self._coded:
            self._coded[name] = Coded.of(self.columns[name])
            if not self.has_types and self.columns[name].dtype.kind == "f":
                self._coded[name] = self._coded[name].mapped(spelling)
        cells = self._coded[name]
        errors = [value for value in cells.values if isinstance(value, str) and ERROR_CELL.fullmatch(value)]
        if errors := [value for value in errors if value not in missing_values]:
            raise self.bad_cell(name, cells.holds(errors), "values")
        return cells

    @cached_property
    def _coded(self) -> dict[str, Coded]:
        return {}

    def texts(self, name: str) -> np.ndarray:
        """A column's cells as text, quickly even if they are all different."""
        cells = self.columns[name]
        if cells.dtype.kind in "iu":
            return cells.astype(f"U{max(len(str(cells.min())), len(str(cells.max())))}")
        if pd.api.types.infer_dtype(cells, skipna=False) == "string" and re.fullmatch(r"[\w/-]*", "".join(cells), re.A):
            return cells.astype(str)
        coded = Coded.of(cells)
        return np.array([*map(spelling, coded.values), ""])[coded.codes]

    def numbers(
        self, name: str, missing_values: Sequence[str] = (), n_rows: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """A column's numbers, or its first few, with NaN for any other cell; and which cells hold text instead.

        A number that could be read in two ways is refused, unless `n_rows` says that this is only a look.
        """
        cells = self.columns[name][:n_rows]
        if cells.dtype.kind in "biuf":
            return cells.astype(np.float64, copy=False), np.zeros(len(cells), bool)
        if cells.dtype != object:
            return np.full(len(cells), np.nan), ~pd.isna(cells)
        if self.decimal != "," and (plain := numbers.parse_plain(cells)) is not None:
            return plain, np.zeros(len(cells), bool)
        codes, values = pd.factorize(cells)
        texts = [value for value in values if isinstance(value, str)]
        decimal = numbers.decimal_mark(texts) or self.decimal
        if decimal is None and n_rows is None:
            numbers.refuse_ambiguous((text for text in texts if "," in text), name)

        def parse(cell: Any) -> float | None:
            if missing_values and tidy(cell) in missing_values:
                return np.nan
            return numbers.parse(str(cell), decimal if decimal and isinstance(cell, str) else ".")

        parsed = [*map(parse, values), np.nan]
        return np.array(parsed, dtype=np.float64)[codes], np.array([value is None for value in parsed])[codes]

    def bad_cell(self, name: str, is_bad: np.ndarray, expected: str = "numbers", remedy: str = "") -> ValueError:
        """The error for the first of these cells."""
        row, cell = self.rows[is_bad.argmax()], tidy(self.columns[name][is_bad.argmax()])
        place = f"row {row}" + (f" (cell {self.letters[name]}{row})" if name in self.letters else "")
        start = f"Column '{name}' should hold {expected}, but {place} has"
        if cell == UNSAVED_FORMULA:
            return ValueError(f"{start} {cell}. Open the workbook in a spreadsheet and save it again.")
        return ValueError(
            f"{start} {listing([cell])}. Correct it, or pass it in --missing_values, "
            f"or pass {flag('ignore_columns', [name])}{remedy}."
        )


def column_names(header: Sequence[object]) -> list[str]:
    """Tidy names, with `column1` and so on where the header is blank. Only numbers, such as wavelengths, may repeat."""
    names = [tidy(cell) or made_up_name(position) for position, cell in enumerate(header)]
    if len(set(names)) == len(names):
        return names
    counts = Counter(names)
    if repeated := [name for name, count in counts.items() if count > 1 and not numbers.is_number(name)]:
        hint = f" {TRANSPOSE_HINT}" if max(counts.values()) > 2 else ""
        raise ValueError(f"More than one column is called {listing(repeated)}. Give each its own name.{hint}")
    return column_names(numbered(names))


def numbered(names: Sequence[str]) -> list[str]:
    """The names, with a number after each that has come before."""
    seen, unique = Counter[str](), []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 or not name else f"{name} ({seen[name]})")
    return unique


def _arrays(frame: pd.DataFrame, dtypes: Sequence[Any]) -> list[np.ndarray]:
    """Each column as an array. Asking pandas for them one by one would take most of the time of one prediction."""
    is_number = [isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes]
    if all(is_number) and len(set(dtypes)) == 1:
        return list(frame.to_numpy().T)
    if len(frame) > _FEW_ROWS or any(dtype.kind in "mM" for dtype in dtypes):
        return [cells.to_numpy(None if isinstance(cells.dtype, np.dtype) else object) for _, cells in frame.items()]
    columns = zip(frame.to_numpy(object).T, dtypes, is_number, strict=True)
    return [cells.astype(dtype) if is_typed else cells for cells, dtype, is_typed in columns]


def _without_lists(name: str, cells: np.ndarray) -> dict[str, np.ndarray]:
    """Lists of one length as a column for each place; any other nested cells as text."""
    is_filled = ~pd.isna(cells)
    if not is_filled.any() or not isinstance(cells[is_filled.argmax()], list | np.ndarray | dict):
        return {name: cells}
    try:
        vectors = np.array(cells[is_filled].tolist(), np.float64).reshape(is_filled.sum(), -1)
    except (TypeError, ValueError):
        return {
            name: np.array([str(cell) if has else None for cell, has in zip(cells, is_filled, strict=True)], object)
        }
    columns = np.full((vectors.shape[1], len(cells)), np.nan)
    columns[:, is_filled] = vectors.T
    return {f"{name}[{place}]": column for place, column in enumerate(columns)}
