"""Turning a table into numbers by a layout."""

from dataclasses import replace

import numpy as np

from jaxufl.data.layout import Column, Layout
from jaxufl.data.options import NO_GROUP, NO_LABEL, ReadOptions
from jaxufl.data.request import Request
from jaxufl.data.samples import Origin, Samples
from jaxufl.data.tables.roles import Target, infer_layout
from jaxufl.data.tables.table import Table
from jaxufl.data.text import find_name, fold, listing, spelling


def to_samples(table: Table, request: Request, target: Target | None = None) -> Samples:
    """Encode a table as the training table was, or, if it is that table, as its columns suggest."""
    if table.frame.empty:
        raise ValueError("The table has no rows of data.")
    notes, origin = list(table.notes), Origin()
    if request.layout:
        layout, table = request.layout, _renamed(table, request.layout)
    elif request.is_training:
        layout, origin, guesses = infer_layout(table, request.options, target)
        notes += guesses
    else:
        layout = _layout_by_width(table, request)

    x = None if layout.categorical else table.typed_numbers(layout.feature_names)
    if x is None:
        x, remarks = _encode_columns(table, layout, request)
        notes += remarks

    labels, groups, ids = (
        table.coded(name) if name and name in table.frame else None for name in (layout.label, layout.group, layout.id)
    )
    id_texts = np.array([*map(spelling, ids.values), ""])[ids.codes] if ids else None
    labels = target.labels if target else labels
    return Samples(np.ascontiguousarray(x), labels, groups, id_texts, layout=layout, notes=tuple(notes), origin=origin)


def _encode_columns(table: Table, layout: Layout, request: Request) -> tuple[np.ndarray, list[str]]:
    x = np.empty((len(table.frame), len(layout.feature_names)), order="F")
    start, notes = 0, []
    for column in layout.features:
        block, unseen = _encode(table, column, request.options)
        x[:, start : start + block.shape[1]] = block
        start += block.shape[1]
        if unseen:
            notes.append(f"Column '{column.name}' has categories not seen in training: {listing(unseen)}.")
        elif request.is_training and len(set(map(fold, column.categories))) < len(column.categories):
            notes.append(f"Column '{column.name}' has categories that differ only in letter case.")
    return x, notes


def _encode(table: Table, column: Column, options: ReadOptions) -> tuple[np.ndarray, list[str]]:
    """A column's numbers or indicators, and any categories that it should not have."""
    if not column.categories:
        values, is_text = table.numbers(column.name, options.missing_values)
        if is_text.any():
            raise table.not_a_number(column.name, is_text)
        return values[:, None], []
    cells = table.coded(column.name).mapped(lambda value: None if spelling(value) in options.missing_values else value)
    found = [find_name(spelling(value), column.categories) for value in cells.values]
    indicators = [[category == name for category in column.categories] for name in found]
    unseen = [value for value, name in zip(cells.values, found, strict=True) if name is None]
    return np.array([*indicators, [np.nan] * len(column.categories)])[cells.codes], unseen


def _renamed(table: Table, layout: Layout) -> Table:
    """The table under the training table's names: matched by name if both have names, else by position."""
    features = [column.name for column in layout.features]
    if table.has_names and layout.has_names:
        present = set(table.names)
        spare = present - set(layout.header)
        found = {name: name if name in present else find_name(name, spare) for name in layout.header}
        if absent := [name for name in features if found[name] is None]:
            raise ValueError(f"The data lacks the training columns {listing(absent)}; it has {listing(table.names)}.")
        changes = {old: new for new, old in found.items() if old and old != new}
        return replace(table, frame=table.frame.rename(columns=changes)) if changes else table
    for names in (layout.header, [name for name in layout.header if name != layout.label], features):
        if len(names) == len(table.names):
            return replace(table, frame=table.frame.set_axis(names, axis=1))
    raise ValueError(f"The training data had {len(features):,} feature columns, but this has {len(table.names):,}.")


def _layout_by_width(table: Table, request: Request) -> Layout:
    """For a model trained on bare arrays: every column is a feature, unless there is one to spare."""
    if len(table.names) == request.n_values:
        return Layout(tuple(table.names), table.has_names, tuple(map(Column, table.names)))
    layout = infer_layout(
        table, ReadOptions(label=NO_LABEL, group=NO_GROUP, missing_values=request.options.missing_values)
    )[0]
    if len(layout.features) - 1 == request.n_values:
        layout = infer_layout(table, ReadOptions(label=find_name(request.options.label, table.names), group=NO_GROUP))[
            0
        ]
    return replace(layout, features=tuple(Column(column.name) for column in layout.features))
