"""The one-against-rest squared-hinge SVM, by preconditioned L-BFGS with exact line searches.

For each class, minimises |w|^2 / 2 + sum_i cost_i max(0, 1 - y_i w.z_i)^2, where z is a standardised row
with a 1 appended. The rows are only ever read, a block at a time: standardising is folded into the
weights, and a row is left out by giving it no cost, so folds and a path of C all share one array.
"""

import functools
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute import devices
from jaxufl.compute.blocks import mapped, row_slices
from jaxufl.compute.executor import parallel_map
from jaxufl.models.base import exact_matmul
from jaxufl.models.spectrum import descending_eigh

_MEMORY = 10
_RANK = 512
_SKETCH_ROWS = 4096
_DESIGNS_AT_ONCE = 4


class Design:
    """The matrix Z = [(x - offset) / scale, 1], never formed, and the top directions of Z'Z / n."""

    def __init__(self, x: np.ndarray, offset: np.ndarray, scale: np.ndarray) -> None:
        self.offset, self.scale = offset.astype(np.float32), scale.astype(np.float32)
        self.slices = row_slices(len(x), max(1, 4 * devices.profile().working_floats // x.shape[1] // 16) * 16)
        self.blocks = [x[rows] for rows in self.slices]
        places = devices.current()
        # A lone CPU reads the host's array in place. Other devices keep their blocks if those fit, or else stream them.
        is_lone_cpu = not devices.profile().has_own_memory and jax.local_device_count() == 1
        if not is_lone_cpu and x.nbytes < len(places) * devices.capacity_bytes() / _DESIGNS_AT_ONCE:
            self.blocks = list(map(jax.device_put, self.blocks, itertools.cycle(places)))
        sample = mapped(self._standardised, x[:: -(-len(x) // _SKETCH_ROWS)])
        self.axes, self.variances = jax.device_put(_top_directions(sample))

    def _standardised(self, x: np.ndarray) -> np.ndarray:
        return np.pad((x - self.offset) / self.scale, [(0, 0), (0, 1)], constant_values=1)

    def unfold(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weights on Z, (classes, d + 1), as coefficients and intercepts on x."""
        coefficients = weights[:, :-1] / self.scale
        return coefficients, weights[:, -1] - coefficients @ self.offset

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """weights @ Z', of shape (classes, rows)."""
        coefficients, intercepts = self.unfold(weights)
        shared = jax.device_put(coefficients)
        parts = parallel_map(lambda block: np.asarray(_forward(block, shared)), self.blocks)
        return np.concatenate(parts).T + intercepts[:, None]

    def pull_back(self, pulls: np.ndarray) -> np.ndarray:
        """pulls @ Z, of shape (classes, d + 1)."""
        pairs = zip(self.slices, self.blocks, strict=True)
        total = sum(parallel_map(lambda pair: np.asarray(_backward(pulls[:, pair[0]], pair[1])), pairs))
        sums = pulls.sum(1, keepdims=True)
        return np.concatenate([(total - sums * self.offset) / self.scale, sums], axis=1)


class Solution(NamedTuple):
    weights: np.ndarray  # (classes, d + 1), on Z
    objective: float
    n_steps: int
    converged: bool


class _History(NamedTuple):
    """Each class's last steps and the changes of gradient that they caused, newest first."""

    steps: jax.Array  # (memory, classes, d + 1)
    changes: jax.Array


def one_against_rest(codes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Signs of shape (classes, rows). Two classes make one problem, in which the second is positive."""
    positives = classes[1:] if len(classes) == 2 else classes
    return np.where(positives[:, None] == codes[None], np.float32(1), np.float32(-1))


def solve(
    design: Design,
    signs: np.ndarray,
    costs: np.ndarray,
    start: np.ndarray | None = None,
    tolerance: float = 1e-4,
    max_steps: int = 1000,
) -> Solution:
    """Fits every class at once. `signs` has shape (classes, rows), and `costs` one entry a row.

    Stops when five steps together lower the objective by less than `tolerance` of itself.
    """
    weights = np.zeros((len(signs), len(design.offset) + 1), np.float32) if start is None else start
    scores, costs = design.scores(weights), costs.astype(np.float32)[None]
    history = _History(*jax.device_put([np.zeros((_MEMORY, *weights.shape), np.float32)] * 2))
    step = gradient = np.zeros_like(weights)
    objectives: list[float] = []
    converged = False
    while not converged and len(objectives) < max_steps:
        slack = np.maximum(0, 1 - signs * scores)
        pulls = costs * slack
        objectives.append(np.square(weights).sum(dtype=float) / 2 + (pulls * slack).sum(dtype=float))
        converged = len(objectives) > 5 and objectives[-6] - objectives[-1] <= tolerance * objectives[-1]
        if not converged:
            gradient, previous = weights - design.pull_back(2 * signs * pulls), gradient
            curvature = 2 * (costs * (slack > 0)).sum(1)
            history, direction = _direction(
                history, step, gradient - previous, gradient, design.axes, design.variances, curvature
            )
            direction = np.asarray(direction)
            slopes = design.scores(direction)
            length = np.asarray(_line_search(weights, direction, scores, slopes, signs, costs))[:, None]
            step = length * direction
            weights, scores = weights + step, scores + length * slopes
    return Solution(weights, objectives[-1], len(objectives), bool(converged))


@jax.jit
def _forward(block: jax.Array, coefficients: jax.Array) -> jax.Array:
    return exact_matmul(block, coefficients.T)


@jax.jit
def _backward(pulls: jax.Array, block: jax.Array) -> jax.Array:
    return exact_matmul(pulls, block)


@jax.jit
def _direction(
    history: _History,
    step: jax.Array,
    change: jax.Array,
    gradient: jax.Array,
    axes: jax.Array,
    variances: jax.Array,
    curvature: jax.Array,
) -> tuple[_History, jax.Array]:
    """The two-loop recursion, class by class, around the inverse of I + curvature * Z'Z / n."""
    history = jax.tree.map(lambda old, new: jnp.concatenate([new[None], old[:-1]]), history, _History(step, change))
    dot = functools.partial(jnp.sum, axis=-1, keepdims=True)
    products = dot(history.steps * history.changes)
    inverses = jnp.where(products > 1e-30, 1 / products, 0)

    def precondition(vector: jax.Array) -> jax.Array:
        gains = 1 / (1 + curvature[:, None] * variances[None])
        rest = gains[:, -1:]  # Directions that the sketch missed are treated like its weakest.
        return rest * vector + exact_matmul(exact_matmul(vector, axes.T) * (gains - rest), axes)

    def strip(vector: jax.Array, entry: tuple) -> tuple[jax.Array, jax.Array]:
        step, change, inverse = entry
        amount = inverse * dot(step * vector)
        return vector - amount * change, amount

    def restore(vector: jax.Array, entry: tuple) -> tuple[jax.Array, None]:
        step, change, inverse, amount = entry
        return vector + (amount - inverse * dot(change * vector)) * step, None

    vector, amounts = jax.lax.scan(strip, gradient, (*history, inverses))
    size = jnp.where(inverses[0] > 0, products[0] / dot(change * precondition(change)), 1)
    vector, _ = jax.lax.scan(restore, size * precondition(vector), (*history, inverses, amounts), reverse=True)
    return history, -vector


@jax.jit
def _line_search(
    weights: jax.Array,
    direction: jax.Array,
    scores: jax.Array,
    slopes: jax.Array,
    signs: jax.Array,
    costs: jax.Array,
) -> jax.Array:
    """Newton's method on each class's piecewise quadratic. It needs no pass over the features."""
    along, squared = (weights * direction).sum(1), jnp.square(direction).sum(1)

    def newton(_: int, length: jax.Array) -> jax.Array:
        slack = jnp.maximum(0, 1 - signs * (scores + length[:, None] * slopes))
        first = along + length * squared - 2 * (costs * slack * signs * slopes).sum(1)
        second = squared + 2 * (costs * (slack > 0) * slopes**2).sum(1)
        return length - jnp.where(second > 0, first / second, 0)

    return jax.lax.fori_loop(0, 8, newton, jnp.zeros(len(weights)))


def _top_directions(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal axes and the sample's mean square along each, from a random sketch if it is wide."""
    if sample.shape[1] <= _RANK:
        basis = np.eye(sample.shape[1])
    else:
        mixing = np.random.default_rng(0).standard_normal((min(_RANK, len(sample)), len(sample)), np.float32)
        basis = np.linalg.qr((mixing @ sample).T)[0]
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    projected = (sample @ basis).astype(np.float64)
    variances, vectors = descending_eigh(projected.T @ projected / len(sample))
    return (basis @ vectors.astype(basis.dtype)).T.astype(np.float32), np.maximum(variances, 0).astype(np.float32)
