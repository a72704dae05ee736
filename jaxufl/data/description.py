"""Telling the user what was read, in a few lines however large the data is."""

import numpy as np

from jaxufl.data.dataset import Dataset
from jaxufl.data.samples import Origin
from jaxufl.data.text import counted, listing

_CLASSES_SHOWN = 10


def describe(dataset: Dataset, origin: Origin) -> tuple[str, ...]:
    """The kind of input, the label, the rows, the groups and the columns, a line for each."""
    return (
        _input_line(dataset, origin),
        _label_line(dataset, origin),
        _rows_line(dataset),
        _groups_line(dataset, origin),
        *_feature_lines(dataset),
        *(f"Left out as {reason}: {listing(names)}." for reason, names in origin.left_out.items() if names),
    )


def _input_line(dataset: Dataset, origin: Origin) -> str:
    n_rows, *shape = dataset.x.shape
    if len(shape) == 1:
        content = f"{counted(n_rows, 'row')} of {counted(shape[0], 'feature')}"
    elif len(shape) == 2:
        content = f"{counted(n_rows, 'signal')} of {counted(shape[0], 'step')} in {counted(shape[1], 'channel')}"
    else:
        colour = {1: "grey", 3: "in colour"}.get(shape[2], f"with {shape[2]} channels")
        content = f"{counted(n_rows, 'image')} of {shape[1]}x{shape[0]} pixels, {colour}"
    return f"Read {origin.kind}: {content}."


def _label_line(dataset: Dataset, origin: Origin) -> str:
    start, is_guess = f"Label: {origin.label or 'as given'}", origin.task is None
    if dataset.targets is not None:
        known = dataset.targets[dataset.y >= 0]
        undo = " --task=classification takes these whole numbers as classes." * (is_guess and not (known % 1).any())
        return f"{start}, a quantity from {known.min():g} to {known.max():g}, so this is a regression.{undo}"
    if not len(dataset.classes):
        return "Label: none."
    counts = np.bincount(dataset.y[dataset.y >= 0], minlength=len(dataset.classes))
    shown = np.sort(np.argsort(-counts, kind="stable")[:_CLASSES_SHOWN])
    classes = ", ".join(f"{listing([dataset.classes[index]])} ({counts[index]:,})" for index in shown)
    if len(rest := np.delete(counts, shown)):
        sizes = f"{rest.min():,} to {rest.max():,} rows" if np.ptp(rest) else counted(int(rest[0]), "row")
        classes += f" and {len(rest):,} more of {sizes} each"
    could_be_either = is_guess and dataset.classes.dtype.kind in "iuf" and len(counts) > 3 and dataset.x.ndim < 4
    undo = " --task=regression takes these numbers as a quantity." * could_be_either
    return f"{start}, with {len(counts):,} classes: {classes}.{undo}"


def _rows_line(dataset: Dataset) -> str:
    is_test = np.zeros(len(dataset.y), bool) if dataset.is_test is None else dataset.is_test
    y = dataset.y[~is_test]
    test = counted(int(is_test.sum()), "test row") if is_test.any() else "no test rows given, so some are held out"
    return f"Rows: {np.sum(y >= 0):,} labelled, {np.sum(y < 0):,} unlabelled, {test}."


def _groups_line(dataset: Dataset, origin: Origin) -> str:
    if dataset.groups is None:
        return "Groups: none."
    source = f"by '{origin.group}'" if origin.group else "as given"
    undo = " It is an id whose values repeat; --group=none undoes this." if origin.group_is_guess else ""
    return f"Groups: {len(np.unique(dataset.groups)):,}, {source}; each stays on one side of every split.{undo}"


def _feature_lines(dataset: Dataset) -> list[str]:
    if not (layout := dataset.recipe.layout):
        return []
    numeric = [column.name for column in layout.features if not column.categories]
    kinds = {"Numbers": numeric, "Categories, with an indicator for each category": layout.categorical}
    return [f"{kind}: {listing(names, 8)}." for kind, names in kinds.items() if names]
