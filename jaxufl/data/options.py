"""What a user can say about how their data is to be read."""

from dataclasses import dataclass

NO_LABEL = "none"
LABEL_NAMES = ("label", "labels", "class", "target", "y")
ID_NAMES = ("id", "index", "idx", "row", "no", "no.", "nr", "#", "uuid")


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line flag of the same name.

    Attributes:
        label: The column or variable that holds the labels; "none" if there is none.
        ignore_columns: Columns or variables to leave out.
        missing_values: Cell values that stand for a missing number or label.
        image_shape: (height, width) or (height, width, channels); makes each row an image.
        image_size: The longer side, in pixels, that images are resized to.
        group: The column or variable whose rows stay on one side of every split.
        classes: The classes to keep.
    """

    label: str | None = None
    ignore_columns: tuple[str, ...] = ()
    missing_values: tuple[str, ...] = ()
    image_shape: tuple[int, ...] | None = None
    image_size: int | None = None
    group: str | None = None
    classes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("ignore_columns", "missing_values", "classes"):
            given = getattr(self, name)
            values = [given] if isinstance(given, str) else () if given is None else given
            object.__setattr__(self, name, tuple(map(str, values)))
        if self.image_shape is not None and (len(self.image_shape) not in (2, 3) or min(self.image_shape) < 1):
            raise ValueError("--image_shape must be height,width or height,width,channels, all positive.")
        if self.image_size is not None and self.image_size < 1:
            raise ValueError("--image_size must be a positive number of pixels.")


DEFAULT_OPTIONS = ReadOptions()
