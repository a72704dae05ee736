"""k-means by Lloyd's algorithm, with hard and triangle codes."""

from typing import Literal

import jax
import jax.numpy as jnp

from jaxufl.compute import noise
from jaxufl.compute.chunks import row_argmax, sum_into_bins, sum_over_chunks
from jaxufl.compute.precision import product, rounding, rounds
from jaxufl.models.base import Fit, Params, exact_matmul, static
from jaxufl.models.passes import Iterated

_FAR = 1e30
_NARROW = 16
_UNDER_ONE = 1 - 1e-6  # Outweighs rounding, so that a row equal to a centre is at distance 0.
_SEEDING_ROWS = 4096
_SEEDING_TRIALS = 8


def squared_distances(x: jax.Array, centres: jax.Array, mask: jax.Array, padding: float = 0.0) -> jax.Array:
    """Of shape (rows, width), with `padding` in the columns of padded centres.

    Narrow rows are subtracted outright, which cannot cancel. Unless the columns far outnumber the centres, the norms
    and the mask ride along as two more columns, so that one product does it all and its result is touched once.
    """
    if x.shape[1] <= _NARROW:
        squares = sum(jnp.square(x[:, j, None] - centres[None, :, j]) for j in range(x.shape[1]))
        return jnp.where(mask[None] > 0, squares, padding)
    row_norms, centre_norms = (_UNDER_ONE * jnp.square(each).sum(1, keepdims=True) for each in (x, centres))
    if x.shape[1] > 2 * len(centres):
        squares = row_norms + centre_norms.T + exact_matmul(x, -2 * centres.T)
        return jnp.where(mask[None] > 0, jnp.maximum(squares, 0), padding)
    row_norms, centre_norms = (_in_terms(each, rounds(centres)) for each in (row_norms, centre_norms))
    left = jnp.concatenate([x, row_norms, jnp.ones_like(row_norms)], axis=1)
    right = jnp.concatenate([-2 * centres, jnp.ones_like(centre_norms), centre_norms], axis=1)
    right = jnp.where(mask[:, None] > 0, right, jnp.zeros_like(right).at[:, -1].set(padding))
    with rounding(rounds(centres)):
        return jnp.maximum(product(left, right), 0)


def _in_terms(norms: jax.Array, will_be_rounded: bool) -> jax.Array:
    """A column as itself or, so that it survives bfloat16, as its rounded value and the rest."""
    coarse = jax.lax.reduce_precision(norms, exponent_bits=8, mantissa_bits=7)
    return jnp.concatenate([coarse, norms - coarse], axis=1) if will_be_rounded else norms


def nearest(x: jax.Array, centres: jax.Array, mask: jax.Array) -> jax.Array:
    return row_argmax(-squared_distances(x, centres, mask, _FAR))


class KMeans(Iterated):
    """Features from the distances z_k = |x - c_k| to K centres.

    Attributes:
        code: "triangle" is max(0, mean(z) - z_k), "hard" is 1 for the nearest centre, "distance" is z_k.
        init: "kmeans++" spreads the centres over the rows; "gaussian" draws them from N(0, 0.1^2), which
            suits whitened data.
    """

    code: Literal["triangle", "hard", "distance"] = static("triangle")
    init: Literal["kmeans++", "gaussian"] = static("kmeans++")

    @property
    def factorises(self) -> bool:
        return False

    @property
    def trains_rounded(self) -> bool:
        """Only on whitened rows. Others may have tight clusters far from the origin, which rounding would blur."""
        return self.init == "gaussian"

    def start(self, key: jax.Array, x: jax.Array, width: int) -> Params:
        if self.init == "gaussian":
            return {"weights": 0.1 * noise.normal(key, (width, x.shape[1]))}
        return {"weights": _spread_over_rows(key, x, width)}

    def step(self, key: jax.Array, params: Params, x: jax.Array, mask: jax.Array) -> tuple[Params, jax.Array]:
        """One Lloyd pass: the new centres, and the mean squared distance to the old ones."""
        centres = params["weights"]

        def totals(rows: jax.Array, weights: jax.Array) -> tuple[jax.Array, ...]:
            squares = squared_distances(rows, centres, mask, _FAR)
            index = jnp.where(weights > 0, row_argmax(-squares), len(mask))  # A row without weight falls in no bin.
            sums = sum_into_bins(rows, index, len(mask))
            return sums, sum_into_bins(weights, index, len(mask)), (squares.min(1) * weights).sum()

        sums, counts, inertia = sum_over_chunks(totals, x, len(mask))
        spares = x[noise.integers(key, mask.shape, len(x))]  # An empty cluster starts again on a row.
        centres = jnp.where(counts[:, None] > 0, sums / jnp.maximum(counts, 1)[:, None], spares)
        return {"weights": centres}, inertia / len(x)

    def fit(self, key: jax.Array, data: jax.Array, mask: jax.Array) -> Fit:
        start_key, step_key = noise.split(key)
        params = self.start(start_key, data, len(mask))
        return self.iterate(lambda params, x: self.step(step_key, params, x, mask), params, data, len(mask))

    def encode(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        if self.code == "hard":
            return jax.nn.one_hot(nearest(x, params["weights"], mask), len(mask))
        distances = jnp.sqrt(squared_distances(x, params["weights"], mask))
        if self.code == "distance":
            return distances
        return jnp.maximum(distances.sum(1, keepdims=True) / mask.sum() - distances, 0) * mask[None]

    def assign(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        """Each row's nearest centre."""
        return nearest(x, params["weights"], mask)

    def reconstruct(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        return params["weights"][self.assign(params, x, mask)]


def _spread_over_rows(key: jax.Array, x: jax.Array, width: int) -> jax.Array:
    """Greedy k-means++ on a sample.

    A few rows are drawn by their squared distance from the earlier centres, and the one that lowers the inertia most
    becomes the next. With a single draw, one far cluster often goes without a centre, and Lloyd cannot mend that.
    """
    sample_key, draw_key = noise.split(key)
    sample = x[noise.permutation(sample_key, len(x))[: max(_SEEDING_ROWS, 4 * width)]]

    def draw(squares: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        waiting_times = -jnp.log(noise.uniform(key, (_SEEDING_TRIALS, len(sample))))
        trials = sample[jnp.argmax(squares[None] / waiting_times, axis=1)]
        outcomes = jnp.minimum(squares[:, None], squared_distances(sample, trials, jnp.ones(_SEEDING_TRIALS)))
        best = outcomes.sum(0).argmin()
        return outcomes[:, best], trials[best]

    return jax.lax.scan(draw, jnp.full(len(sample), _FAR), noise.split(draw_key, width))[1]
