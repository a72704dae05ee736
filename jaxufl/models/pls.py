"""Partial least squares. One pass of deflation serves every K."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute.blocks import Rows
from jaxufl.compute.cost import Cost
from jaxufl.models.base import Fit, Model, Params, exact_matmul, split_centred
from jaxufl.models.spectrum import leading_units

_MOST_COMPONENTS = 64


class PLS(Model):
    """Features R(x - mean): uncorrelated directions, each of the greatest covariance with the target that is left.

    The target is a number, or the indicators of classes. Directions beyond what the data can give stay zero.
    """

    @property
    def needs_labels(self) -> bool:
        return True

    @property
    def needs_classes(self) -> bool:
        return False

    @property
    def nested(self) -> bool:
        return True

    @property
    def factorises(self) -> bool:
        return False

    def max_components(self, shape: tuple[int, ...], n_classes: int) -> int:
        return max(1, min(shape[0] - 1, shape[1], _MOST_COMPONENTS))

    def default_components(self, limit: int | None) -> int:
        return min(2, limit or 2)

    def prepare(self, key: jax.Array, x: Rows, targets: np.ndarray | None = None) -> Params:
        """Only the covariance with the target is deflated, in float64, since spectra are nearly collinear."""
        assert targets is not None
        centred = np.array(x[:], np.float64)
        centred -= (mean := centred.mean(0))
        covariance, energy = centred.T @ (targets - targets.mean(0)), np.square(centred).sum()
        rotations, loadings = np.zeros((2, _MOST_COMPONENTS, x.shape[1]))
        for unit in range(self.max_components(x.shape, 0)):
            direction = np.linalg.svd(covariance, full_matrices=False)[0][:, 0]
            direction *= np.sign(direction[np.abs(direction).argmax()])
            rotation = direction - (loadings @ direction) @ rotations
            scores = centred @ rotation
            if not covariance.any() or scores @ scores <= 1e-12 * energy:
                break
            rotations[unit], loadings[unit] = rotation, scores @ centred / (scores @ scores)
            covariance -= np.outer(loadings[unit], rotation @ covariance)
        return jax.tree.map(np.float32, {"weights": rotations, "loadings": loadings, "mean": mean})

    def fit(self, key: jax.Array, data: Params, mask: jax.Array) -> Fit:
        units = {name: leading_units(jnp.asarray(data[name]), mask) for name in ("weights", "loadings")}
        return Fit(units | {"mean": data["mean"]})

    def encode(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        return exact_matmul(x - params["mean"][None], params["weights"].T)

    def split_first_product(self, params: Params) -> tuple[np.ndarray, Params]:
        return split_centred(params)

    def reconstruct(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        return exact_matmul(self.encode(params, x, mask), params["loadings"]) + params["mean"][None]

    def filters(self, params: Params) -> np.ndarray:
        return params["loadings"]

    def cost(self, shape: tuple[int, ...], k: int) -> Cost:
        n_values = float(shape[0] * shape[1])
        return Cost((k,), 2.0 * shape[1] * k, 40 * min(shape[1], _MOST_COMPONENTS) * n_values, 16 * n_values)
