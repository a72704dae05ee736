"""Flags' text as values."""

import re
from collections.abc import Sequence
from typing import Any

from absl import flags

from jaxufl.report import EXPORT_FORMATS
from jaxufl.sweeps.names import parse_setting

_MOST_KS = 10_000


class _AddingList(flags.Flag):
    def parse(self, argument: Any) -> None:
        earlier: Any = self.value if self.present else []
        super().parse(argument)
        self.value = earlier + self.value


def define_list(name: str, default: str | None, text: str, flag_values: flags.FlagValues) -> None:
    """A flag of values between commas. Given again, it adds to them, where absl's own would forget the earlier."""
    flags.DEFINE_flag(_AddingList(flags.ListParser(), flags.CsvListSerializer(","), name, default, text), flag_values)


def define_file_flags(values: flags.FlagValues) -> None:
    """The flags that say how a file is laid out, for every command that reads one."""
    flags.DEFINE_string("encoding", None, "A text file's encoding, such as cp1252, gbk or utf-16.", values)
    flags.DEFINE_string("sheet", None, "The workbook's sheet to read.", values)
    define_list("skip_rows", None, "Which rows to skip, counted from 1: 2 is the second row, not two rows.", values)
    flags.DEFINE_bool("transpose", False, "The file has a column for each sample.", values)


def define_export_flag(values: flags.FlagValues) -> None:
    define_list("export", None, "Also write the tables as md or tex, and the figures as pdf or svg.", values)
    is_known = set(EXPORT_FORMATS).issuperset
    flags.register_validator(
        "export", lambda given: is_known(given or ()), f"It takes {', '.join(EXPORT_FORMATS)}.", values
    )


def file_options(values: flags.FlagValues) -> dict[str, Any]:
    """Those of `define_file_flags` that were given."""
    given = {name: values[name].value for name in ("encoding", "sheet", "transpose") if values[name].present}
    lines = whole_numbers(values.skip_rows, "skip_rows")
    return given if lines is None else given | {"skip_rows": tuple(lines)}


def whole_numbers(items: Sequence[str] | None, flag: str = "ks") -> list[int] | None:
    """A list, whose items may be inclusive ranges.

    >>> whole_numbers(["5", "10:30:10"])
    [5, 10, 20, 30]
    """
    if items is None:
        return None
    found: list[int] = []
    for item in items:
        match = re.fullmatch(r"(\d{1,9})(?::(\d{1,9})(?::([1-9]\d{0,8}))?)?", item)
        span = match and range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1))
        if not span or len(span) > _MOST_KS:
            raise ValueError(f"--{flag} takes a list such as 10,20 or a range such as 10:150:10, not {item!r}.")
        found += span
    return found


def numbers(items: Sequence[str] | None, flag: str) -> list[float] | None:
    try:
        return None if items is None else [float(item) for item in items]
    except ValueError:
        raise ValueError(f"--{flag} takes numbers such as 0.1,1,10, not {','.join(items or ())!r}.") from None


def shape(text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not re.fullmatch(r"\d+([x,]\d+)+", text):
        raise ValueError(f"--image_shape takes HEIGHTxWIDTH or HEIGHTxWIDTHxCHANNELS, not {text!r}.")
    return tuple(map(int, re.split("[x,]", text)))


def settings(assignments: Sequence[str]) -> dict[str, list[Any]]:
    """Each NAME=VALUE[,VALUE...] as a name and its list of values, which add up if the name comes again.

    >>> settings(["noise_level=0.1,0.3", "sae.hidden=512x256", "tied=true", "activation=relu"])
    {'noise_level': [0.1, 0.3], 'sae.hidden': [(512, 256)], 'tied': [True], 'activation': ['relu']}
    """
    parsed: dict[str, list[Any]] = {}
    for assignment in assignments:
        name, _, values = assignment.partition("=")
        if not values:
            raise ValueError(f"--set takes NAME=VALUE or NAME=VALUE,VALUE, not {assignment!r}.")
        parsed.setdefault(name.strip(), []).extend(parse_setting(text.strip()) for text in values.split(","))
    return parsed


def method_names(items: Sequence[str] | None) -> list[str] | None:
    """Joins again the names that were cut at a comma within brackets.

    >>> method_names(["pca", "dae[epochs=9", "tied=True]"])
    ['pca', 'dae[epochs=9, tied=True]']
    """
    return None if items is None else re.split(r", (?![^[]*\])", ", ".join(items))
