"""The extreme learning machine: a fixed random hidden layer, and output weights by ridge regression."""

from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute import noise
from jaxufl.compute.blocks import Rows
from jaxufl.compute.chunks import sum_over_chunks
from jaxufl.compute.cost import Cost
from jaxufl.models.autoencoder import ACTIVATIONS, Activation
from jaxufl.models.base import Fit, Model, NonNegative, Params, exact_matmul, split_at, static

_LEAST_RIDGE = 1e-3  # For each row. It keeps the float32 solve well conditioned.


class ELM(Model):
    """K random hidden units H = f(Wx + b), and ridge weights B that map them to a target.

    Attributes:
        form: "autoencoder" fits B to the input and gives the features Bx. "hidden" gives H itself.
            "supervised" fits B to one-hot labels and gives HB, one feature a class.
        gain: the standard deviation of Wx over the rows.
        ridge: the penalty on B, in units of a hidden unit's mean square.
    """

    form: Literal["autoencoder", "hidden", "supervised"] = static("autoencoder")
    activation: Activation = static("sigmoid")
    gain: NonNegative = 2.0
    ridge: NonNegative = 1.0

    @property
    def needs_labels(self) -> bool:
        return self.form == "supervised"

    @property
    def nested(self) -> bool:
        return self.form == "hidden"

    @property
    def factorises(self) -> bool:
        return self.form != "hidden"

    def prepare(self, key: jax.Array, x: Rows, targets: np.ndarray | None = None) -> tuple:
        return super().prepare(key, x), targets if self.needs_labels else None

    def fit(self, key: jax.Array, data: tuple, mask: jax.Array) -> Fit:
        x, labels = data
        weight_key, bias_key = noise.split(key)
        spread = jnp.sqrt(x.var(0).sum())
        weights = self.gain / jnp.where(spread > 0, spread, 1) * noise.normal(weight_key, (len(mask), x.shape[1]))
        params = {"weights": weights, "bias": noise.normal(bias_key, mask.shape) - weights @ x.mean(0)}
        if self.form == "hidden":
            return Fit(params)

        def products(rows: jax.Array, row_weights: jax.Array) -> tuple[jax.Array, jax.Array]:
            inputs, targets = (rows, rows) if labels is None else jnp.split(rows, [x.shape[1]], axis=1)
            hidden = self._hidden(params, inputs, jnp.ones(len(mask))) * row_weights[:, None]
            return exact_matmul(hidden.T, hidden), exact_matmul(hidden.T, targets)

        table = x if labels is None else jnp.concatenate([x, labels], axis=1)
        gram, moments = sum_over_chunks(products, table, len(mask))
        # Masking last lets all the K of a vmapped fit share the pass over the rows.
        gram, moments = gram * jnp.outer(mask, mask), moments * mask[:, None]
        penalty = (self.ridge / len(x) + _LEAST_RIDGE) * jnp.trace(gram) / mask.sum() + (1 - mask)
        return Fit(params | {"output": jax.scipy.linalg.solve(gram + jnp.diag(penalty), moments, assume_a="pos")})

    def encode(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        if self.form == "autoencoder":
            return x @ params["output"].T
        hidden = self._hidden(params, x, mask)
        return hidden if self.form == "hidden" else exact_matmul(hidden, params["output"])

    def split_first_product(self, params: Params) -> tuple[np.ndarray, Params] | None:
        return split_at(params, "output" if self.form == "autoencoder" else "weights")

    def trim(self, features: np.ndarray, k: int) -> np.ndarray:
        return features if self.needs_labels else super().trim(features, k)

    def reconstruct(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array | None:
        return self._hidden(params, x, mask) @ params["output"] if self.form == "autoencoder" else None

    def cost(self, shape: tuple[int, ...], k: int) -> Cost:
        cost = super().cost(shape, k)
        if self.form == "hidden":
            return cost._replace(fit_flops=0.0)
        solving = 2.0 * shape[0] * k * (2 * shape[1] + k) + k**3
        return cost._replace(fit_flops=solving, fit_bytes=cost.fit_bytes + 16 * k**2)

    def filters(self, params: Params) -> np.ndarray:
        return params["output" if self.form == "autoencoder" else "weights"]

    def _hidden(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        return ACTIVATIONS[self.activation](x @ params["weights"].T + params["bias"][None]) * mask[None]
