"""One repeat's view of the data: its split, filled from its own training rows."""

import dataclasses

import numpy as np

from jaxufl.compute.blocks import take
from jaxufl.data import Dataset, Split


@dataclasses.dataclass(frozen=True)
class Sizes:
    """All that planning knows of the data."""

    row_shape: tuple[int, ...]
    n_learn: int
    n_labeled: int
    n_test: int
    n_classes: int
    n_folds: int


@dataclasses.dataclass
class Trial:
    """One repeat: its split, its seed, and its rows with missing cells filled from its own training rows."""

    dataset: Dataset
    split: Split
    repeat: int = 0
    seed: int = 0

    @property
    def sizes(self) -> Sizes:
        split, row_shape, n_classes = self.split, self.dataset.x.shape[1:], len(self.dataset.classes)
        return Sizes(row_shape, len(split.learn), len(split.labeled), len(split.test), n_classes, len(split.folds))

    def __post_init__(self) -> None:
        """The rows are gathered here, once, since many threads read them."""
        x, split = self.dataset.x, self.split
        learn = take(x, split.learn)
        self.recipe = self.dataset.recipe.fitted(learn)
        self.x_learn = self.recipe.fill(learn)
        self.x_labeled = self.x_learn if np.array_equal(split.learn, split.labeled) else self.rows(split.labeled)
        self.x_test = self.rows(split.test)

    @property
    def y_labeled(self) -> np.ndarray:
        return self.dataset.y[self.split.labeled]

    @property
    def y_test(self) -> np.ndarray:
        return self.dataset.y[self.split.test]

    @property
    def test_units(self) -> np.ndarray:
        return self.units_of(self.split.test)

    def units_of(self, indices: np.ndarray) -> np.ndarray:
        """A number for each of these rows, which related rows share."""
        return indices if self.split.units is None else self.split.units[indices]

    def rows(self, indices: np.ndarray) -> np.ndarray:
        return self.recipe.fill(take(self.dataset.x, indices))
