"""What a reader is asked for."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from jaxufl.data.layout import Layout
from jaxufl.data.options import ReadOptions


@dataclass(frozen=True)
class Request:
    """The user's options and, for any source but the training data, what the training data was like.

    Attributes:
        layout: The roles of the training table's columns.
        shape: The shape of a finished row.
        source_shape: The shape of an image before resizing.
        skipped: Digests of the rows that `options.skip_rows` took from the training file. If it is given, only
            rows with that content are skipped, so that a file without them loses no data.
        gain: The factor by which the training data's 32-bit images were scaled.
        keeps_rows: Whether each row needs an answer, so that none may be dropped for being empty.
    """

    options: ReadOptions
    layout: Layout | None = None
    shape: tuple[int, ...] | None = None
    source_shape: tuple[int, ...] | None = None
    skipped: tuple[str, ...] | None = None
    gain: float | None = None
    keeps_rows: bool = False

    @property
    def is_training(self) -> bool:
        return self.shape is None

    @property
    def n_values(self) -> int | None:
        """The number of values in a flat row, if it is known."""
        shape = self.source_shape or self.shape or self.options.image_shape
        return math.prod(shape) if shape else None

    def refuse_options(self, kind: str, obeyed: Collection[str] = ()) -> None:
        """Stop if the user said something about the training data's layout that its `kind` has no use for."""
        for name in ("skip_rows", "transpose", "sheet"):
            if self.is_training and getattr(self.options, name) and name not in obeyed:
                raise ValueError(f"--{name} does not apply to {kind}.")
