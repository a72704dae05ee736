"""CSV and its relatives, as spreadsheets and people save them."""

import csv
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import pandas as pd

from jaxufl.data import numbers
from jaxufl.data.formats.header import HEAD_ROWS, Row, find_start, sample
from jaxufl.data.options import ID_NAMES, LABEL_NAMES
from jaxufl.data.request import Request
from jaxufl.data.tables.table import Table, column_names
from jaxufl.data.text import fold, tidy

_ENCODING = "utf-8-sig"
_SEPARATORS = "\t;|,"  # The comma is last, to lose ties: it may be the decimal mark.


def read_delimited(path: Path, request: Request) -> Table:
    try:
        return _read(path, request)
    except UnicodeDecodeError as error:
        raise ValueError('it is not UTF-8 text. Save it as "CSV UTF-8" or as .xlsx') from error


def _read(path: Path, request: Request) -> Table:
    with path.open(encoding=_ENCODING, newline="") as file:
        lines = list(islice(file, HEAD_ROWS))
    separator = _find_separator(lines)
    rows, line_numbers = _split(lines, separator)
    start = find_start(rows, request)
    body = rows[start.data :]
    names = column_names(_header(None if start.header is None else rows[start.header], body))

    for row, line in zip(body, line_numbers[start.data :], strict=False):
        if any(map(tidy, row[len(names) :])):
            raise ValueError(f"line {line} has {len(row)} cells, but the header has {len(names)}")

    cells = [cell for row in sample(body) for cell in row if "," in cell or "." in cell]
    decimal = numbers.decimal_mark(cells)
    if decimal is None and separator == ";":
        numbers.refuse_ambiguous(cells, "it")

    # pandas would take the cells beyond the names for an index, so trailing separators get names too.
    spare = list(range(len(names), max(map(len, body), default=0)))
    with path.open(encoding=_ENCODING) as file:
        frame = pd.read_csv(
            file,
            sep=r"\s+" if separator == " " else separator,
            skiprows=start.data,
            header=None,
            names=[*names, *spare],
            dtype=dict.fromkeys(_text_columns(names, start.header is not None, request), str),
            decimal=decimal or ".",
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
    frame.index += line_numbers[start.data]
    if spare and (is_long := frame[spare].notna().any(axis=1)).any():
        raise ValueError(f"line {is_long.idxmax()} has more cells than the header, which has {len(names)}")
    frame = frame.drop(columns=spare)
    if request.keeps_rows and len(names) > 1 and frame.iloc[:, 1:].isna().all(axis=1).any():
        with path.open(encoding=_ENCODING, newline="") as file:  # An empty line is no row, but ",," is one.
            is_row = [len(row) > 1 or any(map(tidy, row)) for row in _split(list(file), separator)[0][start.data :]]
        frame = frame[is_row]
    return Table(frame, start.header is not None, decimal, start.notes)


def _text_columns(names: Sequence[str], has_names: bool, request: Request) -> Sequence[str]:
    """The columns in which "007" may not be a number. The rest are left to pandas, which is far quicker."""
    wanted = [*LABEL_NAMES, *ID_NAMES, request.options.label, request.options.group, names[-1]]
    if layout := request.layout:
        if layout.categorical and not (has_names and layout.has_names):
            return names
        wanted += [layout.label, layout.id, *layout.categorical]
    folded = {fold(name) for name in wanted if name}
    return [name for name in names if fold(name) in folded]


def _find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts most lines into the same number of cells; spaces only if no other does."""

    def agreement(separator: str) -> int:
        try:
            widths = Counter(len(row) for row in _split(lines, separator)[0] if len(row) > 1)
        except csv.Error:  # Under the wrong separator, a long line is one cell, and too long for that.
            return 0
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    return " " if agreement(" ") > 2 * agreement(best) else best


def _split(lines: Sequence[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows in these lines, and the line on which each starts, followed by the next line's number."""
    if separator == " ":
        lines = [line.strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts = [], [1]
    for row in reader:
        rows.append(row)
        starts.append(reader.line_num + 1)
    return rows, starts


def _header(header: Row | None, body: Sequence[Row]) -> Row:
    """The header, as wide as the data."""
    widths = Counter(len(row) for row in body if any(map(tidy, row)))
    width = widths.most_common(1)[0][0] if widths else 0
    if header is None:
        return [""] * max(widths, default=0)
    if width == len(header) + 1 and all(tidy(row[-1]) for row in body if len(row) == width):
        return ["", *header]  # R writes no name for the column of row names.
    return header
