"""Fisher discriminant analysis: the directions w that maximise w'Sb w / w'Sw w."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute.blocks import Rows
from jaxufl.compute.cost import Cost
from jaxufl.models.base import Fit, Model, NonNegative, Params, exact_matmul, split_at, static
from jaxufl.models.spectrum import (
    blocks,
    decomposition_cost,
    descending_eigh,
    leading_units,
    principal_axes,
    with_fixed_signs,
)

_LEAST_SHRINKAGE = 1e-6
_SINGULAR = 1e-12


class FDA(Model):
    """Features W(x - mean), where the rows of W solve Sb w = lambda Sw w; at most classes - 1 of them.

    Attributes:
        shrinkage: Sw becomes (1 - shrinkage) Sw + shrinkage * (its mean eigenvalue) I. By default the
            Ledoit-Wolf estimate. With 0, a singular Sw is an error.
        orthogonal: finds orthonormal directions that maximise tr(W Sb W') / tr(W Sw W') instead.
    """

    shrinkage: NonNegative | None = static(None)
    orthogonal: bool = static(False)

    objective_name: ClassVar[str] = "none"

    @property
    def needs_labels(self) -> bool:
        return True

    @property
    def nested(self) -> bool:
        return not self.orthogonal

    @property
    def factorises(self) -> bool:
        return self.orthogonal

    def check(self) -> None:
        super().check()
        if (self.shrinkage or 0) > 1:
            raise ValueError(f"shrinkage must be at most 1, not {self.shrinkage!r}.")

    def max_components(self, shape: tuple[int, ...], n_classes: int) -> int:
        return max(1, min(n_classes - 1, *shape))

    def default_components(self, limit: int | None) -> int:
        return limit or 1

    def prepare(self, key: jax.Array, x: Rows, targets: np.ndarray | None = None) -> Params:
        assert targets is not None
        targets = targets[:, targets.any(0)].astype(np.float64)
        if targets.shape[1] < 2:
            raise ValueError("FDA needs at least two classes; got 1 class.")
        if len(targets) == targets.shape[1]:
            raise ValueError("FDA needs a class with at least two rows, to see how rows vary within a class.")
        n_features, basis = x.shape[1], None
        if n_features > len(x):  # Both scatters lie in the span of the rows, so work there.
            basis = principal_axes(x).axes
            basis = basis[basis.any(1)] if basis.any() else np.eye(1, n_features)
            x = np.asarray(x[:], np.float64) @ basis.T
        mean, between, within, fourth_moment = scatters(x, targets)
        within = self._shrink(within, between, fourth_moment, len(targets), n_features)
        data = {"mean": mean, "directions": fisher_directions(between, within), "basis": basis}
        if self.orthogonal:
            data |= {"between": between.T @ between, "within": within}
        return jax.tree.map(np.float32, data)

    def fit(self, key: jax.Array, data: Params, mask: jax.Array) -> Fit:
        if self.orthogonal:
            directions = trace_ratio_directions(data["between"], data["within"], mask)
        else:
            directions = leading_units(data["directions"], mask)
        bias = -exact_matmul(directions, data["mean"])
        weights = directions if data["basis"] is None else exact_matmul(directions, data["basis"])
        return Fit({"weights": weights, "bias": bias})

    def encode(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        return exact_matmul(x, params["weights"].T) + params["bias"][None]

    def split_first_product(self, params: Params) -> tuple[np.ndarray, Params] | None:
        return split_at(params)

    def cost(self, shape: tuple[int, ...], k: int) -> Cost:
        return decomposition_cost(shape, k)

    def _shrink(
        self, within: np.ndarray, between: np.ndarray, fourth_moment: float, n_rows: int, n_features: int
    ) -> np.ndarray:
        if self.shrinkage == 0:
            spread = np.sqrt(np.diag(within))
            flat = len(within) < n_features or not spread.all()
            if flat or np.linalg.eigvalsh(within / np.outer(spread, spread))[0] < _SINGULAR:
                raise ValueError("The within-class scatter is singular: leave shrinkage unset, or above 0.")
            return within
        # Classes that do not vary at all leave no scale of their own, so borrow some of the other scatter's.
        level = max(np.trace(within), _LEAST_SHRINKAGE * np.square(between).sum(), 1e-30) / n_features
        share = self.shrinkage or max(ledoit_wolf(within, fourth_moment, n_rows, n_features), _LEAST_SHRINKAGE)
        return (1 - share) * within + share * level * np.eye(len(within))


def scatters(x: Rows, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The mean; B with Sb / n = B'B; Sw / n; and the mean of |x - its class's mean|^4. All in float64."""
    counts = targets.sum(0)
    class_means = sum(targets[rows].T @ np.asarray(x[rows], np.float64) for rows in blocks(x)) / counts[:, None]
    mean = counts @ class_means / len(x)
    within, fourth_moment = np.zeros((x.shape[1], x.shape[1])), 0.0
    for rows in blocks(x):
        deviations = np.asarray(x[rows]) - class_means[targets[rows].argmax(1)]
        within += deviations.T @ deviations
        fourth_moment += np.square(np.einsum("ij,ij->i", deviations, deviations)).sum()
    return (
        mean,
        np.sqrt(counts / len(x))[:, None] * (class_means - mean),
        within / len(x),
        fourth_moment / len(x),
    )


def ledoit_wolf(covariance: np.ndarray, fourth_moment: float, n_rows: int, n_features: int) -> float:
    """The shrinkage that minimises the covariance's expected squared error (Ledoit and Wolf, 2004)."""
    energy = np.square(covariance).sum()
    distance_from_sphere = energy - np.trace(covariance) ** 2 / n_features
    sampling_error = (fourth_moment - energy) / n_rows
    return float(np.clip(sampling_error / distance_from_sphere, 0, 1)) if distance_from_sphere > 0 else 1.0


def fisher_directions(between: np.ndarray, within: np.ndarray) -> np.ndarray:
    """Solves B'B w = lambda Sw w through a classes-by-classes matrix. Rows come best first, with w'Sw w = 1."""
    solved = np.linalg.solve(within, between.T)
    ratios, vectors = descending_eigh(between @ solved)
    real = ratios > max(ratios[0], 0) * _SINGULAR
    return with_fixed_signs((solved @ vectors * real / np.sqrt(np.where(real, ratios, 1))).T)


def trace_ratio_directions(between: jax.Array, within: jax.Array, mask: jax.Array, steps: int = 15) -> jax.Array:
    """Alternates t = tr(W Sb W') / tr(W Sw W') and W = the top eigenvectors of Sb - t Sw."""

    def improve(_: int, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        directions = leading_units(jnp.linalg.eigh(between - carry[0] * within)[1].T[::-1], mask)
        top, bottom = ((exact_matmul(directions, scatter) * directions).sum() for scatter in (between, within))
        return top / bottom, directions

    return jax.lax.fori_loop(0, steps, improve, (jnp.zeros(()), jnp.zeros((len(mask), len(within)))))[1]
