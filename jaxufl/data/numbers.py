"""Numbers as people write them, and arrays of numbers as people pass them."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jaxufl.compute import blocks, memory
from jaxufl.data.text import MISSING_MARKS, fold

_BLANKS = MISSING_MARKS | {"none", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}"}
_TRUTH = {"true": 1.0, "false": 0.0}
_SIGNS = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
    | dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}", " ")
    | dict.fromkeys("$€£¥", "")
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
    text = fold(cell).translate(_SIGNS).strip()
    if fold(cell) in _BLANKS:
        return math.nan
    if text.lstrip("+-") in ("inf", "infinity"):
        return float(text.replace("+", ""))
    if not (parts := _NUMBER[decimal].fullmatch(text)):
        return _TRUTH.get(text)
    whole = re.sub("[., ']", "", parts["whole"])
    value = float(f"{whole}.{parts['fraction'] or 0}{parts['exponent'] or ''}")
    return value / 100 if parts["percent"] else value


def is_number(cell: str) -> bool:
    return any((value := parse(cell, mark)) is not None and not math.isnan(value) for mark in ".,")


def is_blank(cell: str) -> bool:
    return fold(cell) in _BLANKS


def refuse_ambiguous(cells: Iterable[str], subject: str) -> None:
    """Refuse a number, such as 1,234, whose value depends on a decimal mark that nothing else has shown."""
    for cell in cells:
        point, comma = parse(cell, "."), parse(cell, ",")
        if point is not None and comma is not None and abs(point - comma) > 0:
            raise ValueError(
                f"{subject} has '{cell}', which could be {point:g} or {comma:g}. "
                "Save it with commas between cells, decimal points and no thousands separators."
            )


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark under which more of these cells are numbers, if there is one."""
    lead = sum((parse(cell, ".") is None) - (parse(cell, ",") is None) for cell in cells)
    return "," if lead > 0 else "." if lead < 0 else None


def as_numbers(values: Any) -> np.ndarray:
    """A dense array of real numbers in native byte order; the same array where it already is one."""
    x = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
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


def blank_out(x: np.ndarray, missing_values: Sequence[str]) -> np.ndarray:
    """A table with NaN for its `missing_values`; infinite values are refused."""
    codes = [value for text in missing_values if (value := parse(text, ".")) is not None]
    if codes and blocks.any_rows(lambda rows: np.isin(rows, codes), x).any():
        x = blocks.mapped(lambda rows: np.where(np.isin(rows, codes), np.nan, rows), x)
    if x.dtype.kind == "f" and (is_infinite := blocks.any_rows(np.isinf, x)).any():
        row = is_infinite.argmax()
        column = np.isinf(x[row]).argmax()
        raise ValueError(
            f"Feature {column + 1} of row {row + 1} is infinite. Correct it, or pass --missing_values={x[row, column]}."
        )
    return x
