"""Exact t-SNE of a hundred or so points, after van der Maaten and Hinton (2008).

scikit-learn's loops over the points in Python at every step, and would take most of a small sweep's time.
"""

import numpy as np

from jaxufl.probes.classifier import squared_distances

# Steps, exaggeration of the affinities, and momentum. The first phase lets clusters pass through each other.
_PHASES = ((250, 12.0, 0.5), (100, 1.0, 0.8))
_RATE, _LEAST_GAIN, _START_SPREAD = 50.0, 0.01, 1e-4
_BISECTIONS = 40


def tsne(points: np.ndarray, start: np.ndarray, perplexity: float) -> np.ndarray:
    """Places in the plane for distinct `points`. `start`, of any size, gives their first arrangement."""
    wanted = affinities(points, perplexity)
    places = start.astype(np.float64) * (_START_SPREAD / start[:, 0].std())
    for n_steps, exaggeration, momentum in _PHASES:
        attraction, velocity, gains = exaggeration * wanted, np.zeros_like(places), np.ones_like(places)
        for _ in range(n_steps):
            gradient = _gradient(attraction, places)
            gains = np.where(velocity * gradient < 0, gains + 0.2, np.maximum(0.8 * gains, _LEAST_GAIN))
            velocity = momentum * velocity - _RATE * gains * gradient
            places += velocity
    return places


def affinities(points: np.ndarray, perplexity: float) -> np.ndarray:
    """The joint probability of each pair. Each point's Gaussian is as wide as gives it this perplexity."""
    centred, is_other = points - points.mean(0, dtype=np.float64), ~np.eye(len(points), dtype=bool)
    squares = squared_distances(centred, centred)
    squares = is_other * (squares - squares.min(1, keepdims=True, where=is_other, initial=np.inf)) / squares.max()
    log_precisions, step = np.zeros((len(points), 1)), 32.0
    for _ in range(_BISECTIONS):
        energies = np.exp(log_precisions) * squares
        weights = is_other * np.exp(-energies)
        totals = weights.sum(1, keepdims=True)
        entropies = np.log(totals) + (weights * energies).sum(1, keepdims=True) / totals
        log_precisions += step * np.sign(entropies - np.log(perplexity))
        step /= 2
    conditional = weights / totals
    return (conditional + conditional.T) / (2 * len(points))


def _gradient(attraction: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Of the Kullback-Leibler divergence, under Student's t kernel in the plane."""
    kernel = 1 / (1 + squared_distances(places, places))
    np.fill_diagonal(kernel, 0)
    forces = (attraction - kernel * (1 / kernel.sum())) * kernel
    return 4 * (forces.sum(1, keepdims=True) * places - forces @ places)
