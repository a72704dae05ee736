"""Flags' text as values."""

import ast
import re
from collections.abc import Sequence
from typing import Any

_MOST_KS = 10_000


def whole_numbers(text: str | None, flag: str = "ks") -> list[int] | None:
    """A list, whose items may be inclusive ranges.

    >>> whole_numbers("5,10:30:10")
    [5, 10, 20, 30]
    """
    if text is None:
        return None
    found: list[int] = []
    for item in text.split(","):
        match = re.fullmatch(r"\s*(\d+)(?::(\d+)(?::([1-9]\d*))?)?\s*", item)
        span = match and range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1))
        if not span or len(span) > _MOST_KS:
            raise ValueError(f"--{flag} takes a list such as 10,20 or a range such as 10:150:10, not {text!r}.")
        found += span
    return found


def numbers(text: str | None, flag: str) -> list[float] | None:
    try:
        return None if text is None else [float(item) for item in text.split(",")]
    except ValueError:
        raise ValueError(f"--{flag} takes numbers such as 0.1,1,10, not {text!r}.") from None


def shape(text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not re.fullmatch(r"\d+([x,]\d+)+", text):
        raise ValueError(f"--image_shape takes HEIGHTxWIDTH or HEIGHTxWIDTHxCHANNELS, not {text!r}.")
    return tuple(map(int, re.split("[x,]", text)))


def settings(assignments: Sequence[str]) -> dict[str, list[Any]]:
    """Each NAME=VALUE[,VALUE...] as a name and its list of values.

    >>> settings(["noise_level=0.1,0.3", "sae.hidden=512x256", "tied=true", "activation=relu"])
    {'noise_level': [0.1, 0.3], 'sae.hidden': [(512, 256)], 'tied': [True], 'activation': ['relu']}
    """
    parsed = {}
    for assignment in assignments:
        name, _, values = assignment.partition("=")
        if not values:
            raise ValueError(f"--set takes NAME=VALUE or NAME=VALUE,VALUE, not {assignment!r}.")
        parsed[name.strip()] = [_value(text.strip()) for text in values.split(",")]
    return parsed


def _value(text: str) -> Any:
    if re.fullmatch(r"\d+(x\d+)+", text):
        return tuple(map(int, text.split("x")))
    try:
        value = ast.literal_eval(text.capitalize() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return text
    return value if isinstance(value, int | float | tuple | None) else text
