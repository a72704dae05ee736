"""What every reader returns: one source's rows, before they are made alike."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxufl.compute import blocks
from jaxufl.data.coded import Coded
from jaxufl.data.layout import Layout


@dataclass(frozen=True)
class Origin:
    """Where samples came from and how they were understood, for the description and the recipe.

    Attributes:
        kind: The kind of input, such as "a folder of images".
        paths: The files and folders that were read.
        label: Where the labels were found, such as "the column 'species'".
        group: The column or variable that holds the groups.
        group_is_guess: Whether that is an id that the user did not name.
        left_out: The unused columns or variables under each reason.
        unusual_label: A manifest's label column, if later manifests could not find it without being told.
        skipped: Digests of the rows that the user asked to skip.
        gain: The factor by which 32-bit images were scaled, if there were any.
        input, task: What the source itself says that its rows and labels are, as in `ReadOptions`.
    """

    kind: str = "an array"
    paths: tuple[Path, ...] = ()
    label: str | None = None
    group: str | None = None
    group_is_guess: bool = False
    left_out: Mapping[str, Sequence[str]] = field(default_factory=dict)
    unusual_label: str | None = None
    skipped: tuple[str, ...] = ()
    gain: float | None = None
    input: str | None = None
    task: str | None = None


@dataclass(frozen=True)
class Variables:
    """A file's arrays, dense or sparse, before any is known to be the data.

    Attributes:
        is_named: False if the file holds one array, whose name is made up.
    """

    arrays: Mapping[str, Any]
    is_matlab: bool = False
    is_named: bool = True


@dataclass(frozen=True)
class Samples:
    """Rows or images, with whatever their source says about each.

    Attributes:
        pictures: The `Picture` that each image was decoded from.
        layout: How a table's columns became `x`.
        column_major: Whether flat rows list an image's pixels column by column, as MATLAB does.
    """

    x: np.ndarray
    labels: Coded | None = None
    groups: Coded | None = None
    ids: np.ndarray | None = None
    is_test: np.ndarray | None = None
    folds: tuple[np.ndarray, ...] = ()
    layout: Layout | None = None
    column_major: bool = False
    notes: tuple[str, ...] = ()
    origin: Origin = field(default_factory=Origin)
    pictures: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.x.ndim == 0 or self.x.size == 0:
            raise ValueError(f"The data is empty: its shape is {self.x.shape}.")
        for name, column in (("labels", self.labels), ("groups", self.groups)):
            if column is not None and len(column.codes) != len(self.x):
                raise ValueError(f"There are {len(self.x):,} rows but {len(column.codes):,} {name}.")

    def described(self, **facts: Any) -> Samples:
        """These samples with more fields of their `origin` set."""
        return replace(self, origin=replace(self.origin, **facts))

    def as_test(self) -> Samples:
        return replace(self, is_test=np.ones(len(self.x), bool))

    def part(self, *, test: bool) -> Samples:
        """The test or the training part; everything, where the source has no such parts."""
        if self.is_test is None:
            return self
        return replace(self.take(self.is_test == test), is_test=None)

    def take(self, rows: np.ndarray) -> Samples:
        return replace(
            self,
            x=blocks.take(self.x, rows),
            labels=self.labels and self.labels.take(rows),
            groups=self.groups and self.groups.take(rows),
            ids=None if self.ids is None else self.ids[rows],
            pictures=None if self.pictures is None else self.pictures[rows],
        )


def with_test_part(train: Samples, test: Samples) -> Samples:
    """The samples of a source that comes in a training and a test part."""
    if train.x.shape[1:] != test.x.shape[1:]:
        raise ValueError(f"Training rows have the shape {train.x.shape[1:]} but test rows {test.x.shape[1:]}.")
    return joined([train, test.as_test()])


def joined(parts: Sequence[Samples]) -> Samples:
    """The parts' rows in turn. What only some parts say of their rows is blank in the others."""

    def join(name: str, blank: Callable[[int], Any], concatenate: Callable[[Any], Any]) -> Any:
        columns = [getattr(part, name) for part in parts]
        if all(column is None for column in columns):
            return None
        pairs = zip(parts, columns, strict=True)
        return concatenate([blank(len(part.x)) if column is None else column for part, column in pairs])

    if len(parts) == 1:
        return parts[0]
    pictures = [part.pictures for part in parts if part.pictures is not None]
    return Samples(
        x=blocks.concatenate([part.x for part in parts]),
        labels=join("labels", Coded.blank, Coded.joined),
        groups=join("groups", Coded.blank, Coded.joined),
        ids=join("ids", lambda n_rows: np.full(n_rows, ""), np.concatenate),
        is_test=join("is_test", lambda n_rows: np.zeros(n_rows, bool), np.concatenate),
        pictures=np.concatenate(pictures) if len(pictures) == len(parts) else None,
        notes=tuple(note for part in parts for note in part.notes),
        origin=replace(parts[0].origin, paths=tuple(path for part in parts for path in part.origin.paths)),
    )
