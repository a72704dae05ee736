"""Deciding, from the training table, what each column is."""

import re

import numpy as np

from jaxufl.data import limits
from jaxufl.data.layout import Column, Layout
from jaxufl.data.options import ID_NAMES, LABEL_NAMES, NO_LABEL, ReadOptions
from jaxufl.data.tables.table import Table, made_up_name
from jaxufl.data.text import find_name, fold, listing, require_name, spelling

_ID_SUFFIX = re.compile(r"([ _.-](?i:id)|[a-z]I[Dd])$")
_NUMBER_WITH_UNIT = re.compile(r"[^\w\s]{0,2}\s?\d[\d.,\s]*[^\d]{0,5}")
_FEW_VALUES = 10


def infer_layout(table: Table, options: ReadOptions) -> tuple[Layout, list[str]]:
    """The columns' roles, and notes on every guess."""
    group, label, names, notes = find_group_and_label(table, options)
    if label and options.label is None and table.columns[label].isna().all():
        raise ValueError(f"The label column '{label}' is empty. Name another with --label, or pass --label=none.")
    ids = [name for name in names if _is_id(table, name)]
    features, wordy, empty = [], [], []
    for name in (name for name in names if name not in ids):
        values, is_text = table.numbers(name, options.missing_values)
        n_numbers = np.sum(~np.isnan(values))
        if not is_text.any() and not _is_declared_category(table, name):
            if n_numbers:
                features.append(Column(name))
            else:
                empty.append(name)
        elif categories := _categories(table, name, is_text, n_numbers, options):
            features.append(Column(name, categories))
        else:
            wordy.append(name)
    if not features:
        raise ValueError(f"No column holds features: the table has {listing(table.names)}. Check its separators.")

    remarks = {
        "Left out as ids: {}.": ids,
        "Left out as text with too many different values: {}.": wordy,
        "Left out as empty: {}.": empty,
        "Encoded as one indicator for each category: {}.": [column.name for column in features if column.categories],
        "Used as a feature, though it counts the rows (see --ignore_columns): {}.": [
            column.name for column in features if _counts_rows(table, column.name)
        ],
        "Used as a feature, though named like a label (see --ignore_columns): {}.": [
            column.name for column in features if fold(column.name) in ("label", "target")
        ],
    }
    notes += [remark.format(listing(subjects)) for remark, subjects in remarks.items() if subjects]
    id_column = max(ids + wordy, key=lambda name: table.columns[name].nunique(), default=None)
    return Layout(tuple(table.names), table.has_names, tuple(features), label, group, id_column), notes


def find_group_and_label(table: Table, options: ReadOptions) -> tuple[str | None, str | None, list[str], list[str]]:
    """The group column, the label column, the other columns that are not ignored, and notes."""
    group = require_name(options.group, table.names, "--group") if options.group else None
    taken = {group, *(require_name(name, table.names, "--ignore_columns") for name in options.ignore_columns)}
    names = [name for name in table.names if name not in taken]
    label, notes = None, []
    if options.label not in (None, NO_LABEL):
        label = require_name(options.label, table.names, "--label")
    elif options.label is None and names:
        label = next(filter(None, (find_name(name, names) for name in LABEL_NAMES)), names[-1])
        notes.append(f"The label is the column '{label}'; --label names another.")
    return group, label, [name for name in names if name != label], notes


def _is_id(table: Table, name: str) -> bool:
    column = table.columns[name]
    is_unnamed = name == made_up_name(0) or name.startswith("Unnamed: ")
    if is_unnamed and not table.has_names:
        return _counts_rows(table, name)
    if fold(name) == "id" or _ID_SUFFIX.search(name):
        return True
    if is_unnamed or fold(name) in ID_NAMES:  # "NO" or "index" may also be a measurement.
        values, _ = table.numbers(name, ())
        return column.is_unique and not np.any(values % 1 > 0)
    return False


def _is_declared_category(table: Table, name: str) -> bool:
    return table.columns[name].dtype.name == "category"


def _counts_rows(table: Table, name: str) -> bool:
    column = table.columns[name]
    if column.dtype.kind not in "iuf" or len(column) < 4 or column.hasnans or column.iloc[0] not in (0, 1):
        return False
    return bool(np.all(np.diff(column.to_numpy(np.float64)) == 1))


def _categories(table: Table, name: str, is_text: np.ndarray, n_numbers: int, options: ReadOptions) -> tuple[str, ...]:
    """A text column's categories; none if it is free text. Numbers with stray text among them are refused."""
    values = {spelling(value) for value in table.coded(name).values} - set(options.missing_values)
    n_with_units = sum(bool(_NUMBER_WITH_UNIT.fullmatch(value)) for value in values)
    if _is_declared_category(table, name):
        return tuple(sorted(values)) if len(values) <= limits.MAX_CATEGORIES else ()
    if n_numbers >= is_text.sum() or n_with_units > max(_FEW_VALUES, len(values) / 2):
        raise table.not_a_number(name, is_text)
    is_free_text = len(values) > min(limits.MAX_CATEGORIES, max(_FEW_VALUES, is_text.sum() / 2))
    return () if is_free_text or len(values) == len(is_text) > 3 else tuple(sorted(values))
