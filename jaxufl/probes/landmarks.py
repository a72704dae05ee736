"""A basis of fixed size for any number of rows: an RBF kernel's Nyström features, and linear ones."""

import dataclasses
from typing import Self

import numpy as np
import scipy.linalg
from sklearn.utils.extmath import randomized_svd

from jaxufl.compute.blocks import sample_rows
from jaxufl.compute.scaling import Scaling
from jaxufl.probes.classifier import Linear, Rule, rbf_kernel

N_LANDMARKS = 768
_GAMMA, _LINEAR_GAIN, _JITTER = 1.0, 1.5, 1e-4
_WIDE, _N_AXES, _AXES_ROWS = 64, 128, 8192


@dataclasses.dataclass(frozen=True)
class Landmarks:
    """Takes scaled features, whose total variance is 1.

    Attributes:
        axes, gains: for wide features, their principal axes and the inverse fourth root of each one's variance.
        support: the `points` of a sample of rows.
        mixing: turns the kernel's values at `support` into features whose products approximate the kernel.
    """

    axes: np.ndarray | None
    gains: np.ndarray | None
    support: np.ndarray
    mixing: np.ndarray

    @classmethod
    def among(cls, features: np.ndarray, scaling: Scaling) -> Self:
        z, axes, gains = scaling.apply(features[sample_rows(len(features), _AXES_ROWS)]), None, None
        if z.shape[1] > _WIDE:
            _, lengths, rows = randomized_svd(z, min(_N_AXES, *z.shape), n_iter=2, random_state=0)
            axes, gains = rows.T, (lengths + 1e-3 * lengths[0] + 1e-12) ** -0.5
        support = _points(_projected(z[sample_rows(len(z), N_LANDMARKS)], axes), gains)
        kernel, identity = rbf_kernel(support.astype(float), support.astype(float), _GAMMA), np.eye(len(support))
        mixing = scipy.linalg.solve_triangular(scipy.linalg.cholesky(kernel + _JITTER * identity), identity)
        return cls(axes, gains, support, mixing.astype(np.float32))

    def points(self, z: np.ndarray) -> np.ndarray:
        """The coordinates that distances are taken in."""
        return _points(_projected(z, self.axes), self.gains)

    def basis(self, z: np.ndarray) -> np.ndarray:
        kernel, linear = _terms(_projected(z, self.axes), self.gains, self.support)
        return np.concatenate([kernel @ self.mixing, linear], axis=1)

    def rule(self, on_basis: Linear) -> "OnLandmarks":
        """The same scores from scaled features, with `mixing` folded into the weights."""
        on_kernel, on_linear = np.split(on_basis.weights, [len(self.support)], axis=1)
        weights = np.concatenate([on_kernel @ self.mixing.T, on_linear], axis=1)
        return OnLandmarks(self.axes, self.gains, self.support, Linear(weights, on_basis.intercepts))


@dataclasses.dataclass(frozen=True)
class OnLandmarks(Rule):
    """Scores that are `linear` in the kernel's values and the linear features. The other fields are `Landmarks`'."""

    axes: np.ndarray | None
    gains: np.ndarray | None
    support: np.ndarray
    linear: Linear

    @property
    def holds_rows(self) -> bool:
        return True

    @property
    def floats_a_row(self) -> int:
        return len(self.support)

    def scores(self, z: np.ndarray) -> np.ndarray:
        return self.linear.scores(np.concatenate(_terms(_projected(z, self.axes), self.gains, self.support), axis=1))


def _projected(z: np.ndarray, axes: np.ndarray | None) -> np.ndarray:
    return z if axes is None else z @ axes


def _points(projected: np.ndarray, gains: np.ndarray | None) -> np.ndarray:
    """In many dimensions, angles between half-whitened rows find neighbours of one class best."""
    if gains is None:
        return projected
    points = projected * gains
    return points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)


def _terms(projected: np.ndarray, gains: np.ndarray | None, support: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return rbf_kernel(_points(projected, gains), support, _GAMMA), _LINEAR_GAIN * projected
