"""CSV and its relatives, as spreadsheets and people save them."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import IO, Any

import numpy as np
import pandas as pd

from jaxufl.data import limits, numbers
from jaxufl.data.formats import grids, long_text
from jaxufl.data.formats.files import File, open_text, wrong_encoding
from jaxufl.data.formats.header import HEAD_ROWS, Row, count_filled, find_start, sample
from jaxufl.data.options import ID_NAMES, LABEL_NAMES
from jaxufl.data.request import Request
from jaxufl.data.table import Table, column_names
from jaxufl.data.text import fold

_SEPARATORS = "\t;|,"  # The comma is last, to lose ties: it may be the decimal mark.
_BLOCK_BYTES = 2**18
_UCR_NAME = re.compile(r"_(TRAIN|TEST)(\.(tsv|txt))?$")  # The archive of time series has the class first.


class _LongRowError(ValueError):
    """A row has more cells than the header."""


def read(file: File, request: Request) -> Table:
    options = request.options
    with open_text(file, options.encoding) as text:
        lines = list(islice((line for at, line in enumerate(text, 1) if at not in options.skip_rows), HEAD_ROWS))
        if (
            lines and lines[0].count("\0") > len(lines[0]) / 4
        ):  # UTF-16 without a byte-order mark decodes, but to nonsense.
            raise wrong_encoding(options.encoding)
        if damaged := next((at for at, line in enumerate(lines, 1) if "\0" in line), None):
            raise ValueError(f"line {damaged} has a NUL character, so it is damaged or is not text")
        separator = _find_separator(lines)
        top = islice(_records(_rewound(text), separator), max((HEAD_ROWS, *options.skip_rows)))
        wanted = {at: row for at, row in enumerate(top, 1) if at <= HEAD_ROWS or at in options.skip_rows}
        skipped, notes = grids.find_skipped(wanted, request)
        table = _read_directly(text, separator, skipped, request) or _read_rewritten(text, separator, skipped, request)
    is_from_ucr = not table.has_names and _UCR_NAME.search(file.name)
    table = replace(table, usual_label=table.names[0]) if is_from_ucr else table
    return replace(table, skipped=tuple(skipped.values()), notes=notes + table.notes)


def _read_directly(text: IO[str], separator: str, skipped: Mapping[int, str], request: Request) -> Table | None:
    """Let pandas read the file as it is; None if its rows must first be transposed, skipped or rid of doubled tabs."""
    head = grids.emptied(_head(text, separator), skipped)
    if request.options.transpose or (separator == "\t" and _single_tabs(head) != head):
        return None
    if skipped and (max(skipped) > HEAD_ROWS / 2 or max(skipped) > find_start(head, request).data):
        return None
    try:
        return _parse(text, separator, head, request)
    except _LongRowError:
        if separator != "\t":
            raise
        return None


def _read_rewritten(text: IO[str], separator: str, skipped: Mapping[int, str], request: Request) -> Table:
    rows = grids.emptied(list(_records(_rewound(text), separator)), skipped)
    rows = _single_tabs(rows) if separator == "\t" else rows
    rows, notes = grids.transposed(rows) if request.options.transpose else (rows, ())
    separator, text = separator.replace(" ", "\t"), io.TextIOWrapper(io.BytesIO(), "utf-8")
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    table = _parse(text, separator, _head(text, separator), request)
    table = table if request.options.transpose else table.take(~np.isin(table.rows, list(skipped)))
    return replace(table, notes=notes + table.notes)


def _head(text: IO[str], separator: str) -> list[Row]:
    """The first rows. Empty lines before the first text do not count towards their number."""
    rows = _records(_rewound(text), separator)
    head: list[Row] = []
    for row in rows:
        head.append(row)
        if row:
            break
    return [*head, *islice(rows, HEAD_ROWS - 1)]


def _parse(text: IO[str], separator: str, head: Sequence[Row], request: Request) -> Table:
    n_lines = _count_lines(text)
    start = find_start(head, request)
    body = head[start.data :]
    names = column_names(_header(None if start.header is None else head[start.header], body))
    _refuse_long_rows(body, len(names), start.data)
    cells = {name: [row[at] for row in sample(body) if at < len(row)] for at, name in enumerate(names)}
    as_text = _text_columns(cells, start.header is not None, request)
    asked = set(map(fold, (*request.options.categorical, *request.options.ignore_columns)))
    decimal = numbers.table_mark({name: cells[name] for name in names if fold(name) not in asked}, separator)

    # pandas would take cells beyond the names for an index, so trailing separators get names too.
    spare = list(range(max([len(names) + 1, *map(len, body)]) - len(names)))
    settings: dict[str, Any] = {
        "sep": r"\s+" if separator == " " else separator,
        "header": None,
        "names": [*names, *spare],
        "dtype": dict.fromkeys(as_text, object),
        "decimal": decimal or ".",
        "skipinitialspace": True,
        "skip_blank_lines": False,
        "keep_default_na": False,
        "na_values": [""],
        "low_memory": False,
    }

    def rows_of_data() -> Iterator[Row]:
        return islice(_records(_rewound(text), separator), start.data, None)

    def parse(**changes: Any) -> Any:
        for _ in islice(_records(_rewound(text), separator), start.data):
            pass
        return pd.read_csv(text, **settings | changes)

    try:
        if n_lines > long_text.MIN_LINES:
            # pandas is a fifth quicker if it need not look for spaces, and reads padded numbers all the same.
            settings["skipinitialspace"] = f"{separator} " in _rewound(text).read(_BLOCK_BYTES)
            columns, room = long_text.read_columns(parse, cells, as_text, spare, n_lines)
        else:
            columns, room = {name: column.to_numpy() for name, column in parse().items()}, None
    except pd.errors.ParserError as error:
        _refuse_long_rows(rows_of_data(), len(names), start.data, n_spare=len(spare))
        if "EOF inside string" in str(error):  # On any other line, it would have been found already.
            raise ValueError(f'line {n_lines} has a stray ". Remove it') from None
        raise
    n_rows = len(columns[names[0]])
    is_long = any(not pd.isna(columns.pop(name)).all() for name in spare if name in columns)
    table = Table(
        {name: columns[name] for name in names},
        np.arange(n_rows) + start.data + 1,
        start.header is not None,
        decimal,
        room=room,
        has_types=False,
        notes=start.notes,
    )
    if is_long or start.data + n_rows < n_lines:  # A cell of several lines may come from stray quotation marks.
        _refuse_long_rows(rows_of_data(), len(names), start.data)
    if request.keeps_rows and pd.isna(columns[names[-1]]).any():
        # ",," is a row, but an empty line is one only between the rows of a single column.
        is_row = np.array(
            [len(row) > (len(names) > 1) or count_filled(row) > 0 for row in islice(rows_of_data(), n_rows)]
        )
        table = table.take(is_row if len(names) > 1 else np.logical_or.accumulate(is_row[::-1])[::-1])
    return table


def _rewound(text: IO[str]) -> IO[str]:
    text.seek(0)
    return text


def _count_lines(text: Any) -> int:
    """The number of lines or, in UTF-16, somewhat more. Counting bytes spares decoding the file twice."""
    n_lines, n_bytes, block = 0, 0, b"\n"
    text.seek(0)
    while more := text.buffer.read(_BLOCK_BYTES):
        n_lines -= block.endswith(b"\r") and more.startswith(b"\n")
        block, n_bytes = more, n_bytes + len(more)
        limits.check_bytes(n_bytes, "It")
        codes = np.frombuffer(block, np.uint8)
        n_lines += int(np.count_nonzero(codes == ord("\n")))
        if b"\r" in block:
            n_lines += int(np.count_nonzero((codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))))
            n_lines += block.endswith(b"\r")
    return n_lines + (not block.endswith((b"\n", b"\r")))


def _records(lines: Iterable[str], separator: str, *, checked: bool = True) -> Iterator[list[str]]:
    """The rows in these lines. One that a stray quotation mark has run together with the next ones is refused."""
    taken: list[str] = []

    def source() -> Iterator[str]:
        for line in lines:
            taken.append(f"{line.strip()}\n" if separator == " " else line)
            yield taken[-1]

    reader = csv.reader(source(), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if checked and len(taken) > 1 and _is_run_together(taken, row, separator):
                raise csv.Error
            taken.clear()
            yield row
    except csv.Error:
        if not checked or len(taken) < 2:
            raise
        raise ValueError(
            f'line {reader.line_num - len(taken) + 1} has a stray " that joins it to the lines below. Remove it'
        ) from None


def _is_run_together(lines: Sequence[str], row: Row, separator: str) -> bool:
    """Whether a row of several lines is badly quoted, or each of its lines is a whole row by itself."""
    try:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    is_ditto = any("\n" in cell and cell.startswith((separator, "\n")) for cell in row)
    return (is_ditto or len(lines) > 3) and all(line.count(separator) == len(row) - 1 > 0 for line in lines)


def _refuse_long_rows(rows: Iterable[Row], width: int, n_above: int, n_spare: float = math.inf) -> None:
    """Refuse a row with filled cells beyond `width`, or with more than `n_spare` empty ones."""
    for number, row in enumerate(rows, n_above + 1):
        if len(row) > width + n_spare or count_filled(row[width:]):
            raise _LongRowError(f"line {number} has {len(row)} cells, but the header has {width}")


def _single_tabs(rows: Sequence[Row]) -> Sequence[Row]:
    """Close the gaps in rows that have every cell of a full row and, between them, empty ones."""
    width = max(map(count_filled, rows[:HEAD_ROWS]), default=0)
    if not any(count_filled(row[:width]) == width for row in rows[:HEAD_ROWS]):
        return rows  # The gaps are an empty column.
    return [
        [cell for cell in row if cell.strip()] if count_filled(row[width:]) and count_filled(row) == width else row
        for row in rows
    ]


def _text_columns(cells: Mapping[str, Row], has_names: bool, request: Request) -> list[str]:
    """The columns in which "007" may not be a number. The rest are left to pandas, which is far quicker."""
    options, names = request.options, list(cells)
    wanted = [*LABEL_NAMES, *ID_NAMES, options.label, options.group, *options.categorical, names[-1]]
    if layout := request.layout:
        if layout.categorical and not (has_names and layout.has_names):
            return names
        wanted += [layout.label, layout.id, layout.group, *layout.categorical]
    folded = {fold(name) for name in wanted if name}
    return [name for name in names if fold(name) in folded or any(map(numbers.is_spelled, cells[name]))]


def _find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts most lines into the same number of cells; spaces only if no other does."""
    lines = [line if line.count('"') % 2 == 0 else line.replace('"', "") for line in lines]

    def agreement(separator: str) -> int:
        try:
            widths = Counter(len(row) for row in _records(lines, separator, checked=False) if len(row) > 1)
        except csv.Error:  # Under the wrong separator, a long line is one cell, and too long for that.
            return 0
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    return " " if agreement(" ") > 2 * agreement(best) else best


def _header(header: Row | None, body: Sequence[Row]) -> Row:
    """The header, as wide as the data."""
    widths = Counter(len(row) for row in body if count_filled(row))
    width = widths.most_common(1)[0][0] if widths else 0
    if header is None:
        return [""] * max(widths, default=0)
    if width == len(header) + 1 and all(row[-1].strip() for row in body if len(row) == width):
        return ["", *header]  # R writes no name for the column of row names.
    return header
