"""Principal component analysis. One decomposition serves every K."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute.blocks import Rows
from jaxufl.compute.cost import Cost
from jaxufl.models.base import Fit, Model, NonNegative, Params, ScalingKind, exact_matmul, split_centred, static
from jaxufl.models.spectrum import Spectrum, decomposition_cost, leading_units, principal_axes


class PCA(Model):
    """Features V(x - mean), where the rows of V are the K directions of greatest variance.

    Attributes:
        whiten: divides each feature by sqrt(variance + epsilon). Empty directions stay zero.
    """

    scaling: ScalingKind = static("center")
    whiten: bool = static(False)
    epsilon: NonNegative = 0.0

    @property
    def nested(self) -> bool:
        return True

    @property
    def factorises(self) -> bool:
        return False

    def max_components(self, shape: tuple[int, ...], n_classes: int) -> int:
        return min(shape)

    def default_components(self, limit: int | None) -> int:
        return limit or 1

    def prepare(self, key: jax.Array, x: Rows, targets: np.ndarray | None = None) -> Spectrum:
        return jax.tree.map(np.float32, principal_axes(x))

    def fit(self, key: jax.Array, data: Spectrum, mask: jax.Array) -> Fit:
        mean, axes, variances = jax.tree.map(jnp.asarray, data)
        kept = {"weights": leading_units(axes, mask), "variances": leading_units(variances, mask)}
        return Fit(kept | {"mean": mean, "total_variance": variances.sum()})

    def encode(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        scores = self._project(params, x)
        if not self.whiten:
            return scores
        variances = params["variances"]
        return scores * jnp.where(variances > 0, jax.lax.rsqrt(variances + self.epsilon), 0)[None]

    def split_first_product(self, params: Params) -> tuple[np.ndarray, Params] | None:
        return split_centred(params)

    def reconstruct(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        return exact_matmul(self._project(params, x), params["weights"]) + params["mean"][None]

    def cost(self, shape: tuple[int, ...], k: int) -> Cost:
        return decomposition_cost(shape, k)

    def _project(self, params: Params, x: jax.Array) -> jax.Array:
        return exact_matmul(x, params["weights"].T) - exact_matmul(params["mean"][None], params["weights"].T)
