"""The one-against-rest squared-hinge SVM, by preconditioned L-BFGS with exact line searches.

For each class, minimises |w|^2 / 2 + sum_i cost_i max(0, 1 - y_i w.z_i)^2, where z is a standardised row
with a 1 appended. The rows are only ever read, a block at a time: standardising is folded into the
weights, and a row is left out by giving it no cost, so folds and a path of C all share one array.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from jaxufl.compute import matrix
from jaxufl.compute.blocks import mapped, subset
from jaxufl.compute.matrix import Matrix
from jaxufl.models.base import exact_matmul
from jaxufl.models.spectrum import descending_eigh, unit_rows

_MEMORY = 10
_RANK = 512
_SKETCH_ROWS, _SKETCH_VALUES = 4096, 1 << 28
_STEPS_TO_JUDGE = 5


class _Geometry(NamedTuple):
    """Z = [(x - offset) / scale, 1] and the top directions of Z'Z / n."""

    offset: Any
    scale: Any
    axes: Any
    variances: Any


class Design:
    """The matrix Z, which is never formed."""

    def __init__(self, x: np.ndarray | Matrix, offset: np.ndarray, scale: np.ndarray) -> None:
        self.x = x if isinstance(x, Matrix) else Matrix(x)
        offset, scale = offset.astype(np.float32), scale.astype(np.float32)
        n_sampled = max(_RANK, min(_SKETCH_ROWS, _SKETCH_VALUES // x.shape[1]))
        sample = subset(self.x, np.arange(0, len(x), -(-len(x) // n_sampled)))
        sample = mapped(lambda rows: np.pad((rows - offset) / scale, [(0, 0), (0, 1)], constant_values=1), sample)
        directions = (each.astype(np.float32) for each in _top_directions(sample))
        self.geometry = jax.device_put(_Geometry(offset, scale, *directions))

    def unfold(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weights on Z, (classes, d + 1), as coefficients and intercepts on x."""
        return _unfolded(jax.device_get(self.geometry._replace(axes=None)), weights)


class Solution(NamedTuple):
    weights: np.ndarray  # (classes, d + 1), on Z
    objective: float
    n_steps: int
    converged: bool


class _History(NamedTuple):
    """Each class's last steps and the changes of gradient that they caused, newest first."""

    steps: jax.Array  # (memory, classes, d + 1)
    changes: jax.Array


class _State(NamedTuple):
    """One fit between two steps. `pulls` are the loss's slopes against the scores, with the sign turned."""

    weights: Any  # (classes, d + 1)
    scores: Any  # (classes, rows)
    pulls: Any
    step: Any
    gradient: Any
    history: _History
    objectives: Any  # The last few, newest first.
    n_steps: Any


class _Problem(NamedTuple):
    signs: Any  # (classes, rows)
    costs: Any  # (1, rows)
    tolerance: Any
    max_steps: Any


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
    return solve_many(design, signs, costs[None], [start], tolerance, max_steps)[0]


def solve_many(
    design: Design, signs: np.ndarray, costs: np.ndarray, starts: Any, tolerance: float = 1e-4, max_steps: int = 1000
) -> list[Solution]:
    """`solve` for each row of `costs` and each start. On an accelerator they are vmapped, in one program."""
    zero = np.zeros((len(signs), design.x.shape[1] + 1))
    weights = np.array([zero if start is None else start for start in starts], np.float32)
    problem = _Problem(signs, costs[:, None].astype(np.float32), tolerance, max_steps)
    if design.x.is_on_device:
        found = jax.device_get(_solve_on_device(design.x.values, design.geometry, problem, weights))
    else:
        each_fit = zip(problem.costs, weights, strict=True)
        found = zip(
            *(_solve_on_host(design, problem._replace(costs=own), start) for own, start in each_fit), strict=True
        )
    return [
        Solution(np.asarray(each), float(objective), int(n_steps), bool(n_steps < max_steps))
        for each, objective, n_steps in zip(*found, strict=True)
    ]


def _solve_on_host(design: Design, problem: _Problem, weights: np.ndarray) -> tuple:
    x, geometry, problem = design.x, design.geometry, jax.device_put(problem)
    coefficients, intercepts = design.unfold(weights)
    state = jax.device_put(_at_rest(np, weights, x.times(coefficients) + intercepts[:, None]))
    # A step in no direction works out the pulls, and needs no program of its own.
    state = _advance(geometry, problem, state, state.step, np.zeros(state.scores.shape, np.float32))
    while _is_unfinished(*jax.device_get((problem[2:], state.objectives, state.n_steps))):
        state = _step(x.times, x.weighted_sums, geometry, problem, state)
    return state.weights, np.asarray(state.objectives)[0], state.n_steps


@jax.jit
@functools.partial(jax.vmap, in_axes=(None, None, _Problem(None, 0, None, None), 0))
def _solve_on_device(x: jax.Array, geometry: _Geometry, problem: _Problem, weights: jax.Array) -> tuple:
    times, weighted_sums = functools.partial(matrix.times, x), functools.partial(matrix.weighted_sums, x)
    coefficients, intercepts = _unfolded(geometry, weights)
    state = _at_rest(jnp, weights, times(coefficients) + intercepts[:, None])
    state = jax.lax.while_loop(
        lambda state: _is_unfinished(problem[2:], state.objectives, state.n_steps),
        functools.partial(_step, times, weighted_sums, geometry, problem),
        _advance(geometry, problem, state, state.step, jnp.zeros_like(state.scores)),
    )
    return state.weights, state.objectives[0], state.n_steps


def _at_rest(xp: Any, weights: Any, scores: Any) -> _State:
    zero, memory = xp.zeros_like(weights), xp.zeros((_MEMORY, *weights.shape), "f4")
    objectives = xp.full(_STEPS_TO_JUDGE + 1, np.inf, "f4")
    return _State(weights, scores, xp.zeros_like(scores), zero, zero, _History(memory, memory), objectives, xp.int32(0))


def _is_unfinished(limits: tuple, objectives: Any, n_steps: Any) -> Any:
    tolerance, max_steps = limits
    return (objectives[-1] - objectives[0] > tolerance * objectives[0]) & (n_steps < max_steps)


def _step(times: Callable, weighted_sums: Callable, geometry: _Geometry, problem: _Problem, state: _State) -> _State:
    """The two products are the only passes over the features."""
    state, direction, coefficients = _steer(geometry, problem, state, weighted_sums(state.pulls))
    return _advance(geometry, problem, state, direction, times(coefficients))


@jax.jit
def _steer(geometry: _Geometry, problem: _Problem, state: _State, pulled: jax.Array) -> tuple[_State, Any, Any]:
    """The direction of the next step, on Z and as coefficients on x. `pulled` is pulls @ x."""
    sums = state.pulls.sum(1, keepdims=True)
    on_columns = (pulled - sums * geometry.offset[None]) / geometry.scale[None]
    gradient = state.weights - jnp.concatenate([on_columns, sums], axis=1)
    curvature = 2 * (problem.costs * (state.pulls != 0)).sum(1)
    history, direction = _direction(
        state.history, state.step, gradient - state.gradient, gradient, geometry.axes, geometry.variances, curvature
    )
    return state._replace(history=history, gradient=gradient), direction, _unfolded(geometry, direction)[0]


@jax.jit
def _advance(geometry: _Geometry, problem: _Problem, state: _State, direction: Any, products: Any) -> _State:
    """Moves to the lowest point along `direction`. `products` are those of its coefficients with x."""
    signs, costs = problem[:2]
    slopes = products + _unfolded(geometry, direction)[1][:, None]
    length = _line_search(state.weights, direction, state.scores, slopes, signs, costs)[:, None]
    weights, scores = state.weights + length * direction, state.scores + length * slopes
    slack = jnp.maximum(0, 1 - signs * scores)
    objective = jnp.square(weights).sum() / 2 + (costs * jnp.square(slack)).sum()
    objectives = jnp.concatenate([objective[None], state.objectives[:-1]])
    pulls, step = 2 * signs * costs * slack, length * direction
    return _State(weights, scores, pulls, step, state.gradient, state.history, objectives, state.n_steps + 1)


def _unfolded(geometry: _Geometry, weights: Any) -> tuple[Any, Any]:
    coefficients = weights[:, :-1] / geometry.scale[None]
    return coefficients, weights[:, -1] - (coefficients * geometry.offset[None]).sum(1)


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
        basis, projected = np.eye(sample.shape[1]), sample.T.astype(np.float64)
    else:
        rows = Matrix(sample, least_rows=2 * _RANK)
        mixing = np.random.default_rng(0).standard_normal((min(_RANK, len(sample)), len(sample)), np.float32)
        basis = _orthonormal(rows.weighted_sums(rows.times(_orthonormal(rows.weighted_sums(mixing)))))
        projected = rows.times(basis).astype(np.float64)
    variances, vectors = descending_eigh(projected @ projected.T / len(sample))
    return vectors.T.astype(basis.dtype) @ basis, np.maximum(variances, 0)


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    """The same span, through a Cholesky factor, in a fraction of QR's time. A dependent row comes out short."""
    rows = unit_rows(rows.astype(np.float64))
    factor = scipy.linalg.cholesky(rows @ rows.T + 1e-11 * np.eye(len(rows)), lower=True)
    return scipy.linalg.solve_triangular(factor, rows, lower=True).astype(np.float32)
