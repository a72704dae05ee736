"""The penalty that holds each hidden unit's mean activation near a target."""

import jax
import jax.numpy as jnp
from jax.scipy.special import xlogy

_EDGE = 1e-6


def sparsity_penalty(
    hidden: jax.Array, mask: jax.Array, target: float, running_mean: jax.Array, memory: float
) -> tuple[jax.Array, jax.Array]:
    """sum_j KL(target || p_j) over the real units, and the new running mean p.

    p = memory * running_mean + (1 - memory) * mean(hidden). The divergence is differentiated at p, and
    the whole of that slope reaches the batch's mean; with no memory this is the exact gradient.
    """
    batch_mean = hidden.mean(0)
    running_mean = memory * running_mean + (1 - memory) * batch_mean
    p = batch_mean + jax.lax.stop_gradient(jnp.clip(running_mean, _EDGE, 1 - _EDGE) - batch_mean)
    entropy = xlogy(target, target) + xlogy(1 - target, 1 - target)
    divergence = entropy - target * jnp.log(p) - (1 - target) * jnp.log1p(-p)
    return (divergence * mask).sum(), running_mean
