"""Telling ids from features, and finding the id that ties rows together."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from jaxufl.data import numbers
from jaxufl.data.coded import Coded
from jaxufl.data.layout import made_up_name
from jaxufl.data.options import ID_NAMES
from jaxufl.data.roles import leaks
from jaxufl.data.table import SCREENED_ROWS, Table
from jaxufl.data.text import flag, fold, listing

_ID_NAME = re.compile(r"^(?i:id)([ _.-]|$)|([ _.-](?i:id)|[a-z]I[Dd])$")
_INDIVIDUAL = re.compile(
    r"(subj|subject|patient|participant|speaker|person|individual|volunteer|respondent|donor|user|writer)"
    r"[ _.-]?(id|no\.?|nr|num|number|code|name|#)?"
)
_MIN_GROUPS_OF_A_CLASS = 3  # One each to train, to validate and to test on.
_MANY_VALUES = 10


def has_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def is_id(table: Table, name: str) -> bool:
    """Whether a column's name, with its values, says that it identifies rows or individuals."""
    if has_id_name(name):
        return True
    if not (_is_unnamed(name) or fold(name) in ID_NAMES or _names_individuals(name)):
        return False
    if table.has_fractions(name):  # "NO" or "index" may also be a measurement.
        return False
    if _names_individuals(name):  # With two values, "patient" is a yes or a no.
        return len(table.counts(name)) > 2 or fold(name).endswith("id")
    values, _ = table.numbers(name, n_rows=SCREENED_ROWS)
    counts_on = values[1:] == values[:-1] + 1
    if not table.has_names:
        return len(values) >= 4 and values[0] in (0, 1) and bool(counts_on.all())
    return table.counts(name).max(initial=0) == 1 or counts_on.sum() > 0.9 * len(
        values
    )  # Joined tables start counting again.


def is_unnamed_id(table: Table, name: str, labels: Coded | None) -> bool:
    """Whether a text column holds many codes, such as S01, each on several rows of a single class."""
    if labels is None or not table.is_text(name):
        return False
    head = [str(cell) for cell in table.columns[name][:_MANY_VALUES]]
    if not any(map(_is_code, head)) or not _MANY_VALUES < len(table.counts(name)) <= len(table.rows) / 2:
        return False
    ids = Coded.of(table.columns[name])
    if not max(_MANY_VALUES, 2 * len(labels.values)) < len(ids.values) <= np.sum(ids.codes >= 0) / 2:
        return False
    is_code = all(_is_code(str(value)) for value in ids.values)
    return is_code and _determines(ids, labels) and leaks.is_beyond_chance(labels.codes[labels.codes >= 0], 1)


def find_group(table: Table, ids: Sequence[str], labels: Coded | None) -> str | None:
    """The id whose values repeat, if the rows can be split by it."""
    columns = {name: table.coded(name) for name in ids if _repeats(table, name)}
    usable = {name: column for name, column in columns.items() if _can_split(name, column, labels)}
    if len(usable) > 1:
        return _choose(usable, labels)
    for name, column in columns.items() if labels and not usable else ():
        if labels and len(column.values) > len(labels.values) and _determines(column, labels):
            raise ValueError(
                f"The id '{name}' has one class for each of its {len(column.values):,} values, which are too few to "
                f"test on new ones. Pass {flag('group', [name])} to try, or --group=none if its rows are independent."
            )
    return next(iter(usable), None)


def _is_unnamed(name: str) -> bool:
    return name == made_up_name(0) or name.startswith("Unnamed: ")


def _is_code(text: str) -> bool:
    return bool(re.search("[0-9]", text) and re.search("[A-Za-z]", text)) and not numbers.is_number(text)


def _names_individuals(name: str) -> bool:
    return bool(_INDIVIDUAL.fullmatch(fold(name)))


def _repeats(table: Table, name: str) -> bool:
    is_row_number = (fold(name) in ID_NAMES or _is_unnamed(name)) and not has_id_name(name)
    cells = table.columns[name]
    if is_row_number or (cells.dtype.kind in "iu" and np.all(cells[1:] > cells[:-1])):
        return False
    return table.counts(name).max(initial=0) > 1 and not table.has_fractions(name)


def _can_split(name: str, ids: Coded, labels: Coded | None) -> bool:
    """Three values are more often kinds, such as shops, than individuals; and an id may just be the class."""
    if len(ids.values) < _MIN_GROUPS_OF_A_CLASS + (not _names_individuals(name)):
        return False
    if labels is None:
        return True
    n_groups = np.bincount(_pairs(labels, ids)[0], minlength=len(labels.values))
    return labels.counts()[n_groups >= _MIN_GROUPS_OF_A_CLASS].sum() > labels.counts().sum() / 2


def _choose(columns: Mapping[str, Coded], labels: Coded | None) -> str:
    """The id that keeps the others together too, else the only one of individuals, else the only one of a class."""
    widest = min(columns, key=lambda name: len(columns[name].values))
    if all(_determines(column, columns[widest]) for column in columns.values()):
        return widest
    individuals = [name for name in columns if _names_individuals(name)]
    labelled = [name for name, column in columns.items() if labels and _determines(column, labels)]
    for names in (individuals, labelled):
        if len(names) == 1:
            return names[0]
    raise ValueError(
        f"The ids {listing(columns)} all repeat, and only one can keep its rows on one side of each split. "
        f"Name it, as in {flag('group', [next(iter(columns))])}, or pass --group=none if the rows are independent."
    )


def _determines(first: Coded, second: Coded) -> bool:
    """Whether rows that agree in the first column always agree in the second."""
    codes = _pairs(first, second)[0]
    return len(codes) == len(np.unique(codes))


def _pairs(first: Coded, second: Coded) -> tuple[np.ndarray, np.ndarray]:
    """The different pairs of codes that rows hold."""
    has_both, base = (first.codes >= 0) & (second.codes >= 0), max(1, len(second.values))
    return np.divmod(np.unique(first.codes[has_both] * base + second.codes[has_both]), base)
