"""Turning a table into numbers by a layout."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from jaxufl.compute import blocks, memory
from jaxufl.data import limits
from jaxufl.data.layout import Column, Layout
from jaxufl.data.samples import Samples
from jaxufl.data.table import Table
from jaxufl.data.text import find_name, fold, listing, spelling

_BLOCK_VALUES, _MIN_BLOCK_ROWS = 2**17, 256


def encode(table: Table, layout: Layout, missing_values: Sequence[str]) -> Samples:
    """The table's features, labels, groups and ids. Its numeric columns may be overwritten."""
    labels, groups = (
        table.coded(name, missing_values) if name and name in table.columns else None
        for name in (layout.label, layout.group)
    )
    ids = table.texts(layout.id) if layout.id and layout.id in table.columns else None
    notes: list[str] = []
    readers = [_reader(table, column, missing_values, notes) for column in layout.features]
    shape = (len(table.rows), len(layout.feature_names))
    size = shape[0] * shape[1]
    limits.check_bytes(8 * size, "The table, with an indicator for each category,", "Leave out some columns.")
    # Each block is gathered before it is written, and lies no later in the room than the rows that it came from.
    fits_room = table.room is not None and shape[1] <= table.room.shape[1]
    x = table.room.ravel()[:size].reshape(shape) if table.room is not None and fits_room else memory.empty(shape, float)
    for rows in blocks.row_slices(shape[0], max(_MIN_BLOCK_ROWS, _BLOCK_VALUES // shape[1])):
        x[rows] = np.concatenate([read(rows) for read in readers], dtype=np.float64).T
    return Samples(x, labels, groups, ids, layout=layout, notes=(*table.notes, *notes))


def matched(table: Table, layout: Layout) -> Table:
    """The table under the training table's names: matched by name if both have names, else by position."""
    features = [column.name for column in layout.features]
    if table.has_names and layout.has_names:
        spare = defaultdict(list)
        for name in table.columns.keys() - set(layout.header):
            spare[fold(name)].append(name)
        found = {name: name if name in table.columns else find_name(name, spare[fold(name)]) for name in layout.header}
        if absent := [name for name in features if found[name] is None]:
            raise ValueError(f"The data lacks the training columns {listing(absent)}; it has {listing(table.names)}.")
        changes = {old: new for new, old in found.items() if old and old != new}
        return table.renamed([changes.get(name, name) for name in table.names]) if changes else table
    for names in (layout.header, [name for name in layout.header if name != layout.label], features):
        if len(names) == len(table.names):
            return table.renamed(names)
    raise ValueError(f"The training data had {len(features):,} feature columns, but this has {len(table.names):,}.")


def _reader(
    table: Table, column: Column, missing_values: Sequence[str], notes: list[str]
) -> Callable[[slice], np.ndarray]:
    """A function that gives some rows of a column, with a line of numbers for each feature that it makes."""
    if not column.categories:
        values = table.columns[column.name]
        if values.dtype.kind not in "biuf":
            values, is_text = table.numbers(column.name, missing_values)
            if is_text.any():
                raise table.bad_cell(column.name, is_text)
        return lambda rows: values[None, rows]
    cells = table.coded(column.name, missing_values)
    cells = cells.mapped(lambda value: None if spelling(value) in missing_values else value)
    found = [find_name(spelling(value), column.categories) for value in cells.values]
    if unseen := [value for value, name in zip(cells.values, found, strict=True) if name is None]:
        notes.append(f"Column '{column.name}' has categories not seen in training: {listing(unseen)}.")
    indicators = np.array([[*(category == name for name in found), np.nan] for category in column.categories])
    codes = cells.codes.astype(np.min_scalar_type(-len(found) - 1))
    return lambda rows: indicators[:, codes[rows]]
