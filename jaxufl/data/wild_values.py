"""Naming the cells that scaling tames, since they are usually mistakes that the user can correct."""

import numpy as np

from jaxufl.compute.scaling import fit_table_tails
from jaxufl.data.dataset import Dataset
from jaxufl.data.text import listing

_MOST_NAMED = 3


def wild_value_notes(dataset: Dataset) -> list[str]:
    """Notes on a table's wild cells and skewed columns, among all its rows."""
    x, names = dataset.x, dataset.recipe.feature_names
    if x.ndim > 2:
        return []
    low, high = (end.reduce(x).astype(np.float64) for end in (np.fmin, np.fmax))
    tails, notes = fit_table_tails(x, low, high)[0], []
    if tails is None:
        return []
    if len(wild := np.flatnonzero(tails.is_clipped)):
        cells = []
        for column in wild[:_MOST_NAMED]:
            value = high[column] if np.isfinite(tails.high[column]) else low[column]
            cells.append(f"{value:.12g} in column '{names[column]}', data row {np.argmax(x[:, column] == value) + 1:,}")
        rest = f"; and others in {len(wild) - _MOST_NAMED:,} more columns" if len(wild) > _MOST_NAMED else ""
        notes.append(f"Wild values, far from the rest of their column, do not set its scale: {'; '.join(cells)}{rest}.")
    if len(tails.skewed):
        notes.append(f"Skewed columns are put on a logarithmic scale: {listing(names[at] for at in tails.skewed)}.")
    return notes
