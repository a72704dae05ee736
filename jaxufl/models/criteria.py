"""What fine-tuning minimises, given a batch's features and one-hot labels."""

import jax
import jax.numpy as jnp
import optax

from jaxufl.models.base import exact_matmul


def softmax_loss(scores: jax.Array, targets: jax.Array) -> jax.Array:
    """Cross-entropy against smoothed labels, which stops the margins of easy rows from growing for ever."""
    return optax.softmax_cross_entropy(scores, optax.smooth_labels(targets, 0.1)).mean()


def squared_hinge_loss(scores: jax.Array, targets: jax.Array) -> jax.Array:
    return jnp.square(jnp.maximum(0, 1 - (2 * targets - 1) * scores)).sum(1).mean()


def fisher_eigenvalues(features: jax.Array, targets: jax.Array, ridge: float = 1e-3) -> jax.Array:
    """The eigenvalues of (Sb, Sw + ridge I), falling, one for each class; the last is zero.

    They are taken from a classes-by-classes matrix, and without eigenvectors, whose derivative does not
    exist where eigenvalues repeat. A class that the batch lacks adds another zero.
    """
    counts = targets.sum(0)
    class_means = exact_matmul(targets.T, features) / jnp.maximum(counts, 1)[:, None]
    deviations = features - exact_matmul(targets, class_means)
    within = exact_matmul(deviations.T, deviations) / len(features) + ridge * jnp.eye(features.shape[1])
    between = jnp.sqrt(counts / len(features))[:, None] * (class_means - features.mean(0)[None])
    whitened = jax.scipy.linalg.solve_triangular(jnp.linalg.cholesky(within), between.T, lower=True)
    return jnp.linalg.eigvalsh(exact_matmul(whitened.T, whitened))[::-1]


def fisher_loss(features: jax.Array, targets: jax.Array, n_units: jax.Array | int) -> jax.Array:
    """Minus the mean of the discriminant eigenvalues that lie within 1 of the smallest (DeepLDA).

    Raising only the weakest keeps the network from pulling apart classes that are apart already.
    """
    values = fisher_eigenvalues(features, targets)
    rank = jnp.minimum(targets.any(0).sum() - 1, n_units)
    discriminant = jnp.arange(len(values)) < rank
    weakest = discriminant & (values < jnp.where(discriminant, values, jnp.inf).min() + 1)
    return -jnp.where(weakest, values, 0).sum() / jnp.maximum(weakest.sum(), 1)
