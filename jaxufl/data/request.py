"""What a reader is asked for."""

from dataclasses import dataclass

from jaxufl.data.layout import Layout
from jaxufl.data.options import LABEL_NAMES, NO_LABEL, ReadOptions
from jaxufl.data.text import fold

ID_NAMES = ("id", "index", "idx", "row", "no", "no.", "nr", "#", "uuid")


@dataclass(frozen=True)
class Request:
    """The user's options and, for any source but the training data, what the training data was like.

    Attributes:
        layout: The roles of the training table's columns.
        shape: The shape of a finished row.
        n_values: The number of values in a row before any resizing.
    """

    options: ReadOptions
    layout: Layout | None = None
    shape: tuple[int, ...] | None = None
    n_values: int | None = None

    @property
    def is_training(self) -> bool:
        return self.shape is None

    def known_names(self) -> set[str]:
        """The folded names by which a header row can be recognised."""
        names = {*LABEL_NAMES, "id", self.options.label, self.options.group} - {"y", NO_LABEL, None}
        return {fold(name) for name in names}

    def text_columns(self) -> set[str]:
        """The folded names of columns that may hold text which looks like a number, such as "007"."""
        names = [*LABEL_NAMES, *ID_NAMES, self.options.label, self.options.group]
        if self.layout:
            names += [self.layout.label, self.layout.id]
            names += [column.name for column in self.layout.features if column.categories]
        return {fold(name) for name in names if name is not None}
