"""Settings and variants as text, such as `dae[noise_level=0.1][rbf]`, and back again."""

import ast
import re
from typing import Any, NamedTuple


class Name(NamedTuple):
    """A method, the settings in its brackets, and the other words in them."""

    method: str
    settings: dict[str, Any]
    tags: list[str]


def parse_name(label: str) -> Name:
    """A method's name as a report prints it.

    >>> parse_name("sae[hidden=64x32, tied=False][rbf]")
    Name(method='sae', settings={'hidden': (64, 32), 'tied': False}, tags=['rbf'])
    """
    items = [item.partition("=") for inside in re.findall(r"\[(.*?)\]", label) for item in inside.split(",")]
    settings = {name.strip(): parse_setting(value.strip()) for name, equals, value in items if equals}
    return Name(label.partition("[")[0], settings, [name.strip() for name, equals, _ in items if not equals])


def parse_setting(text: str) -> Any:
    """A value as `--set` spells it."""
    if re.fullmatch(r"\d+(x\d+)+", text):
        return tuple(map(int, text.split("x")))
    try:
        value = ast.literal_eval(text.capitalize() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return text
    return value if isinstance(value, int | float | tuple | None) else text


def setting_text(value: Any) -> str:
    """The text that `parse_setting` reads as `value`."""
    return ("x".join(map(str, value)) or "()") if isinstance(value, tuple) else getattr(value, "__name__", str(value))
