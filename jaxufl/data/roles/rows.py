"""Telling a table's samples from the empty rows, totals and footnotes around them."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from jaxufl.data.coded import Coded
from jaxufl.data.layout import Layout, made_up_name
from jaxufl.data.request import Request
from jaxufl.data.table import Table
from jaxufl.data.text import find_name, fold, listing

_TOTAL = re.compile(r"(grand )?(totals?|sum):?")


def trimmed(table: Table, request: Request) -> Table:
    """A file's table without the empty rows and unnamed columns that spreadsheets leave, or a last row of totals."""
    padding = []
    for position, name in reversed(list(enumerate(table.names))):
        if name == made_up_name(position) and table.is_empty(name):
            padding.append(name)
        elif not table.has_names:  # There, columns are matched by position, so only those at the end can go.
            break
    if request.keeps_rows and not table.has_names and request.layout:
        n_needed = len(request.layout.features)
        padding = padding[: max(0, len(table.names) - n_needed)]
    table = table.without(padding)
    if not request.keeps_rows:
        table = table.take(_others(table, _empty_rows(table, table.names)))
    return _without_total(table, request) if len(table.rows) > 2 else table


def without_remarks(table: Table, layout: Layout) -> Table:
    """Drop rows with neither a feature nor a label, such as a footnote in the id column."""
    names = [column.name for column in layout.features] + [layout.label] * bool(layout.label)
    remarks = _empty_rows(table, filter(None, names), as_numbers=set(layout.feature_names))
    note = f"Skipped rows with no features and no label: {listing(table.rows[remarks])}."
    return table.take(_others(table, remarks), note) if len(remarks) else table


def _empty_rows(table: Table, names: Iterable[str], as_numbers: Iterable[str] = ()) -> np.ndarray:
    """The positions of the rows that are empty in all these columns."""
    rows = np.arange(len(table.rows))
    for name in sorted(names, key=table.is_text):
        if not len(rows):
            break
        cells = (table.numbers(name)[0] if name in as_numbers and table.is_text(name) else table.columns[name])[rows]
        rows = rows[Coded.of(cells).codes < 0 if cells.dtype == object else pd.isna(cells)]
    return rows


def _others(table: Table, rows: np.ndarray) -> np.ndarray | slice:
    """All rows but these, as a slice where that is possible, since it copies nothing."""
    n_kept = len(table.rows) - len(rows)
    return slice(n_kept) if not len(rows) or rows[0] == n_kept else np.isin(table.rows, table.rows[rows], invert=True)


def _without_total(table: Table, request: Request) -> Table:
    """Drop a last row that calls itself a total, and either has gaps or holds a column's sum."""
    last = {name: cells[-1] for name, cells in table.columns.items()}
    for name, cell in last.items():
        if not (isinstance(cell, str) and _TOTAL.fullmatch(fold(cell))) or cell in table.texts(name)[:-1]:
            continue
        is_among_numbers = not table.take(slice(-1)).numbers(name, request.options.missing_values)[1].any()
        is_among_numbers &= not table.take(slice(-1)).is_empty(name)
        if request.keeps_rows:  # Every row that can be answered is.
            is_total = is_among_numbers and bool(request.layout and find_name(name, request.layout.feature_names))
        else:
            is_total = is_among_numbers or name == table.names[0] or any(_ends_in_sum(table, other) for other in last)
        if is_total:
            return table.take(slice(-1), f"Skipped the last row, '{cell}'.")
    return table


def _ends_in_sum(table: Table, name: str) -> bool:
    values = table.numbers(name)[0]
    is_usable = np.count_nonzero(values > 0) > 2 and not np.isinf(values).any()
    return bool(is_usable and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3))
