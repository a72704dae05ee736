"""Dictionaries of unit atoms, learned by OMP-1 or drawn from the rows, with the soft-threshold code."""

from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute import noise
from jaxufl.compute.chunks import row_argmax, sum_into_bins, sum_over_chunks
from jaxufl.compute.cost import Cost
from jaxufl.compute.precision import product
from jaxufl.models.base import Count, Fit, NonNegative, Params, split_at, static
from jaxufl.models.passes import Iterated


class Dictionary(Iterated):
    """Features max(0, d_k.x - threshold) and max(0, -d_k.x - threshold): two for each atom d_k.

    Attributes:
        atoms: "random" takes K rows as they are. "omp" improves them by spherical k-means: each row picks
            the atom with the largest |d.x|, and an atom becomes the normalised sum of (d.x) x over its rows.
    """

    atoms: Literal["omp", "random"] = static("omp")
    threshold: NonNegative = 0.25
    max_passes: Count = static(10)

    @property
    def nested(self) -> bool:
        return self.atoms == "random"

    @property
    def factorises(self) -> bool:
        return False

    @property
    def trains_rounded(self) -> bool:
        """Only the choice of each row's atom is rounded."""
        return self.scaling != "none"

    @property
    def holds_rows(self) -> bool:
        """Whether the parameters are training rows, which a saved model then gives away."""
        return self.atoms == "random"

    def step(self, params: Params, x: jax.Array, mask: jax.Array) -> tuple[Params, jax.Array]:
        """One OMP-1 pass: the new atoms, and the mean squared residual of the old ones."""
        atoms = params["weights"]

        def totals(rows: jax.Array, weights: jax.Array) -> tuple[jax.Array, jax.Array]:
            index, gain = _best_atom(rows, atoms, mask)
            residuals = jnp.square(rows).sum(1) - gain**2
            return sum_into_bins(rows * (gain * weights)[:, None], index, len(mask)), residuals @ weights

        sums, residual = sum_over_chunks(totals, x, len(mask))
        used = jnp.abs(sums).sum(1, keepdims=True) > 0
        return {"weights": jnp.where(used, _normalise(sums), atoms)}, residual / len(x)

    def fit(self, key: jax.Array, data: jax.Array, mask: jax.Array) -> Fit:
        rows = jnp.resize(noise.permutation(key, len(data)), mask.shape)
        params = {"weights": _normalise(data[rows])}
        if self.atoms == "random":
            return Fit(params)
        return self.iterate(lambda params, x: self.step(params, x, mask), params, data, len(mask))

    def encode(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        responses = product(x, params["weights"] * mask[:, None])
        signs = jnp.array([1.0, -1.0])[None, :, None]
        return jnp.maximum(signs * responses[:, None] - self.threshold, 0).reshape(len(x), -1)

    def split_first_product(self, params: Params) -> tuple[np.ndarray, Params] | None:
        return split_at(params)

    def reconstruct(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        index, gain = _best_atom(x, params["weights"], mask)
        return gain[:, None] * params["weights"][index]

    def cost(self, shape: tuple[int, ...], k: int) -> Cost:
        cost = super().cost(shape, k)
        passes = 0 if self.atoms == "random" else self.max_passes
        return cost._replace(output=(2 * k,), fit_flops=passes * shape[0] * cost.row_flops)


def _best_atom(x: jax.Array, atoms: jax.Array, mask: jax.Array) -> tuple[jax.Array, jax.Array]:
    responses = product(x, atoms * mask[:, None])
    index = row_argmax(jnp.abs(responses))
    return index, jnp.take_along_axis(responses, index[:, None], 1)[:, 0]


def _normalise(rows: jax.Array) -> jax.Array:
    return rows * jax.lax.rsqrt(jnp.square(rows).sum(1, keepdims=True) + 1e-20)
