"""A basis of fixed size for any number of rows: an RBF kernel's Nyström features, and linear ones."""

import dataclasses
from typing import Self

import numpy as np
import scipy

from jaxufl.compute.blocks import sample_rows
from jaxufl.compute.scaling import Scaling
from jaxufl.probes.classifier import Linear, Rule, rbf_kernel
from jaxufl.probes.projection import Projection

N_LANDMARKS = 768
_GAMMA, _LINEAR_GAIN, _JITTER = 1.0, 1.5, 1e-4
_SAMPLE_ROWS = 8192


@dataclasses.dataclass(frozen=True)
class Landmarks:
    """Takes scaled features, whose total variance is 1.

    Attributes:
        support: the `points` of a sample of rows.
        mixing: see `mixing_for`.
    """

    projection: Projection
    support: np.ndarray
    mixing: np.ndarray

    @classmethod
    def among(cls, features: np.ndarray, scaling: Scaling) -> Self:
        z = scaling.apply(features[sample_rows(len(features), _SAMPLE_ROWS)])
        projection = Projection.of(z)
        support = projection.points(projection.coordinates(z[sample_rows(len(z), N_LANDMARKS)]))
        return cls(projection, support, mixing_for(support, _GAMMA))

    def points(self, z: np.ndarray) -> np.ndarray:
        return self.projection.points(self.projection.coordinates(z))

    def basis(self, z: np.ndarray) -> np.ndarray:
        kernel, linear = _terms(z, self.projection, self.support)
        return np.concatenate([kernel @ self.mixing, linear], axis=1)

    def rule(self, on_basis: Linear) -> "OnLandmarks":
        """The same scores from scaled features, with `mixing` folded into the weights."""
        on_kernel, on_linear = np.split(on_basis.weights, [len(self.support)], axis=1)
        weights = np.concatenate([on_kernel @ self.mixing.T, on_linear], axis=1)
        return OnLandmarks(self.projection, self.support, Linear(weights, on_basis.intercepts))


@dataclasses.dataclass(frozen=True)
class OnLandmarks(Rule):
    """Scores that are `linear` in the kernel's values and the linear features. The other fields are `Landmarks`'."""

    projection: Projection
    support: np.ndarray
    linear: Linear

    @property
    def holds_rows(self) -> bool:
        return True

    @property
    def floats_a_row(self) -> int:
        return len(self.support)

    def scores(self, z: np.ndarray) -> np.ndarray:
        return self.linear.scores(np.concatenate(_terms(z, self.projection, self.support), axis=1))


def mixing_for(support: np.ndarray, gamma: float) -> np.ndarray:
    """Turns an RBF kernel's values at `support` into features whose products approximate the kernel."""
    kernel = rbf_kernel(support.astype(float), support.astype(float), gamma) + _JITTER * np.eye(len(support))
    return scipy.linalg.lapack.dtrtri(scipy.linalg.cholesky(kernel))[0].astype(np.float32)


def _terms(z: np.ndarray, projection: Projection, support: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    coordinates = projection.coordinates(z)
    return rbf_kernel(projection.points(coordinates), support, _GAMMA), _LINEAR_GAIN * coordinates
