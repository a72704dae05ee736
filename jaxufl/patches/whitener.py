"""Whitening patches. In a whitener, `matrix` whitens a centred patch, and `axes` rotates that to ZCA's coordinates."""

from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.models.base import Params, exact_matmul
from jaxufl.models.spectrum import principal_axes

Whitening = Literal["pca", "zca", "none"]

_CODE_FLOOR = 0.1


def fit_to_pixels(patches: np.ndarray, kind: Whitening, floor: float, kept_variance: float) -> Params:
    mean, axes, variances = principal_axes(patches)
    identity = np.eye(len(mean))
    matrix = axes.T / np.sqrt(variances + floor + 1e-12)
    if kind == "pca":
        explained = np.cumsum(variances / (variances + floor + 1e-12))
        needed = int(np.searchsorted(explained, kept_variance * explained[-1])) + 1
        kept = -(-needed // 8) * 8  # Whole vector registers are free.
        matrix, axes = matrix[:, :kept], axes[:kept]
    else:
        matrix, axes = matrix @ axes if kind == "zca" else identity, identity
    return jax.tree.map(np.float32, {"mean": mean, "matrix": matrix, "axes": axes})


def fit_to_codes(patches: np.ndarray, n_directions: int) -> Params:
    """Codes have no scale of their own, so the floor is relative, and the result has a mean variance of 1."""
    mean, axes, variances = principal_axes(patches)
    axes, variances = axes[:n_directions], variances[:n_directions] + 1e-12
    gains = 1 / (variances + _CODE_FLOOR * variances.mean())
    return jax.tree.map(np.float32, {"mean": mean, "matrix": axes.T * np.sqrt(gains / (gains * variances).mean())})


@jax.jit
def whiten(whitener: Params, patches: jax.Array) -> jax.Array:
    return exact_matmul(patches - whitener["mean"][None], whitener["matrix"])


def equalise(white: jax.Array) -> jax.Array:
    """Brings whitened patches of codes to about one length, so that faint ones count too."""
    return white * jax.lax.rsqrt(jnp.square(white).mean(1, keepdims=True) + _CODE_FLOOR)
