"""The graph of nearest neighbours, and labels spread over it."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute.blocks import row_slices
from jaxufl.compute.chunks import pad_rows
from jaxufl.compute.devices import profile
from jaxufl.compute.executor import parallel_map
from jaxufl.models.base import exact_matmul

_GROUP = 32
_QUERIES, _ROWS_A_CALL = 128, 1024
# What a row without a label loses at each step of a random walk, and how hard a labelled row is held to its label.
_LEAK, _HOLD = 0.001, 0.7
_ITERATIONS = 70


class Graph(NamedTuple):
    """Each row's nearest others, nearest first, and the weight of the edge to each. Both are (rows, neighbours)."""

    neighbors: np.ndarray
    weights: np.ndarray


def neighbor_graph(points: np.ndarray, n_neighbors: int) -> Graph:
    """An exact search, for any number of rows."""
    n_rows, n_found = len(points), min(n_neighbors + 1, len(points))
    n_padded = -(-max(n_rows, _GROUP * n_found) // _ROWS_A_CALL) * _ROWS_A_CALL
    # With a 1 after each query, one product gives q.p - |p|^2 / 2, which is largest for the nearest p.
    table = pad_rows(np.column_stack([points, -np.square(points).sum(1) / 2]).astype(np.float32), n_padded)
    table[n_rows:, -1] = -1e30
    on_device = jax.device_put(table)
    found = parallel_map(
        lambda rows: jax.device_get(_nearest(on_device, rows.start, n_found)), row_slices(n_rows, _ROWS_A_CALL)
    )
    neighbors, squares = (np.concatenate(parts)[:n_rows] for parts in zip(*found, strict=True))
    return weighted_graph(neighbors, squares)


def weighted_graph(neighbors: np.ndarray, squares: np.ndarray) -> Graph:
    """From each row's nearest rows, itself included, and their squared distances.

    A row's edges weigh from 1 for the shortest down to exp(-2) for the longest, by squared length. An edge that is not
    returned weighs a quarter, which keeps a sparse class from being drawn into a dense one.
    """
    n_rows = len(neighbors)
    # Among copies, a row need not find itself first, or at all.
    others = np.argsort(neighbors == np.arange(n_rows)[:, None], axis=1, kind="stable")[:, :-1]
    neighbors, squares = (np.take_along_axis(each, others, 1) for each in (neighbors, squares))
    is_mutual = (neighbors[neighbors] == np.arange(n_rows)[:, None, None]).any(2)
    weights = np.exp(-2 * (squares - squares.min(1, keepdims=True)) / (np.ptp(squares, axis=1, keepdims=True) + 1e-12))
    return Graph(neighbors, np.where(is_mutual, weights, weights / 4))


@functools.partial(jax.jit, static_argnums=2)
def _nearest(table: jax.Array, start: int, k: int) -> tuple[jax.Array, jax.Array]:
    """The k best lie in the k groups with the best maxima, so only those groups are sorted."""
    columns = table.T

    def search(query: jax.Array) -> tuple[jax.Array, jax.Array]:
        nearness = exact_matmul(query.at[-1].set(1), columns).reshape(_GROUP, -1)
        groups = jax.lax.top_k(nearness.max(0), k)[1]
        best = jax.lax.top_k(nearness[:, groups].ravel(), k)[1]
        neighbors = best // k * nearness.shape[1] + groups[best % k]
        return neighbors, jnp.square(table[neighbors, :-1] - query[None, :-1]).sum(1)

    return jax.lax.map(search, jax.lax.dynamic_slice_in_dim(table, start, _ROWS_A_CALL), batch_size=_QUERIES)


def spread_labels(graph: Graph, labels: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    """A class for every row, in each of several folds at once.

    Each class gets the function on the graph that is smoothest while it stays near its centred indicator at the
    labelled rows and has a mean of zero. Without that mean, few labels give a constant with spikes; with it, this lies
    between Laplace learning and Poisson learning (Calder, Cook, Thorpe and Slepčev, 2020). No class sizes are assumed.

    Args:
        graph: the graph of all rows.
        labels: (rows, folds), with -1 where the fold may read no label.
        weights: (rows, folds), how much each label counts.
        n_classes: more than any label.
    """
    n_batches = -(-labels.size * n_classes // (2 * profile().working_floats))
    size = -(-labels.shape[1] // n_batches)
    padding = [(0, 0), (0, -labels.shape[1] % size)]
    padded, strengths = np.pad(labels, padding, "edge"), np.pad(weights, padding, "edge").astype(np.float32)
    batches = parallel_map(
        lambda folds: np.asarray(_spread_in_folds(graph, padded[:, folds], strengths[:, folds], n_classes)),
        row_slices(padded.shape[1], size),
    )
    return np.concatenate(batches, axis=1)[:, : labels.shape[1]]


def _spread(graph: Graph, labels: jax.Array, weights: jax.Array, n_classes: int) -> jax.Array:
    """Conjugate gradients, in coordinates scaled by the root of each row's degree."""
    neighbors, edges = map(jnp.asarray, graph)
    roots = jnp.sqrt(edges.sum(1).at[neighbors].add(edges))[:, None]
    edges, constant = edges / roots / roots[neighbors, 0], roots / jnp.linalg.norm(roots)
    hold = (_HOLD * weights * (labels >= 0))[:, None] * jnp.square(roots).mean() / jnp.square(roots)
    indicators = jax.nn.one_hot(labels, n_classes)
    is_seen = indicators.max(0, keepdims=True)

    def stiffness(v: jax.Array) -> jax.Array:
        def less_one_edge(total: jax.Array, edge: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
            """One edge of each row at a time, in both directions, so that no array is larger than v."""
            ends, strengths = edge
            return (total - strengths[:, None] * v[ends]).at[ends].add(-strengths[:, None] * v), None

        diagonal = (1 + _LEAK + hold) * v + constant * (constant * v).sum(0, keepdims=True)
        return jax.lax.scan(less_one_edge, diagonal, (neighbors.T, edges.T))[0]

    pull = hold * roots * (indicators - is_seen / is_seen.sum())
    values, _ = jax.scipy.sparse.linalg.cg(stiffness, pull, tol=1e-4, maxiter=_ITERATIONS)
    return jnp.where(is_seen > 0, values, -jnp.inf).argmax(1)


_spread_in_folds = jax.jit(jax.vmap(_spread, (None, 1, 1, None), 1), static_argnums=3)


def cut_share(graph: Graph, classes: np.ndarray) -> float:
    """The edges that join different classes, as a share of those that would if the classes were dealt at random."""
    by_chance = 1 - np.square(np.bincount(classes) / len(classes)).sum()
    return float(np.mean(classes[graph.neighbors] != classes[:, None]) / by_chance) if by_chance > 0 else 1.0
