"""Normalising and whitening windows before a model learns from them."""

from typing import Literal, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute.cost import Cost
from jaxufl.models.base import Params, exact_matmul, static
from jaxufl.models.spectrum import decomposition_cost, principal_axes
from jaxufl.steps.base import NO_LABELS, Inputs, Labels, Step

Whitening = Literal["pca", "zca", "none"]

_PIXEL_ROWS, _CODE_ROWS = 100_000, 20_000
_CODE_FLOOR = 0.1


class Contrast(Step):
    """(x - mean) / sqrt(variance + floor) within each row, with the n - 1 divisor. A flat row becomes 0.

    Attributes:
        floor: by default 10 on a scale of 0..255, for pixels that run from 0 to 1.
    """

    floor: float = static(10 / 255**2)

    def apply(self, x: jax.Array) -> jax.Array:
        centred = x - x.mean(-1, keepdims=True)
        variance = jnp.square(centred).sum(-1, keepdims=True) / max(x.shape[-1] - 1, 1)
        return centred * jax.lax.rsqrt(variance + self.floor + 1e-12)


class Whiten(Step):
    """Centres rows, and divides each principal direction by sqrt(its variance + floor).

    Attributes:
        kind: "zca" keeps the input's coordinates. "pca" differs from it by a rotation, and drops the weakest
            directions, which makes every later product cheaper. "none" only centres.
        kept_variance: the share of the whitened variance that "pca" keeps.
        params: what was learned, from the first 100,000 rows. `matrix` whitens a centred row, and `axes` rotates that
            to ZCA's coordinates.
    """

    kind: Whitening = static("pca")
    floor: float = static(0.1)
    kept_variance: float = static(0.98)
    params: Params | None = None

    def fit(self, inputs: Inputs) -> Self:
        mean, axes, variances = principal_axes(inputs.x[:_PIXEL_ROWS])
        identity = np.eye(len(mean))
        matrix = axes.T / np.sqrt(variances + self.floor + 1e-12)
        if self.kind == "pca":
            explained = np.cumsum(variances / (variances + self.floor + 1e-12))
            needed = int(np.searchsorted(explained, self.kept_variance * explained[-1])) + 1
            kept = -(-needed // 8) * 8  # Whole vector registers are free.
            matrix, axes = matrix[:, :kept], axes[:kept]
        else:
            matrix, axes = matrix @ axes if self.kind == "zca" else identity, identity
        return self.replace(params=jax.tree.map(np.float32, {"mean": mean, "matrix": matrix, "axes": axes}))

    def apply(self, x: jax.Array) -> jax.Array:
        assert self.params is not None
        return x - self.params["mean"][None] if self.kind == "none" else _whitened(self.params, x)

    def cost(self, shape: tuple[int, ...], labels: Labels = NO_LABELS) -> Cost:
        return decomposition_cost((min(shape[0], _PIXEL_ROWS), shape[1]), shape[1])


class WhitenCodes(Step):
    """Whitens a lower layer's codes, and brings each row to about one length, so that faint ones count too.

    Codes have no scale of their own, so the floor is relative to their mean variance.

    Attributes:
        n_directions: how many principal directions are kept.
        params: what was learned, from the first 20,000 rows.
    """

    n_directions: int = static(96)
    params: Params | None = None

    def fit(self, inputs: Inputs) -> Self:
        mean, axes, variances = principal_axes(inputs.x[:_CODE_ROWS])
        axes, variances = axes[: self.n_directions], variances[: self.n_directions] + 1e-12
        gains = 1 / (variances + _CODE_FLOOR * variances.mean())
        matrix = axes.T * np.sqrt(gains / (gains * variances).mean())
        return self.replace(params=jax.tree.map(np.float32, {"mean": mean, "matrix": matrix}))

    def apply(self, x: jax.Array) -> jax.Array:
        white = _whitened(self.params, x)
        return white * jax.lax.rsqrt(jnp.square(white).mean(1, keepdims=True) + _CODE_FLOOR)

    def cost(self, shape: tuple[int, ...], labels: Labels = NO_LABELS) -> Cost:
        return decomposition_cost((min(shape[0], _CODE_ROWS), shape[1]), min(self.n_directions, shape[1]))


def _whitened(params: Params | None, x: jax.Array) -> jax.Array:
    assert params is not None
    return exact_matmul(x - params["mean"][None], params["matrix"])
