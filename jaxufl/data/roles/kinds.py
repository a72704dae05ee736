"""Telling numbers from categories, dates and free text."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jaxufl.data import limits, numbers
from jaxufl.data.layout import Column
from jaxufl.data.table import SCREENED_ROWS, Table
from jaxufl.data.text import flag, fold, spelling

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = r"[0-3]?\d(st|nd|rd|th)?", r"(\d{4}|\d{2})"
_DATE = re.compile(
    rf"([a-z]{{3,9}},? )?(\d{{4}}[-/.年] ?[01]?\d[-/.月] ?{_DAY}日?|{_DAY}[-/.] ?{_DAY}[-/.] ?{_YEAR}"
    rf"|{_DAY}\.?[-/ ]?{_MONTH}[-/, ]*{_YEAR}|{_MONTH} {_DAY},? {_YEAR})([t, ].*)?"
)
_DATE_NAME = re.compile(r"(^|[\W_])(?i:date|datum|fecha|datetime|timestamp|dob|birthdate)($|[\W_A-Z])|[a-z]Date$")
_SERIAL_DAYS, _PACKED_DAYS = (10_000, 80_000), (1900_01_01, 2100_12_31)  # Excel's 45352, and 20240301.
_NUMBER_WITH_UNIT = re.compile(r"[^\w\s]{0,2}\s?\d[\d.,\s]*[^\d]{0,5}")
_CODE = re.compile(r"[a-z].*\d{3}.*|\d{4,}[a-z]|\d+[-/]\d+[-/\d]*", re.IGNORECASE)
_BOUND = re.compile(r"\d+ ?\+|[<>≤≥]=? ?\d+|\d+ ?- ?\d+|\d+ ?(or ?)?more")
_FEW_VALUES, _MOST_LEVELS = 10, 20


def is_date(table: Table, name: str) -> bool:
    """Whether a column holds dates: as such, as text, or as numbers under a date's name."""
    cells = table.columns[name]
    if cells.dtype.kind == "M":
        return True
    is_named = bool(_DATE_NAME.search(name))
    if not (is_named or table.is_text(name)):
        return False
    head = cells[~pd.isna(cells)][:50]
    texts = [fold(cell) for cell in head if not numbers.is_blank(str(cell))]
    n_dates = sum(bool(_DATE.fullmatch(text)) or (is_named and _is_day_number(text)) for text in texts)
    return n_dates > 0.8 * len(texts)


def holds_remarks(table: Table, name: str) -> bool:
    """Whether a column of text is named as remarks, which are often written by someone who knows the label."""
    return is_named_remarks(name) and bool(table.numbers(name, n_rows=SCREENED_ROWS)[1].any())


def is_named_remarks(name: str) -> bool:
    return bool(re.fullmatch("remarks?|notes|comments?", fold(name)))


def feature(table: Table, name: str, missing_values: Sequence[str]) -> Column | None:
    """A column as numbers or categories; None if it is free text or codes. Numbers with stray text are refused."""
    if not table.is_text(name) and table.columns[name].dtype.kind in "biuf":
        return Column(name)
    if len(table.rows) > 2 * SCREENED_ROWS and _is_plainly_free_text(table.take(slice(SCREENED_ROWS)), name):
        return None
    values, is_text = table.numbers(name, missing_values)
    if not is_text.any():
        is_list = table.decimal == "." and numbers.are_lists(table.columns[name][:SCREENED_ROWS])
        return categories(table, name, missing_values) if is_list else Column(name)
    found = _values(table, name, missing_values)
    if np.sum(~np.isnan(values)) >= is_text.sum():
        words = {spelling(cell) for cell in pd.unique(table.columns[name][is_text])}
        is_whole = not np.any(values > np.floor(values))
        is_level = is_text.sum() >= 3 * len(words) or all(_BOUND.fullmatch(word) for word in words)
        if is_whole and is_level and len(found) <= min(_MOST_LEVELS, len(values) / 2):
            return Column(name, found)
        if is_whole and sum(bool(_CODE.fullmatch(word)) for word in words) >= max(3, len(words) / 2):
            return None if _are_many(found, len(values)) else Column(name, found)
    elif sum(bool(_NUMBER_WITH_UNIT.fullmatch(value)) for value in found) <= max(_FEW_VALUES, len(found) / 2):
        return None if _are_many(found, is_text.sum()) or len(found) == len(values) > 3 else Column(name, found)
    raise table.bad_cell(name, is_text, remedy=f" or {flag('categorical', [name])}")


def categories(table: Table, name: str, missing_values: Sequence[str]) -> Column | None:
    """A column as categories, whatever it holds; None if it has too many."""
    found = _values(table, name, missing_values)
    return Column(name, found) if 0 < len(found) <= limits.MAX_CATEGORIES else None


def _values(table: Table, name: str, missing_values: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted(set(map(spelling, table.coded(name, missing_values).values)) - set(missing_values)))


def _are_many(values: Sequence[str], n_cells: int) -> bool:
    return len(values) > min(limits.MAX_CATEGORIES, max(_FEW_VALUES, n_cells / 2))


def _is_plainly_free_text(head: Table, name: str) -> bool:
    """Parsing a million different names would take longer than reading them."""
    words = [cell for cell in pd.unique(head.columns[name]) if isinstance(cell, str) and re.search(r"^[^\W\d]", cell)]
    return len(words) > len(head.rows) / 2


def _is_day_number(text: str) -> bool:
    value = numbers.parse(text, ".")
    return value is not None and any(low <= value <= high for low, high in (_SERIAL_DAYS, _PACKED_DAYS))
