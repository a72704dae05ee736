"""One repeat's view of the data: its split, filled from its own training rows."""

import dataclasses
import functools

import numpy as np

from jaxufl.compute.blocks import sample_rows, take
from jaxufl.compute.scaling import Scaling, fit_scaling, within_reach
from jaxufl.data import Dataset, Recipe, Split

_OBJECTIVE_ROWS = 2048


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

    @functools.cached_property
    def scaling(self) -> Scaling:
        """The default scaling of the training rows."""
        return fit_scaling(self.rows(self.split.learn), "auto")

    @functools.cached_property
    def x_objective(self) -> np.ndarray:
        """Test rows to measure misfit on. One wild row would outweigh all the others, so those are left out."""
        learn, test = (rows[sample_rows(len(rows), _OBJECTIVE_ROWS)] for rows in (self.split.learn, self.split.test))
        x = self.rows(np.concatenate([learn, test]))
        is_tame = within_reach(self.scaling, x, np.arange(len(learn)))[len(learn) :]
        return x[len(learn) :][is_tame | ~is_tame.any()]

    @property
    def y_labeled(self) -> np.ndarray:
        return self.dataset.y[self.split.labeled]

    @property
    def y_test(self) -> np.ndarray:
        return self.dataset.y[self.split.test]

    def units_of(self, indices: np.ndarray) -> np.ndarray:
        """A number for each of these rows, which related rows share."""
        return indices if self.split.units is None else self.split.units[indices]

    def rows(self, indices: np.ndarray) -> np.ndarray:
        if np.array_equal(indices, self.split.labeled):
            return self.x_labeled
        return self.recipe.fill(take(self.dataset.x, indices))
