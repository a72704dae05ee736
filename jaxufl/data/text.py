"""Comparing and listing the names and values that users type."""

import os
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

MISSING_MARKS = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>"})
_LONGEST_QUOTE = 60
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)[.,]0+")


def tidy(value: object) -> str:
    """The value as text, with accents composed, no padding and single plain spaces."""
    return " ".join(unicodedata.normalize("NFC", str(value)).split())


def fold(name: object) -> str:
    """The form in which names are compared: letter case does not count."""
    return tidy(name).casefold()


def spelling(value: object) -> str:
    """The form in which labels and categories are compared: 1, 1.0 and "1" agree, "007" differs."""
    text = tidy(value)
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1]
    return text.capitalize() if text in ("TRUE", "FALSE") else text


def alike(values: Iterable[object]) -> list[str]:
    """The values that differ from another only in letter case, letter width or a final full stop."""
    forms = {str(value): unicodedata.normalize("NFKC", fold(value)).removesuffix(".") for value in values}
    counts = Counter(forms.values())
    return sorted(value for value, form in forms.items() if counts[form] > 1)


def find_name(wanted: object, names: Iterable[str]) -> str | None:
    """The name equal to `wanted` or, failing that, the only one that differs from it just in case."""
    names = list(names)
    if tidy(wanted) in names:
        return tidy(wanted)
    matches = [name for name in names if fold(name) == fold(wanted)]
    return matches[0] if len(matches) == 1 else None


def require_name(wanted: object, names: Iterable[str], flag: str) -> str:
    """Like `find_name`, for a name that the user gave with `flag`."""
    names = list(names)
    if (name := find_name(wanted, names)) is None:
        raise ValueError(f"{flag} names {listing([wanted])}, but the data has only {listing(names, limit=20)}.")
    return name


def expanded(path: str | os.PathLike) -> Path:
    """The path with a leading ~ replaced by the home folder."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - pathlib raises on a file called ~draft.csv.


def listing(values: Iterable[object], limit: int = 5) -> str:
    """The first few values, quoted and cut short, for a message."""
    texts = list(map(str, values))
    quoted = [repr(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}...") for text in texts[:limit]]
    return ", ".join(quoted) + (f" and {len(texts) - limit:,} more" if len(texts) > limit else "")


def flag(name: str, values: Iterable[object], limit: int = 20) -> str:
    """A flag with its values, as the user would type it."""
    texts = list(map(tidy, values))
    return f"--{name}={shlex.quote(','.join(texts[:limit]))}" + (",..." if len(texts) > limit else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
