"""One repeat's view of the data: its split, filled from its own training rows."""

import copy
import dataclasses
import threading

import numpy as np

from jaxufl.compute.blocks import take
from jaxufl.data import Dataset, Split
from jaxufl.data.encoding import signals
from jaxufl.steps import Step
from jaxufl.steps.frozen import first_network
from jaxufl.tasks import heats


@dataclasses.dataclass(frozen=True)
class Sizes:
    """All that planning knows of the data.

    Attributes:
        n_classes: 0 for a quantity, or without labels.
        is_from_files: whether the rows are images that have a file each.
        roughness: of a table or signals, how much neighbouring columns differ relative to any two.
        overlap: the share of rows whose nearest neighbour is of another class, in a sample.
    """

    row_shape: tuple[int, ...]
    n_learn: int
    n_labeled: int
    n_test: int
    n_classes: int
    n_folds: int
    is_from_files: bool = False
    roughness: float = 1.0
    overlap: float = 0.1

    @property
    def is_ordered(self) -> bool:
        """Whether the rows are signals, or a table whose columns could be one."""
        return len(self.row_shape) == 2 or self.roughness < signals.ORDERED

    @property
    def n_unlabeled(self) -> int:
        return self.n_learn - self.n_labeled

    @property
    def is_table(self) -> bool:
        """Whether the rows are a table whose columns' order means nothing."""
        return len(self.row_shape) == 1 and not self.is_ordered

    def in_heat(self) -> "Sizes":
        n_labeled = sum(heats.row_counts(self.n_labeled, self.n_classes))
        return dataclasses.replace(self, n_labeled=min(n_labeled, self.n_labeled), n_test=0, n_folds=1)

    def seen_by(self, step: Step) -> "Sizes":
        """A pretrained network is too slow to see every unlabelled row."""
        most = self.n_learn if (network := first_network(step)) is None else max(network.most_rows, self.n_labeled)
        return dataclasses.replace(self, n_learn=min(self.n_learn, most))


@dataclasses.dataclass
class Trial:
    """One repeat: its split, its seed, and its rows with missing cells filled from its own training rows.

    Attributes:
        image_size: the size at which images are decoded again from their files, if they are.
    """

    dataset: Dataset
    split: Split
    repeat: int = 0
    seed: int = 0
    image_size: int | None = None

    @property
    def sizes(self) -> Sizes:
        split, n_classes, is_from_files = self.split, len(self.dataset.classes), self.dataset.pictures is not None
        n_rows = len(split.learn), len(split.labeled), len(split.test)
        return Sizes(self.recipe.shape, *n_rows, n_classes, len(split.folds), is_from_files, *self._traits)

    def __post_init__(self) -> None:
        """The rows are gathered here, once, since many threads read them."""
        split = self.split
        learn = self.dataset.rows_at(self.image_size, split.learn)
        self.recipe = self.dataset.recipe_at(self.image_size).fitted(learn)
        self.x_learn = self.recipe.fill(learn)
        self.x_labeled = take(self.x_learn, np.isin(split.learn, split.labeled))
        self.x_test = self.rows(split.test)
        has_categories = self.recipe.layout is not None and self.recipe.layout.categorical
        roughness = 1.0 if learn.ndim > 3 or has_categories else signals.roughness(self.x_learn)
        self._traits = roughness, heats.overlap(self.x_labeled, self.y_labeled)
        self._views, self._mutex = dict[tuple[int, int], Trial](), threading.Lock()

    def seen_by(self, step: Step) -> "Trial":
        """This trial or, for a pretrained network, one with images at its size and only as many as it has time for."""
        if (network := first_network(step)) is None:
            return self
        key = network.image_size, self.sizes.seen_by(step).n_unlabeled
        with self._mutex:
            if key not in self._views:
                learn = np.union1d(self.split.labeled, self.split.learn[self._unlabeled_positions(key[1])])
                split = dataclasses.replace(self.split, learn=learn)
                self._views[key] = dataclasses.replace(self, split=split, image_size=network.image_size)
            return self._views[key]

    def in_heat(self) -> "Trial":
        """This trial with a sample of its first fold as its only labelled rows, and with no test rows."""
        heat, split = copy.copy(self), self.split
        train, validation = heats.sample_of(split.folds[0], self.y_labeled, self.seed)
        kept = np.union1d(train, validation)
        fold = np.searchsorted(kept, train), np.searchsorted(kept, validation)
        heat.split = dataclasses.replace(split, labeled=split.labeled[kept], test=split.test[:0], folds=(fold,))
        heat.x_labeled, heat.x_test = take(self.x_labeled, kept), self.x_test[:0]
        return heat

    def unlabeled_rows(self, most: int) -> np.ndarray:
        """The numbers of the rows that `unlabeled` gives."""
        return self.split.learn[self._unlabeled_positions(most)]

    def unlabeled(self, most: int) -> np.ndarray:
        """The training rows whose labels may not be read, or a sample of `most` of them."""
        return self.x_learn[self._unlabeled_positions(most)]

    def _unlabeled_positions(self, most: int) -> np.ndarray:
        positions = np.flatnonzero(~np.isin(self.split.learn, self.split.labeled))
        return np.sort(np.random.default_rng(self.seed).permutation(positions)[:most])

    @property
    def y_labeled(self) -> np.ndarray:
        return self.labels(self.split.labeled)

    @property
    def y_test(self) -> np.ndarray:
        return self.labels(self.split.test)

    @property
    def validation_rows(self) -> np.ndarray:
        """Positions among the labelled rows, fold after fold. With few labels, each comes several times."""
        return np.concatenate([np.zeros(0, int), *(validation for _, validation in self.split.folds)])

    @property
    def test_units(self) -> np.ndarray:
        return self.units_of(self.split.test)

    def labels(self, indices: np.ndarray) -> np.ndarray:
        """These rows' class codes or, in a regression, their targets."""
        return (self.dataset.y if self.dataset.targets is None else self.dataset.targets)[indices]

    def units_of(self, indices: np.ndarray) -> np.ndarray:
        """A number for each of these rows, which related rows share."""
        return indices if self.split.units is None else self.split.units[indices]

    def rows(self, indices: np.ndarray) -> np.ndarray:
        return self.recipe.fill(self.dataset.rows_at(self.image_size, indices))
