"""All the rows of one problem."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from jaxufl.compute import blocks
from jaxufl.data.recipe import Recipe


@dataclass(frozen=True)
class Dataset:
    """Training, unlabelled and test rows together.

    Attributes:
        x: A table (n, d), with NaN for missing cells; signals (n, length, channels); or
            images (n, height, width, channels).
        y: Each row's index into `classes`, or -1 if it has no label. In a regression, its band of `targets`.
        classes: The user's own label values, sorted.
        is_test: Which rows form the data's own test part, if it has one.
        groups: A code for each row; rows with one code stay on one side of every split.
        ids: Each row's source file or id.
        recipe: What was done to the input, to be done again to new input.
        notes: Remarks on the reading that `description` does not hold.
        folds: The publisher's training subsets, as row indices.
        description: What was read: the input, the label, the rows, the groups and the columns, a line for each.
        sources: The files and folders that were read.
        group_is_guess: Whether `groups` comes from an id column that the user did not name as the group.
        targets: In a regression, each row's number, or NaN. There are then no `classes`.
        pictures: Each row's image file, if every row came from one.
    """

    name: str
    x: np.ndarray
    y: np.ndarray
    classes: np.ndarray
    is_test: np.ndarray | None
    groups: np.ndarray | None
    ids: np.ndarray | None
    recipe: Recipe
    notes: tuple[str, ...] = ()
    folds: tuple[np.ndarray, ...] = ()
    description: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()
    group_is_guess: bool = False
    pictures: np.ndarray | None = None
    targets: np.ndarray | None = None

    def take(self, rows: np.ndarray | slice) -> Dataset:
        """The data set of these rows alone, with the same classes."""
        kept = np.arange(len(self.x))[rows]
        per_row = {name: getattr(self, name) for name in ("y", "is_test", "groups", "ids", "pictures", "targets")}
        return replace(
            self,
            x=blocks.take(self.x, kept),
            folds=tuple(np.flatnonzero(np.isin(kept, fold)) for fold in self.folds),
            **{name: values[rows] for name, values in per_row.items() if values is not None},
        )

    def recipe_at(self, image_size: int | None) -> Recipe:
        """The recipe that decodes images as squares of this size, if it is given and there are files to decode."""
        if image_size is None or self.pictures is None:
            return self.recipe
        return replace(self.recipe, shape=(image_size, image_size, self.x.shape[3]))

    def rows_at(self, image_size: int | None, rows: np.ndarray) -> np.ndarray:
        """These rows as `recipe_at` gives them."""
        if image_size is None or self.pictures is None or not len(rows):
            return blocks.take(self.x, rows)
        from jaxufl.data.encoding.pictures import read_pictures  # Pillow is slow to import.

        return read_pictures(list(self.pictures[rows]), self.recipe_at(image_size).request()).x

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that decides a score or a prediction."""
        digest = hashlib.sha256()
        for array in (
            self.x,
            self.y if self.targets is None else self.targets,
            self.classes,
            self.is_test,
            self.groups,
        ):
            digest.update(repr(None if array is None else (array.dtype.str, array.shape)).encode())
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]
