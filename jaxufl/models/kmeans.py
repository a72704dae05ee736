"""k-means by Lloyd's algorithm, with hard and triangle codes."""

from typing import Literal

import jax
import jax.numpy as jnp

from jaxufl.compute import noise
from jaxufl.compute.chunks import sum_over_chunks
from jaxufl.models.base import Fit, Params, exact_matmul, static
from jaxufl.models.passes import Iterated, first_minimum

_FAR = 1e30
_NARROW = 16
_SEEDING_ROWS = 4096


def squared_distances(x: jax.Array, centres: jax.Array) -> jax.Array:
    """(rows, centres). Narrow rows are subtracted outright, which cannot cancel; wide ones use a product."""
    if x.shape[1] <= _NARROW:
        return sum((jnp.square(x[:, [j]] - centres.T[None, j]) for j in range(x.shape[1])), jnp.zeros(()))
    norms = jnp.square(x).sum(1, keepdims=True) + jnp.square(centres).sum(1)[None]
    squares = norms + exact_matmul(x, -2 * centres.T)
    return jnp.where(squares < 1e-6 * norms, 0, squares)  # Below this, only rounding is left.


def nearest(x: jax.Array, centres: jax.Array, mask: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each row's squared distance to its nearest real centre, and that centre's index."""
    return first_minimum(jnp.where(mask[None] > 0, squared_distances(x, centres), _FAR))


class KMeans(Iterated):
    """Features from the distances z_k = |x - c_k| to K centres.

    Attributes:
        code: "triangle" is max(0, mean(z) - z_k), "hard" is 1 for the nearest centre, "distance" is z_k.
        init: "kmeans++" spreads the centres over the rows; "gaussian" draws them from N(0, 0.1^2), which
            suits whitened data.
    """

    code: Literal["triangle", "hard", "distance"] = static("triangle")
    init: Literal["kmeans++", "gaussian"] = static("kmeans++")

    def start(self, key: jax.Array, x: jax.Array, width: int) -> Params:
        if self.init == "gaussian":
            return {"weights": 0.1 * noise.normal(key, (width, x.shape[1]))}
        return {"weights": _spread_over_rows(key, x, width)}

    def step(self, key: jax.Array, params: Params, x: jax.Array, mask: jax.Array) -> tuple[Params, jax.Array]:
        """One Lloyd pass: the new centres, and the mean squared distance to the old ones."""
        centres = params["weights"]

        def totals(rows: jax.Array, weights: jax.Array) -> tuple[jax.Array, ...]:
            squares, index = nearest(rows, centres, mask)
            sums = jax.ops.segment_sum(rows * weights[:, None], index, len(mask))
            return sums, jax.ops.segment_sum(weights, index, len(mask)), (squares * weights).sum()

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
            return jax.nn.one_hot(nearest(x, params["weights"], mask)[1], len(mask))
        distances = jnp.sqrt(squared_distances(x, params["weights"])) * mask[None]
        if self.code == "distance":
            return distances
        return jnp.maximum(distances.sum(1, keepdims=True) / mask.sum() - distances, 0) * mask[None]

    def reconstruct(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        return params["weights"][nearest(x, params["weights"], mask)[1]]


def _spread_over_rows(key: jax.Array, x: jax.Array, width: int) -> jax.Array:
    """k-means++ on a sample: each centre is a row, drawn by its squared distance from the earlier ones."""
    sample_key, draw_key = noise.split(key)
    sample = x[noise.permutation(sample_key, len(x))[: max(_SEEDING_ROWS, 4 * width)]]

    def draw(squares: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        waiting_times = -jnp.log(noise.uniform(key, squares.shape))
        centre = sample[jnp.argmax(squares / waiting_times)]
        return jnp.minimum(squares, jnp.square(sample - centre[None]).sum(1)), centre

    return jax.lax.scan(draw, jnp.full(len(sample), _FAR), noise.split(draw_key, width))[1]
