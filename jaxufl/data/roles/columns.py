"""Deciding, from the training table, what each column is."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from jaxufl.data import limits
from jaxufl.data.coded import Coded
from jaxufl.data.encoding.labels import as_classes
from jaxufl.data.layout import Column, Layout
from jaxufl.data.options import NO_GROUP, NO_LABEL, ReadOptions
from jaxufl.data.request import Request
from jaxufl.data.roles import groups, kinds, leaks
from jaxufl.data.roles.label import Target, by_name, find_label, own_column
from jaxufl.data.samples import Origin
from jaxufl.data.table import Table
from jaxufl.data.text import alike, find_name, flag, fold, listing, require_name

_MOST_NOTES = 3
_IDS, _COUNTERS, _DATES, _WORDY = "ids", "row numbers", "dates", "text with too many different values"


@dataclass(frozen=True)
class Roles:
    """A table's layout, the reasons for it, and notes."""

    layout: Layout
    origin: Origin
    notes: tuple[str, ...] = ()


def assign(table: Table, options: ReadOptions, target: Target | None = None) -> Roles:
    """Give each column of the training table its role. `target` holds labels that came apart from it."""
    group, names = free_columns(table, options)
    forced = {require_name(name, table.names, "--categorical") for name in options.categorical}
    kept = forced | {require_name(name, table.names, "--keep_columns") for name in options.keep_columns}
    label = find_label(table, [name for name in names if name not in options.keep_columns], options)
    names = [name for name in names if name != label]
    left_out: dict[str, list[str]] = defaultdict(list, {"asked": list(options.ignore_columns)})
    if target and (own := own_column(table, [name for name in names if name not in kept], target)):
        names.remove(own)
        left_out["the label's own column"].append(own)
    given = target.labels if target else table.coded(label, options.missing_values) if label else None
    y = as_classes(given, options)

    features = []
    for name in names:
        reason = None if name in kept else _reason_to_leave_out(table, name, y, options)
        column = None if reason else _feature(table, name, options, is_kept=name in kept, is_category=name in forced)
        if column:
            features.append(column)
        else:
            left_out[reason or _WORDY].append(name)
    if not features:
        unused = left_out[_IDS] + left_out[_COUNTERS]
        remedy = f"{flag('keep_columns', unused)} would use ids." if unused else "Check its separators."
        raise ValueError(f"No column holds features: the table has {listing(table.names)}. {remedy}")

    texts = {*left_out[_WORDY], *left_out[_DATES]}
    naming = [*left_out[_IDS], *(name for name in names if name in texts), *left_out[_COUNTERS]]
    id_column = max(naming, key=lambda name: len(naming) > 1 and len(table.counts(name)), default=None)
    guess = groups.find_group(table, left_out[_IDS], y) if options.group is None else None
    left_out[_IDS] = [name for name in left_out[_IDS] if name != guess]
    layout = Layout(tuple(table.names), table.has_names, tuple(features), label, group or guess, id_column)
    origin = Origin(
        "a table",
        label=label and f"the column '{label}'",
        group=layout.group,
        group_is_guess=bool(guess),
        left_out=dict(left_out),
    )
    notes = [
        f"The categories {listing(similar)} of '{column.name}' count as different, though they are nearly the same."
        for column in features
        if column.categories and (similar := alike(column.categories))
    ][:_MOST_NOTES]
    if named := [column.name for column in features if fold(column.name) in ("label", "target")]:
        notes.append(f"Used as a feature, though named like a label (see --ignore_columns): {listing(named)}.")
    return Roles(layout, origin, tuple(notes))


def by_width(table: Table, request: Request) -> Layout:
    """For a model trained on bare arrays: every column is a feature, unless there are ids or a label to spare."""
    names = table.names
    if len(names) != request.n_values:
        options = ReadOptions(label=NO_LABEL, group=NO_GROUP, missing_values=request.options.missing_values)
        layout = assign(table, options).layout
        names = [column.name for column in layout.features]
        if len(names) - 1 == request.n_values:
            label = find_name(request.options.label, names) or by_name(names) or names[-1]
            features = tuple(Column(name) for name in names if name != label)
            return Layout(layout.header, layout.has_names, features, label, None, layout.id)
        return Layout(layout.header, layout.has_names, tuple(map(Column, names)), id=layout.id)
    return Layout(tuple(names), table.has_names, tuple(map(Column, names)))


def free_columns(table: Table, options: ReadOptions) -> tuple[str | None, list[str]]:
    """The group column that the user named, and the other columns that are not ignored."""
    group = options.named_group and require_name(options.group, table.names, "--group")
    taken = {group, *(require_name(name, table.names, "--ignore_columns") for name in options.ignore_columns)}
    return group, [name for name in table.names if name not in taken]


def _reason_to_leave_out(table: Table, name: str, y: Coded | None, options: ReadOptions) -> str | None:
    if table.is_empty(name):
        return _IDS if groups.has_id_name(name) else "empty"
    if groups.is_id(table, name):
        return _IDS
    if name in table.declared:
        return _IDS if groups.is_unnamed_id(table, name, y) else None
    if kinds.is_date(table, name):
        return _DATES
    if kinds.holds_remarks(table, name):
        return "remarks"
    if groups.is_unnamed_id(table, name, y):
        return _IDS
    head, is_text = table.numbers(name, options.missing_values, leaks.SCREENED_ROWS)
    is_blank = bool(np.isnan(head).all())
    if is_text.any() or not (is_blank or leaks.may_count_rows(head[:, None])[0]):
        return None
    values, is_text = table.numbers(name, options.missing_values)
    if is_text.any():
        return None
    return "empty" if np.isnan(values).all() else _COUNTERS if leaks.counts_rows(values, y) else None


def _feature(table: Table, name: str, options: ReadOptions, *, is_kept: bool, is_category: bool) -> Column | None:
    missing = options.missing_values
    column = None if is_category or name in table.declared else kinds.feature(table, name, missing)
    if column is None and (is_kept or name in table.declared):
        column = kinds.categories(table, name, missing)
    if column is None and is_kept:
        raise ValueError(
            f"Column '{name}' has {len(table.counts(name)):,} different values, "
            f"and a column of categories needs from 1 to {limits.MAX_CATEGORIES}."
        )
    return column
