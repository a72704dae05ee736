"""What a user can say about how their data is to be read."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

NO_LABEL = NO_GROUP = "none"
LABEL_NAMES = ("label", "labels", "class", "target", "y")
ID_NAMES = ("id", "index", "idx", "row", "no", "no.", "nr", "#", "uuid")
TASKS, INPUTS = ("classification", "regression"), ("table", "signal", "image")
TRANSPOSE_HINT = "If each column is a sample, pass --transpose."


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line flag of the same name.

    Attributes:
        label: The column or variable that holds the labels; "none" if there is none.
        ignore_columns: Columns or variables to leave out.
        missing_values: Cell values that stand for a missing number or label.
        image_shape: (height, width) or (height, width, channels); makes each row an image.
        image_size: The longer side, in pixels, that images are resized to.
        group: The column or variable whose rows stay on one side of every split; "none" if there is none.
            By default it is an id column whose values repeat.
        classes: The classes to keep.
        keep_columns: Columns to use as features, though they look like ids, dates or the label.
        categorical: Columns to read as categories, whatever they hold.
        skip_rows: The numbers of rows to skip, counted from 1 as an editor or a spreadsheet shows them.
        transpose: Whether the file has a column for each sample and a row for each feature.
        sheet: The sheet of a workbook; by default the visible one with the most filled cells.
        encoding: The encoding of a text file, such as "cp1252"; by default UTF-8.
        task: Whether the labels are classes or a quantity; by default, whichever they look like.
        input: Whether a row is a table's, a signal or an image; by default, whichever it looks like.
    """

    label: str | None = None
    ignore_columns: tuple[str, ...] = ()
    missing_values: tuple[str, ...] = ()
    image_shape: tuple[int, ...] | None = None
    image_size: int | None = None
    group: str | None = None
    classes: tuple[str, ...] = ()
    keep_columns: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    skip_rows: tuple[int, ...] = ()
    transpose: bool = False
    sheet: str | None = None
    encoding: str | None = None
    task: str | None = None
    input: str | None = None

    def __post_init__(self) -> None:
        for name, allowed in (("task", TASKS), ("input", INPUTS)):
            if getattr(self, name) not in (None, *allowed):
                raise ValueError(f"--{name} must be {' or '.join(allowed)}, not {getattr(self, name)!r}.")
        if self.task == "regression" and self.classes:
            raise ValueError("--task=regression takes no --classes.")
        if self.input not in (None, "image") and (self.image_shape or self.image_size):
            raise ValueError(f"--input={self.input} takes neither --image_shape nor --image_size.")
        for name in ("ignore_columns", "missing_values", "classes", "keep_columns", "categorical"):
            object.__setattr__(self, name, tuple(map(str, _as_tuple(getattr(self, name)))))
        rows = _as_tuple(self.skip_rows)
        if not all(isinstance(row, Integral) and int(row) > 0 for row in rows):
            raise ValueError("--skip_rows takes the numbers of the rows to skip, counted from 1, such as 2 or 2,3.")
        object.__setattr__(self, "skip_rows", tuple(sorted(set(map(int, rows)))))
        if self.image_shape is not None and (len(self.image_shape) not in (2, 3) or min(self.image_shape) < 1):
            raise ValueError("--image_shape must be height,width or height,width,channels, all positive.")
        if self.image_size is not None and self.image_size < 1:
            raise ValueError("--image_size must be a positive number of pixels.")
        if self.encoding is not None:
            try:
                io.TextIOWrapper(io.BytesIO(), self.encoding)
            except LookupError as error:
                raise ValueError(f"--encoding={self.encoding} is unknown. Examples are cp1252, gbk, utf-16.") from error

    @property
    def named_group(self) -> str | None:
        """The column or variable that `group` names, if it names one."""
        return None if self.group == NO_GROUP else self.group


def _as_tuple(given: Any) -> tuple[Any, ...]:
    if given is None:
        return ()
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)


DEFAULT_OPTIONS = ReadOptions()
