"""Finding where a table starts among the first rows of a text file or a sheet."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from jaxufl.data import numbers
from jaxufl.data.formats import IMAGE_SUFFIXES
from jaxufl.data.options import LABEL_NAMES, NO_LABEL, TRANSPOSE_HINT
from jaxufl.data.request import Request
from jaxufl.data.table import ERROR_CELL, column_names
from jaxufl.data.text import flag, fold, listing, tidy

Row = Sequence[str]

HEAD_ROWS = 100
_SAMPLE_CELLS = 2_000
_AXIS_LENGTH = 10
_MOST_EXTRA_ROWS = 3
_COMPARED_COLUMNS, _FEWEST_COMPARED_ROWS = 40, 8
_MOSTLY = 0.8
_FAR = 3  # In widths of the other rows' range.


@dataclass(frozen=True)
class Start:
    """Positions among the rows given: of the header, if there is one, and of the first row of data."""

    header: int | None
    data: int
    notes: tuple[str, ...] = ()


def find_start(rows: Sequence[Row], request: Request) -> Start:
    """Where the header and the data are. Titles above the header and rows of units below it are skipped."""
    head = _Head(rows, request)
    header, top = head.find_header()
    titles = [row_text(rows[position]) for position in head.filled if position < top]
    notes = [f"Skipped above the table: {listing(titles)}."] if titles else []
    if header is None and request.is_training:
        notes.append("The table has no header, so its columns are called column1, column2 and so on.")
    data = top if header is None else top + 1
    if header is not None and (units := head.rows_of_units(data)):
        notes.append(f"Skipped under the header, as text over numbers: {listing(row_text(rows[at]) for at in units)}.")
        data = units[-1] + 1
    asked = request.options.skip_rows
    if (asked or not request.keeps_rows) and (far := [position + 1 for position in head.far_rows(data)]):
        if not set(far) <= set(asked):
            raise ValueError(
                f"the numbers in row {far[0]} are far from those of all other rows. If it describes the columns, pass "
                f"{flag('skip_rows', sorted({*asked, *far}))}; if it is a sample, move it down"
            )
        notes.append(f"Skipped under the header, as in the training file: row {', '.join(map(str, far))}.")
        data = far[-1]
    return Start(header, data, tuple(notes))


def refuse_skipped_header(before: Sequence[Row], after: Sequence[Row], request: Request) -> None:
    """Stop if `--skip_rows` took the header and left nothing as good, as when it was meant as a count of rows."""
    header = _Head(before, request).find_header()[0]
    if header is None or count_filled(after[header]) or not _has_unique_names(before[header]):
        return
    other, known = _Head(after, request).find_header()[0], _known_names(request)
    if other is None or not _has_unique_names(after[other]) or known & (_names(before[header]) - _names(after[other])):
        raise ValueError(
            f"--skip_rows takes the numbers of rows, and row {header + 1} is the header. "
            f"To skip the row under it, pass --skip_rows={header + 2}"
        )


def count_filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def row_text(row: Row) -> str:
    return tidy(" ".join(row))


def sample(rows: Sequence[Row]) -> Sequence[Row]:
    """The last rows: enough to show how numbers are written, and fewer where they are long."""
    return rows[-max(3, _SAMPLE_CELLS // max([1, *map(len, rows)])) :]


class _Head:
    """The first rows of a table, of which the later half is taken to show what data looks like."""

    def __init__(self, rows: Sequence[Row], request: Request) -> None:
        self.rows, self.request = rows, request
        self.filled = {position: count for position, row in enumerate(rows) if (count := count_filled(row))}
        if not self.filled:
            raise ValueError("it is empty")
        self.body = [rows[position] for position in list(self.filled)[len(self.filled) // 2 :]]
        self.typical = sorted(self.filled.values())[len(self.filled) // 2]
        leads = [0] * max(map(len, self.body))
        for row in sample(self.body):
            for column, cell in enumerate(row):
                leads[column] += 1 if numbers.is_number(cell) else 0 if self._is_missing(cell) else -1
        self.numeric = [column for column, lead in enumerate(leads) if lead > 0]
        self.textual = [column for column, lead in enumerate(leads) if lead < 0]

    def find_header(self) -> tuple[int | None, int]:
        """The header's position, if there is one, and that of the table's first row."""
        if known := self._as_in_training():
            return known
        first_numbers = next(filter(self._is_data, self.filled), None)
        above = [position for position in self.filled if first_numbers is None or position < first_numbers]
        # An unnamed index column leaves the header one cell short of the data.
        full = [at for at in above if self.filled[at] >= max(self.typical - 1, min(max(self.filled.values()), 2))]
        if not full:
            return None, min(self.filled) if first_numbers is None else first_numbers
        whole = [position for position in full if self.filled[position] >= self.typical] or full[-1:]
        if first_numbers is None:
            return None if self._is_text_data(whole[0]) else whole[0], whole[0]
        # Of two header rows, the one that names the label, or that names each column, is the header.
        known_names = _known_names(self.request)
        usable = [position for position in whole[:2] if _has_unique_names(self.rows[position])]
        usable = [position for position in usable if position == whole[0] or self._is_text_over_numbers(position)]
        named = [position for position in usable if known_names & _names(self.rows[position])]
        header = (named or usable or whole)[0]
        return header, header

    def rows_of_units(self, start: int) -> list[int]:
        """The rows from `start` on that describe the columns."""
        later = [position for position in self.filled if position >= start]
        found: list[int] = []
        for position in later[: min(_MOST_EXTRA_ROWS, len(later) - 1)]:
            is_bare = all(map(self._is_missing, self._cells(position, self.numeric)))
            if self._holds_classes(position):
                skip = flag("skip_rows", sorted({*self.request.options.skip_rows, position + 1}))
                raise ValueError(
                    f"row {position + 1} could hold the columns' classes or describe them. {TRANSPOSE_HINT} "
                    f"If each row is, pass {skip}"
                )
            if not (self._is_text_over_numbers(position) or (is_bare and found)) or self._has_class(position, later):
                break
            found.append(position)
        return found

    def far_rows(self, start: int) -> list[int]:
        """The first rows of numbers, such as a second axis, that are like no other row and have no class."""
        later = [position for position in self.filled if position >= start]

        def is_odd(position: int) -> bool:
            if self._is_far(position):  # A 0 in the label's column may only fill the cell, but a word is a class.
                return not self._has_class(position, later, self.textual[:_COMPARED_COLUMNS])
            return self._is_lone_axis(position) and not self._has_class(position, later)

        return list(takewhile(is_odd, later[:_MOST_EXTRA_ROWS]))

    def _as_in_training(self) -> tuple[int | None, int] | None:
        """A later table starts at the training table's names or, without any, at its first row, however empty."""
        layout = self.request.layout
        if layout and layout.has_names:
            wanted = {fold(column.name) for column in layout.features}
            for position in self.filled:
                with suppress(ValueError):
                    if len(self.rows[position]) >= len(wanted) and wanted <= _names(column_names(self.rows[position])):
                        return position, position
        first = next(position for position, row in enumerate(self.rows) if row)
        is_gappy = len(self.rows[first]) > 1 and any(map(self._is_missing, self.rows[first]))
        if not (self.request.keeps_rows and is_gappy):
            return None
        top = [position for position in self.filled if position >= first][:2]
        if not all(self._is_clean(position) and not self._names_columns(position) for position in top):
            return None
        return (None, first) if self.numeric else None

    def _is_data(self, position: int) -> bool:
        has_numbers = any(map(numbers.is_number, self._cells(position, self.numeric)))
        is_full = self.filled[position] > min(1, self.typical - 1)
        return has_numbers and is_full and self._is_clean(position) and not self._names_columns(position)

    def _names_columns(self, position: int) -> bool:
        """Whether a row of numbers is a header all the same: 0, 1, 2 as pandas writes, or a spectrum's axis."""
        if _known_names(self.request) & (_names(self.rows[position]) - _names(self.body[-1])):
            return True
        if self._is_lone_axis(position):
            return True
        later = [other for other in self.filled if other > position]
        kinds = [column for column in self.textual[:_COMPARED_COLUMNS] if self._repeats(column, later)]
        cells = self._cells(position, kinds)
        if not cells or any(map(self._is_missing, cells)) or self._has_class(position, later, kinds):
            return self._is_far(position) and _rises(self.rows[position])
        return len(kinds) > 2 or self._is_far(position)

    def _is_lone_axis(self, position: int) -> bool:
        return _is_axis(self.rows[position]) and not any(map(_is_axis, self.body))

    def _is_text_data(self, position: int) -> bool:
        """Whether a row of text is data, because it names an image or most of its cells come again below."""
        row, later = self.rows[position], self.rows[position + 1 :]
        if any(fold(cell).endswith(IMAGE_SUFFIXES) for cell in row):
            return True
        if self.request.layout:
            return not self.request.layout.has_names
        repeats = sum(any(other[column : column + 1] == [cell] for other in later) for column, cell in enumerate(row))
        return repeats > len(row) / 2 and not _known_names(self.request) & _names(row)

    def _is_text_over_numbers(self, position: int) -> bool:
        cells = [cell for cell in self._cells(position, self.numeric) if not self._is_missing(cell)]
        is_typo = len(cells) == 1 and cells[0].strip()[0].isdigit()
        return bool(cells) and not is_typo and not any(map(numbers.is_number, cells))

    def _holds_classes(self, position: int) -> bool:
        """Whether this is a row such as "Class, ash, oak, ash" above rows that each have a name and numbers."""
        name, *cells = map(tidy, self.rows[position])
        if self.textual != [0] or not name or self._repeats(0, list(self.filled)):
            return False
        if not self.request.is_training or self.request.options.transpose:
            return False
        sizes = np.unique(cells, return_counts=True)[1]
        is_even = len(cells) >= 6 and len(sizes) > 1 and sizes.min() > 1
        return bool(is_even and all(cells) and self._is_text_over_numbers(position))

    def _is_far(self, position: int) -> bool:
        """Whether nearly all of a row's numbers lie far outside the range of the rows well below it."""
        others = [other for other in self.filled if other > position][_MOST_EXTRA_ROWS - 1 :]
        columns = self.numeric[:: len(self.numeric) // _COMPARED_COLUMNS + 1]
        if len(others) < _FEWEST_COMPARED_ROWS or len(columns) < 2:
            return False
        values = np.array([list(map(_value, self._cells(at, columns))) for at in (position, *others)])
        low, high = np.fmin.reduce(values[1:]), np.fmax.reduce(values[1:])
        reach = _FAR * (high - low)
        n_far = np.sum((reach > 0) & ((values[0] < low - reach) | (values[0] > high + reach)))
        return bool(n_far >= max(2, _MOSTLY * (len(columns) - 1)))  # One of the columns may be the label.

    def _has_class(self, position: int, rows: Sequence[int], columns: Sequence[int] | None = None) -> bool:
        """Whether a row shares a value with another of `rows` in a column that could be the label."""
        others = [other for other in rows if other != position]
        if columns is None:
            columns = [*self.textual[:_COMPARED_COLUMNS], *self.numeric[:1], *self.numeric[-1:]]
        return any(
            not self._is_missing(cell) and cell in self._column(column, others)
            for column, cell in zip(columns, self._cells(position, columns), strict=True)
        )

    def _repeats(self, column: int, rows: Sequence[int]) -> bool:
        cells = [cell for cell in self._column(column, rows) if cell]
        return len(cells) >= _FEWEST_COMPARED_ROWS and len(set(cells)) <= len(cells) / 4

    def _is_clean(self, position: int) -> bool:
        return all(numbers.is_number(cell) or self._is_missing(cell) for cell in self._cells(position, self.numeric))

    def _is_missing(self, cell: str) -> bool:
        return (
            numbers.is_blank(cell) or tidy(cell) in self.request.options.missing_values or bool(ERROR_CELL.match(cell))
        )

    def _cells(self, position: int, columns: Sequence[int]) -> list[str]:
        row = self.rows[position]
        return [row[column].strip() if column < len(row) else "" for column in columns]

    def _column(self, column: int, rows: Sequence[int]) -> list[str]:
        return [self._cells(position, [column])[0] for position in rows]


def _known_names(request: Request) -> set[str]:
    """Names that mark a header. "y" does not: it is as often a cell that means yes."""
    names = {*LABEL_NAMES, "id", request.options.label, request.options.group} - {"y", NO_LABEL, None}
    return set(map(fold, names))


def _names(row: Row) -> set[str]:
    return set(map(fold, row))


def _has_unique_names(row: Row) -> bool:
    names = [name for name in map(tidy, row) if name and not numbers.is_number(name)]
    return len(names) == len(set(names))


def _is_axis(row: Row) -> bool:
    """Whether a row counts from 0, or its numbers all rise or all fall, or nearly all by one step."""
    if len(row) > _SAMPLE_CELLS and not _rises(row[: _SAMPLE_CELLS // 10]):
        return False
    cells = [cell.strip() for cell in row if numbers.is_number(cell)]
    if len(cells) >= 3 and cells == [str(number) for number in range(len(cells))]:
        return True
    if len(cells) < _AXIS_LENGTH:
        return False
    steps = np.diff(list(map(_value, cells)))
    is_even = np.median(steps) != 0 and np.mean(np.isclose(steps, np.median(steps), rtol=0.05, atol=0)) >= _MOSTLY
    return bool(is_even or np.all(steps > 0) or np.all(steps < 0))


def _rises(row: Row) -> bool:
    """Whether most of the steps between a row's numbers go one way."""
    steps = np.diff([_value(cell) for cell in row if numbers.is_number(cell)])
    return len(steps) >= _AXIS_LENGTH - 1 and bool(max(np.mean(steps > 0), np.mean(steps < 0)) >= _MOSTLY)


def _value(cell: str) -> float:
    value = numbers.parse(cell, ".")
    value = numbers.parse(cell, ",") if value is None else value
    return np.nan if value is None or abs(value) > 1e100 else value
