"""The Gaussian mixture with diagonal covariances, by EM from k-means."""

import math
from typing import ClassVar, Literal

import jax
import jax.numpy as jnp

from jaxufl.compute.chunks import sum_over_chunks
from jaxufl.compute.cost import Cost
from jaxufl.models.base import Fit, NonNegative, Params, exact_matmul, static
from jaxufl.models.kmeans import KMeans
from jaxufl.models.passes import Iterated

_NEVER = -1e30


class GaussianMixture(Iterated):
    """Features p(component k | x).

    Attributes:
        variance_floor: added to every variance, as a share of the data's mean variance.
        init: how k-means, which starts EM, is itself started.
    """

    variance_floor: NonNegative = 0.01
    init: Literal["kmeans++", "gaussian"] = static("kmeans++")

    objective_name: ClassVar[str] = "negative log-likelihood"

    @property
    def factorises(self) -> bool:
        return False

    def check(self) -> None:
        super().check()
        if self.variance_floor == 0:
            raise ValueError("variance_floor must be above 0, or a component can collapse onto one row.")

    def log_joint(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        """log p(x, k), of shape (rows, width)."""
        means, precisions = params["weights"], 1 / params["variances"]
        normalisers = (jnp.log(precisions / (2 * math.pi)) - means**2 * precisions).sum(1) / 2
        offsets = jnp.where(mask > 0, jnp.log(params["proportions"]) + normalisers, _NEVER)
        return exact_matmul(x, (means * precisions).T) - exact_matmul(x**2, precisions.T) / 2 + offsets[None]

    def step(self, params: Params, x: jax.Array, mask: jax.Array, floor: jax.Array) -> tuple[Params, jax.Array]:
        """One EM pass: the new parameters, and the mean negative log-likelihood of the old ones."""

        def totals(rows: jax.Array, weights: jax.Array) -> tuple[jax.Array, ...]:
            log_joint = self.log_joint(params, rows, mask)
            evidence = jax.nn.logsumexp(log_joint, axis=1)
            shares = jnp.exp(log_joint - evidence[:, None]) * weights[:, None]
            return (
                exact_matmul(shares.T, rows),
                exact_matmul(shares.T, rows**2),
                shares.sum(0),
                (evidence * weights).sum(),
            )

        sums, squares, counts, log_likelihood = sum_over_chunks(totals, x, len(mask))
        counts += 1e-10
        means = sums / counts[:, None]
        variances = jnp.maximum(squares / counts[:, None] - means**2, 0) + floor
        return {
            "weights": means,
            "variances": variances,
            "proportions": counts / len(x),
        }, -log_likelihood / len(x)

    def size_of_loss(self, loss: jax.Array, n_columns: int) -> jax.Array:
        """A log-likelihood may lie near 0 by chance. Shrinking every variance by a share gains half of it a column."""
        return jnp.maximum(jnp.abs(loss), n_columns / 2)

    def fit(self, key: jax.Array, data: jax.Array, mask: jax.Array) -> Fit:
        clusters = KMeans(init=self.init).fit(key, data, mask)
        means = clusters.params["weights"]
        spread = data.var(0).mean()
        floor = self.variance_floor * jnp.where(spread > 0, spread, 1)
        assert clusters.losses is not None
        variances = jnp.full_like(means, clusters.losses[-1] / data.shape[1] + floor)
        params = {"weights": means, "variances": variances, "proportions": mask / mask.sum()}
        return self.iterate(lambda params, x: self.step(params, x, mask, floor), params, data, len(mask))

    def encode(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        return jax.nn.softmax(self.log_joint(params, x, mask), axis=1)

    def reconstruct(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        return self.encode(params, x, mask) @ params["weights"]

    def objective(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        return -jax.nn.logsumexp(self.log_joint(params, x, mask), axis=1)

    def cost(self, shape: tuple[int, ...], k: int) -> Cost:
        return super().cost(shape, k).times(2)
