"""One repeat's view of the data: its split, filled from its own training rows."""

import dataclasses
import functools

import numpy as np

from jaxufl.compute.blocks import take
from jaxufl.data import Dataset, Recipe, Split


@dataclasses.dataclass(frozen=True)
class Sizes:
    """All that planning knows of the data."""

    row_shape: tuple[int, ...]
    n_learn: int
    n_labeled: int
    n_test: int
    n_classes: int
    n_folds: int

    def fit_shape(self, needs_labels: bool) -> tuple[int, ...]:
        return self.n_labeled if needs_labels else self.n_learn, *self.row_shape


@dataclasses.dataclass(frozen=True)
class Trial:
    dataset: Dataset
    split: Split
    repeat: int = 0
    seed: int = 0

    @property
    def sizes(self) -> Sizes:
        split, row_shape, n_classes = self.split, self.dataset.x.shape[1:], len(self.dataset.classes)
        return Sizes(row_shape, len(split.learn), len(split.labeled), len(split.test), n_classes, len(split.folds))

    @functools.cached_property
    def recipe(self) -> Recipe:
        return self.dataset.recipe.fitted(take(self.dataset.x, self.split.learn))

    @functools.cached_property
    def x_labeled(self) -> np.ndarray:
        return self.recipe.fill(take(self.dataset.x, self.split.labeled))

    @functools.cached_property
    def x_test(self) -> np.ndarray:
        return self.rows(self.split.test)

    @property
    def y_labeled(self) -> np.ndarray:
        return self.dataset.y[self.split.labeled]

    @property
    def y_test(self) -> np.ndarray:
        return self.dataset.y[self.split.test]

    def rows(self, indices: np.ndarray) -> np.ndarray:
        if np.array_equal(indices, self.split.labeled):
            return self.x_labeled
        return self.recipe.fill(take(self.dataset.x, indices))
