"""Numbers as people write them, and arrays of numbers as people pass them."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from jaxufl.compute import blocks, memory
from jaxufl.data import limits
from jaxufl.data.text import MISSING_MARKS, fold

_BLANKS = MISSING_MARKS | {"none", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}"}
_FEW_LISTS = 6
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_TRUTH = {"true": 1.0, "false": 0.0}
_SIGNS = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
    | dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}", " ")
    | dict.fromkeys("$€£¥", "")
    | {chr(ord(sign) + 0xFEE0): sign for sign in "0123456789.,+-%"}  # The full-width forms of East Asian keyboards.
)
_NUMBER = {
    mark: re.compile(
        rf"(?P<whole>[-+]?(?:[1-9][0-9]{{0,2}}(?:[{other} '][0-9]{{3}})+|[0-9]+|(?=[{mark}][0-9])))"
        rf"(?:[{mark}](?P<fraction>[0-9]*))?(?P<exponent>e[-+]?[0-9]+)? ?(?P<percent>%)?"
    )
    for mark, other in (".,", ",.")
}


def parse(cell: str, decimal: str) -> float | None:
    """The number in a cell, NaN if it is marked as missing, or None if it holds other text."""
    if decimal == "." and _PLAIN.fullmatch(cell):
        return float(cell)
    text = fold(cell).translate(_SIGNS).strip()
    if fold(cell) in _BLANKS:
        return math.nan
    if re.fullmatch("[-+]?inf(inity)?", text):
        return float(text)
    if not (parts := _NUMBER[decimal].fullmatch(text)):
        return _TRUTH.get(text)
    whole = re.sub("[., ']", "", parts["whole"])
    value = float(f"{whole}.{parts['fraction'] or 0}{parts['exponent'] or ''}")
    return value / 100 if parts["percent"] else value


def is_number(cell: str) -> bool:
    return bool(_PLAIN.fullmatch(cell)) or any(
        (value := parse(cell, mark)) is not None and not math.isnan(value) for mark in ".,"
    )


def is_spelled(cell: str) -> bool:
    """Whether a cell's digits would be lost in a number, as those of 007 or of a very long id would."""
    return bool(re.fullmatch(r"\s*(0[0-9]+|[0-9]{16,})\s*", cell))


def is_blank(cell: str) -> bool:
    return fold(cell) in _BLANKS


def parse_plain(cells: np.ndarray) -> np.ndarray | None:
    """The numbers in an array of objects, if Python can read them all, which is far quicker than `parse`."""
    try:
        values = cells.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        return None
    return None if any(isinstance(cell, str) and "_" in cell for cell in cells) else values


def refuse_ambiguous(cells: Iterable[str], column: str) -> None:
    """Refuse a number, such as 1,234, whose value depends on a decimal mark that nothing else has shown."""
    for cell in cells:
        point, comma = parse(cell, "."), parse(cell, ",")
        if point is not None and comma is not None and abs(point - comma) > 0:
            raise ValueError(
                f"Column '{column}' has '{cell}', which could be {point:g} or {comma:g}. "
                "Save it with commas between cells, decimal points and no thousands separators."
            )


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark under which more of these cells are numbers, if there is one."""
    lead = sum((parse(cell, ".") is None) - (parse(cell, ",") is None) for cell in cells if "," in cell or "." in cell)
    return "," if lead > 0 else "." if lead < 0 else None


def are_lists(cells: Iterable[object]) -> bool:
    """Whether the cells with a comma read as choices, such as "1,2", at least as well as numbers."""
    pairs = [cell.strip().split(",") for cell in cells if isinstance(cell, str) and "," in cell]
    if not pairs or not all(
        len(pair) == 2 and all(re.fullmatch("0|[1-9][0-9]?", part) for part in pair) for pair in pairs
    ):
        return False
    n_different = len(set(map(tuple, pairs)))
    is_ascending = all(int(first) < int(second) for first, second in pairs)
    return n_different <= len(pairs) / 2 and (is_ascending or n_different <= _FEW_LISTS)


def table_mark(columns: Mapping[str, Sequence[str]], separator: str | None = None) -> str | None:
    """The decimal mark for cells such as 1.234, as the columns that hold nothing but measurements show it.

    Args:
        columns: Some cells of each column.
        separator: What parts the cells, in a text file. There, cells that could be read both ways are refused.
    """
    marks, doubtful = set(), {}
    for name, cells in columns.items():
        marked = [cell for cell in cells if "," in cell or "." in cell]
        n_numbers = sum(map(is_number, cells)) if marked else 0
        if n_numbers <= 0.8 * sum(not is_blank(cell) for cell in cells) or are_lists(cells):
            continue
        if mark := decimal_mark(marked):
            marks.add(mark)
        else:
            doubtful[name] = marked, len(marked) == n_numbers
    # Measurements have the mark in every cell, but thousands only in the large numbers.
    has_points = any(is_everywhere and "." in marked[0] for marked, is_everywhere in doubtful.values())
    if marks == {"."} or (has_points and (separator == "," or (not marks and separator != ";"))):
        return "."
    if marks == {","} and separator != "," and (separator == ";" or not has_points):
        return ","
    if separator == ";" or (separator and "," in marks):
        for name, (marked, _) in doubtful.items():
            refuse_ambiguous(marked, name)
    return "," if marks == {","} else None


def dense(matrix: Any) -> np.ndarray:
    """A sparse matrix as an array. One that would pass the memory limit is refused before anything is allocated."""
    n_bytes, limit = math.prod(matrix.shape) * matrix.dtype.itemsize, memory.limit()
    subject = f"A sparse matrix of {' x '.join(f'{side:,}' for side in matrix.shape)}"
    if n_bytes > limit:
        raise ValueError(
            f"{subject} would take {n_bytes / 1e9:,.1f} GB as a dense array, and the memory limit is "
            f"{limit / 1e9:,.1f} GB. Use fewer rows or columns, or raise --memory_limit."
        )
    limits.check_bytes(n_bytes, subject)
    return matrix.tocsr().toarray(out=memory.empty(matrix.shape, matrix.dtype))


def as_numbers(values: Any) -> np.ndarray:
    """A dense array of real numbers in native byte order; the same array where it already is one."""
    x = np.asarray(dense(values) if hasattr(values, "toarray") else values)
    if isinstance(values, np.ma.MaskedArray):
        x = np.ma.filled(values.astype(np.float64), np.nan)
    if x.dtype.kind in "OSU":
        try:
            x = x.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"The array must hold numbers ({error}). Pass text columns in a table.") from error
    if x.dtype.kind not in "biuf":
        raise ValueError(f"The array must hold real numbers, not {x.dtype}.")
    memory.watch(x)
    dtype = np.uint8 if x.dtype == bool else x.dtype.newbyteorder("=")
    return x if x.dtype == dtype or not x.ndim else blocks.contiguous(x, dtype)


def with_gaps(x: np.ndarray, missing_values: Sequence[str]) -> np.ndarray:
    """`x` with NaN for its `missing_values`."""
    codes = [value for text in missing_values if (value := parse(text, ".")) is not None]
    if codes and blocks.any_rows(lambda rows: np.isin(rows, codes), x).any():
        return blocks.mapped(lambda rows: np.where(np.isin(rows, codes), np.nan, rows), x)
    return x


def blank_out(x: np.ndarray, missing_values: Sequence[str], names: Sequence[str]) -> np.ndarray:
    """A table `with_gaps`; infinite values are refused under their column's name."""
    x = with_gaps(x, missing_values)
    if x.dtype.kind == "f" and (is_infinite := blocks.any_rows(np.isinf, x)).any():
        row = is_infinite.argmax()
        column = np.isinf(x[row]).argmax()
        raise ValueError(
            f"Column '{names[column]}' is infinite in sample {row + 1:,}. "
            f"Correct it, or pass --missing_values={x[row, column]}."
        )
    return x
