"""Deciding, from the training table, what each column is."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxufl.data import labels, leaks, limits
from jaxufl.data.coded import Coded
from jaxufl.data.layout import Column, Layout
from jaxufl.data.options import LABEL_NAMES, NO_LABEL, ReadOptions
from jaxufl.data.samples import Origin
from jaxufl.data.tables import groups
from jaxufl.data.tables.table import Table
from jaxufl.data.text import find_name, flag, fold, listing, require_name, spelling

_NUMBER_WITH_UNIT = re.compile(r"[^\w\s]{0,2}\s?\d[\d.,\s]*[^\d]{0,5}")
_FEW_VALUES = 10
_IDS, _COUNTERS, _WORDY = "ids", "row numbers", "text with too many different values"


@dataclass(frozen=True)
class Target:
    """Labels that were given apart from the table, under their own name if they have one."""

    labels: Coded
    name: str | None = None


def infer_layout(table: Table, options: ReadOptions, target: Target | None = None) -> tuple[Layout, Origin, list[str]]:
    """The columns' roles, the reasons for them, and notes."""
    group, label, names = find_group_and_label(table, options)
    if label and options.label is None and table.columns[label].isna().all():
        raise ValueError(f"The label column '{label}' is empty. Name another with --label, or pass --label=none.")
    forced = {require_name(name, table.names, "--categorical") for name in options.categorical}
    kept = forced | {require_name(name, table.names, "--keep_columns") for name in options.keep_columns}
    left_out: dict[str, list[str]] = defaultdict(list, {"asked": list(options.ignore_columns)})
    if target and (own := _own_column(table, [name for name in names if name not in kept], target)):
        names.remove(own)
        left_out["the label's own column"].append(own)
    given = target.labels if target else table.coded(label) if label else None
    y = given and labels.without_marks(given, options)[0]

    features = []
    for name in names:
        role = _role(table, name, y, options, is_kept=name in kept, is_category=name in forced)
        if isinstance(role, Column):
            features.append(role)
        else:
            left_out[role].append(name)
    if not features:
        unused = [name for name in names if name in left_out[_IDS] + left_out[_COUNTERS]]
        remedy = f"{flag('keep_columns', unused)} would use ids." if unused else "Check its separators."
        raise ValueError(f"No column holds features: the table has {listing(table.names)}. {remedy}")

    naming = [*left_out[_IDS], *left_out[_WORDY], *left_out[_COUNTERS]]
    id_column = max(naming, key=lambda name: table.columns[name].nunique(), default=None)
    guess = groups.find_group(table, left_out[_IDS], y) if options.group is None else None
    left_out[_IDS] = [name for name in left_out[_IDS] if name != guess]
    layout = Layout(tuple(table.names), table.has_names, tuple(features), label, group or guess, id_column)
    origin = Origin("a table", (), label and f"the column '{label}'", layout.group, bool(guess), dict(left_out))
    alike = [column.name for column in features if fold(column.name) in ("label", "target")]
    notes = [f"Used as a feature, though named like a label (see --ignore_columns): {listing(alike)}."] if alike else []
    return layout, origin, notes


def find_group_and_label(table: Table, options: ReadOptions) -> tuple[str | None, str | None, list[str]]:
    """The group column that the user named, the label column, and the other columns that are not ignored."""
    group = options.named_group and require_name(options.group, table.names, "--group")
    taken = {group, *(require_name(name, table.names, "--ignore_columns") for name in options.ignore_columns)}
    names = [name for name in table.names if name not in taken]
    label = None
    if options.label not in (None, NO_LABEL):
        label = require_name(options.label, table.names, "--label")
    elif options.label is None and names:
        label = next(filter(None, (find_name(name, names) for name in LABEL_NAMES)), names[-1])
    return group, label, [name for name in names if name != label]


def _own_column(table: Table, names: Sequence[str], target: Target) -> str | None:
    """The column that the labels were taken from: the one of their name or, if they have none, of their values."""
    if target.name is not None and (table.has_names or target.name.isdigit()):
        position = int(target.name) if not table.has_names else len(table.names)
        return find_name(table.names[position] if position < len(table.names) else target.name, names)
    rows = np.flatnonzero(target.labels.codes >= 0)
    if not len(rows) or not names or not leaks.is_beyond_chance(target.labels.codes[rows], len(names)):
        return None
    wanted, first_row = target.labels.take(rows), table.frame.iloc[rows[0]].to_dict()
    for name in names:
        if spelling(first_row[name]) == spelling(wanted.values[wanted.codes[0]]):
            codes = Coded.joined([wanted, table.coded(name).take(rows)]).codes
            if np.array_equal(codes[: len(rows)], codes[len(rows) :]):
                return name
    return None


def _role(
    table: Table, name: str, y: Coded | None, options: ReadOptions, *, is_kept: bool, is_category: bool
) -> Column | str:
    """The feature that a column holds, or the reason to leave it out."""
    if not is_kept and (groups.is_id(table, name) or groups.is_unnamed_id(table, name, y)):
        return _IDS
    if is_category or _is_declared_category(table, name):
        values = {spelling(value) for value in table.coded(name).values} - set(options.missing_values)
        return Column(name, tuple(sorted(values))) if 0 < len(values) <= limits.MAX_CATEGORIES else _WORDY
    numbers, is_text = table.numbers(name, options.missing_values)
    n_numbers = np.sum(~np.isnan(numbers))
    if is_text.any():
        categories = _categories(table, name, is_text, n_numbers, options)
        return Column(name, categories) if categories else _WORDY
    if not n_numbers:
        return "empty"
    return _COUNTERS if not is_kept and leaks.counts_rows(numbers, y) else Column(name)


def _is_declared_category(table: Table, name: str) -> bool:
    return table.columns[name].dtype.name == "category"


def _categories(table: Table, name: str, is_text: np.ndarray, n_numbers: int, options: ReadOptions) -> tuple[str, ...]:
    """A text column's categories; none if it is free text. Numbers with stray text among them are refused."""
    values = {spelling(value) for value in table.coded(name).values} - set(options.missing_values)
    n_with_units = sum(bool(_NUMBER_WITH_UNIT.fullmatch(value)) for value in values)
    if n_numbers >= is_text.sum() or n_with_units > max(_FEW_VALUES, len(values) / 2):
        raise table.not_a_number(name, is_text)
    is_free_text = len(values) > min(limits.MAX_CATEGORIES, max(_FEW_VALUES, is_text.sum() / 2))
    return () if is_free_text or len(values) == len(is_text) > 3 else tuple(sorted(values))
