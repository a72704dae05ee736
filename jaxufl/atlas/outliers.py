"""How unusual a row is: by its distance from the rows' subspace, from their centre, or from their nearest cell."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np

from jaxufl.atlas.cells import distance_to, find_cells
from jaxufl.compute.blocks import column_means

_MOST_AXES, _ROWS_AN_AXIS = 64, 8
_MOST_CELLS, _ROWS_A_CELL = 100, 30
_KEPT_SHARE = 0.95
_LEAST_UNUSUAL = 4.0


class Placed(NamedTuple):
    """Rows' coordinates along their principal axes, or their features if those are few; and their squared lengths."""

    coordinates: np.ndarray
    squares: np.ndarray

    def take(self, rows: np.ndarray) -> "Placed":
        return Placed(self.coordinates[rows], self.squares[rows])


@dataclasses.dataclass(frozen=True)
class Outliers:
    """A row's score is that of its most unusual distance, in deviations of its logarithm above the typical row's.

    Attributes:
        mean, whitening: give the Mahalanobis distance, over the first coordinates.
        centres: those of the cells, over the same coordinates.
        typical, deviations: of each distance's logarithm, on rows that the rest was not fitted to.
        threshold: the score beyond which a row is unlike the training rows.
    """

    mean: np.ndarray
    whitening: np.ndarray
    centres: np.ndarray
    typical: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(3))
    deviations: np.ndarray = dataclasses.field(default_factory=lambda: np.ones(3))
    threshold: float = _LEAST_UNUSUAL

    @classmethod
    def among(cls, rows: Placed, is_wide: bool) -> Self:
        """Outliers can have each other as neighbours, so it is fitted again without the oddest rows."""
        order = np.random.default_rng(0).permutation(len(rows.squares))
        n_axes = min(_MOST_AXES, max(1, len(order) // _ROWS_AN_AXIS)) if is_wide else rows.coordinates.shape[1]
        held_out, fitting = rows.take(order[::4]), rows.take(np.delete(order, np.s_[::4]) if len(order) > 4 else order)
        scores = cls._fitted(fitting.coordinates[:, :n_axes], held_out).scores(fitting)
        fitted = cls._fitted(fitting.coordinates[scores <= np.quantile(scores, _KEPT_SHARE), :n_axes], held_out)
        return dataclasses.replace(fitted, threshold=max(_LEAST_UNUSUAL, np.quantile(fitted.scores(rows), 0.995)))

    def scores(self, rows: Placed) -> np.ndarray:
        return ((self._log_distances(rows) - self.typical[None]) / self.deviations[None]).max(1)

    @classmethod
    def _fitted(cls, coordinates: np.ndarray, held_out: Placed) -> Self:
        centred = coordinates - (mean := column_means(coordinates))
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        # The floor keeps a column that is nearly always the same, such as a rare category, from deciding alone.
        whitening = axes / np.sqrt(np.maximum(variances, 0) + 0.02 * variances.mean() + 1e-12)
        model = cls(mean, whitening, find_cells(coordinates, min(_MOST_CELLS, len(coordinates) // _ROWS_A_CELL))[0])
        typical, high = np.quantile(model._log_distances(held_out), [0.5, 0.84], axis=0)
        return dataclasses.replace(model, typical=typical, deviations=np.maximum(high - typical, 0.03))

    def _log_distances(self, rows: Placed) -> np.ndarray:
        inside = rows.coordinates[:, : len(self.mean)].astype(np.float64)
        outside = np.sqrt(np.maximum(rows.squares - 1.0001 * np.square(inside).sum(1), 0))
        from_centre = np.linalg.norm((inside - self.mean) @ self.whitening, axis=1)
        from_cell = np.hypot(distance_to(inside, self.centres), outside)
        # The features' total variance is 1, so a hundredth is a distance too small to matter.
        return np.log(np.column_stack([outside, from_centre, from_cell]) + 0.01)
