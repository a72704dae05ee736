"""Finding the column that holds the classes."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxufl.data import limits, numbers
from jaxufl.data.coded import Coded
from jaxufl.data.options import LABEL_NAMES, NO_LABEL, TRANSPOSE_HINT, ReadOptions
from jaxufl.data.roles import groups, kinds, leaks
from jaxufl.data.table import SCREENED_ROWS, Table
from jaxufl.data.text import find_name, flag, fold, listing, require_name, spelling

# These words do not choose a label, but they do speak for a column that could be one.
_LABEL_WORDS = re.compile(
    r"(^|[\W_])(labels?|class(es)?|target|species|diagnosis|outcome|category|variety|kind|type|result|digit)($|[\W_])"
)
_NEVER_LABELS = re.compile(r"note|description|split|fold")
_FEATURE_WORDS = re.compile(
    r"(gene|probe|probeset|transcript|protein|compound|metabolite|otu|feature)s?([\W_].*)?|id_ref"
)
_FEW_VALUES, _MOST_NUMBERED_CLASSES = 10, 100


@dataclass(frozen=True)
class Target:
    """Labels that were given apart from the table, under their own name if they have one."""

    labels: Coded
    name: str | None = None


def find_label(table: Table, names: Sequence[str], options: ReadOptions) -> str | None:
    """The column that the user named, or that has a label's name, or the one among `names` that can be the label."""
    if options.label == NO_LABEL or not (names or options.label):
        return None
    if not find_name(options.label, table.names):
        _refuse_samples_in_columns(table, options)
    if options.label is not None:
        return require_name(options.label, table.names, "--label")
    label = by_name(names) or (table.usual_label if table.usual_label in names else None)
    label = label or (names[-1] if options.task == "regression" else _by_values(table, names))
    if table.is_empty(label):
        raise ValueError(f"The label column '{label}' is empty. Name another with --label, or pass --label=none.")
    return label


def by_name(names: Sequence[str]) -> str | None:
    """Beside a column called x, one called y is as likely a coordinate."""
    usual = [name for name in LABEL_NAMES if name != "y" or not find_name("x", names)]
    return next(filter(None, (find_name(name, names) for name in usual)), None)


def own_column(table: Table, names: Sequence[str], target: Target) -> str | None:
    """The column that the labels were taken from: the one of their name or, if they have none, of their values."""
    if target.name is not None and table.has_names:
        return find_name(target.name, names)
    rows = np.flatnonzero(target.labels.codes >= 0)
    if not len(rows) or not names or not leaks.is_beyond_chance(target.labels.codes[rows], len(names)):
        return None
    wanted = target.labels.take(rows)
    for name in names:
        if spelling(table.columns[name][rows[0]]) == spelling(wanted.values[wanted.codes[0]]):
            codes = Coded.joined([wanted, Coded.of(table.columns[name][rows])]).codes
            if np.array_equal(codes[: len(rows)], codes[len(rows) :]):
                return name
    return None


def _by_values(table: Table, names: Sequence[str]) -> str:
    """The last column, unless it cannot be the label or another has as good a claim."""
    last = names[-1]
    worded = [name for name in names if _LABEL_WORDS.search(fold(name))]
    if last in worded and (len(worded) == 1 or not groups.is_id(table, last)):
        return last
    able = [name for name in names if _has_few_values(table, name)]
    if not able:
        if len(names) > 2 * len(table.rows) and table.is_text(names[0]) and table.has_fractions(last):
            raise ValueError(f"No column holds classes. {TRANSPOSE_HINT} If there are no labels, pass --label=none.")
        return last
    first = next((name for name in names if not groups.is_id(table, name)), None)
    texts = [name for name in able if _holds_words(table, name)]
    if last in able or _could_hold_small_classes(table, last):
        if not table.has_names or all(map(numbers.is_number, (last, names[len(names) // 2]))):
            return first if first and [first] in (able, texts) else last
        rivals = [name for name in able if name in (*texts, *worded) or groups.is_id(table, last)]
        rivals += [first] if first in able and not _holds_words(table, last) else []
        if not set(rivals) - {last}:
            return last
        able = list(dict.fromkeys([*able, last]))
    elif _could_be_a_target(table, last) and able != [first] and not (len(able) == 1 and able[0] in worded):
        able = [*able, last]
    elif len(able) == 1 or (not table.has_names and texts == [first]):
        return able[0] if len(able) == 1 else texts[0]
    raise ValueError(
        f"Several columns could be the label: {listing(able, 12)}. "
        f"Name it, as in {flag('label', able[:1])}, or pass --label=none."
    )


def _could_be_a_target(table: Table, name: str) -> bool:
    """Whether a column holds a quantity under a name of its own, and is not one of a numbered series."""
    values, is_text = table.numbers(name, n_rows=SCREENED_ROWS)
    return not (re.search("[0-9]", name) or is_text.any() or np.isnan(values).all() or _is_no_label(table, name))


def _has_few_values(table: Table, name: str) -> bool:
    is_text = table.is_text(name)
    if not is_text and len(table.counts(name, SCREENED_ROWS)) > _MOST_NUMBERED_CLASSES:
        return False
    counts = table.counts(name)
    if not 2 <= len(counts) <= min(counts.sum() / 2, limits.MAX_CLASSES) or _is_no_label(table, name):
        return False
    if _holds_words(table, name):
        return True
    most = _FEW_VALUES if table.has_fractions(name) else max(_FEW_VALUES, 2 * math.sqrt(counts.sum()))
    return len(counts) <= min(most, _MOST_NUMBERED_CLASSES)


def _could_hold_small_classes(table: Table, name: str) -> bool:
    """Whether a column could hold the numbers of many classes, or the only few labels of a long table."""
    counts = table.counts(name)
    is_sparse = len(counts) < counts.sum() <= min(2 * _FEW_VALUES, len(table.rows) / 2)
    if len(counts) < 2 or not (is_sparse or len(counts) <= counts.sum() / 2):
        return False
    return not (_is_no_label(table, name) or table.has_fractions(name))


def _holds_words(table: Table, name: str) -> bool:
    if not table.is_text(name):
        return False
    values, is_text = table.numbers(name, n_rows=len(table.rows))
    return bool(is_text.sum() > np.sum(~np.isnan(values)))


def _is_no_label(table: Table, name: str) -> bool:
    is_named = _NEVER_LABELS.fullmatch(fold(name)) or kinds.is_named_remarks(name) or groups.has_id_name(name)
    return bool(is_named) or kinds.is_date(table, name)


def _refuse_samples_in_columns(table: Table, options: ReadOptions) -> None:
    """Stop if the first column names features, or names the label among them."""
    first = table.names[0]
    if options.transpose or len(table.names) < 4 or not (table.has_names and table.is_text(first)):
        return
    cells = table.columns[first]
    ends = {fold(cell): cell for cell in (*cells[:_FEW_VALUES], *cells[-_FEW_VALUES:])}
    if len(ends) < min(len(cells), _FEW_VALUES) or (options.label is None and by_name(table.names)):
        return
    rows = [ends[name] for name in ([fold(options.label)] if options.label else LABEL_NAMES) if name in ends]
    if rows or (
        not options.label and _FEATURE_WORDS.fullmatch(fold(first)) and not _holds_words(table, table.names[-1])
    ):
        cause = f"has a row called {listing(rows[:1])}" if rows else "seems to name features"
        raise ValueError(f"The column '{first}' {cause}. {TRANSPOSE_HINT} If each row is, name a column with --label.")
