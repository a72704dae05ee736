"""The coordinates in which distances between rows are taken."""

import dataclasses
from typing import Self

import numpy as np

_WIDE, _N_AXES = 64, 128


@dataclasses.dataclass(frozen=True)
class Projection:
    """Leaves narrow features as they are. Takes centred features.

    Attributes:
        axes, gains: for wide features, their principal axes and the inverse fourth root of each one's variance.
    """

    axes: np.ndarray | None = None
    gains: np.ndarray | None = None

    @classmethod
    def of(cls, z: np.ndarray) -> Self:
        if z.shape[1] <= _WIDE:
            return cls()
        from sklearn.utils.extmath import randomized_svd  # It is slow to import, and a saved model does without it.

        _, lengths, rows = randomized_svd(z, min(_N_AXES, *z.shape), n_iter=2, random_state=0)
        return cls(rows.T, (lengths + 1e-3 * lengths[0] + 1e-12) ** -0.5)

    def coordinates(self, z: np.ndarray) -> np.ndarray:
        return z if self.axes is None else z @ self.axes

    def points(self, coordinates: np.ndarray) -> np.ndarray:
        """In many dimensions, angles between half-whitened rows find neighbours of one kind best."""
        if self.gains is None:
            return coordinates
        points = coordinates * self.gains
        return points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)
