import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from jaxufl.models.neighbors import cut_share, neighbor_graph, spread_labels


@pytest.mark.parametrize("n_rows", [5, 1500])
def test_the_search_is_exact(rng, n_rows):
    x = rng.normal(size=(n_rows, 6))
    distances, neighbors = NearestNeighbors(n_neighbors=min(8, n_rows - 1)).fit(x).kneighbors()
    graph = neighbor_graph(x, 8)
    assert np.mean(graph.neighbors == neighbors) > 0.999
    shares = [[1 if row in neighbors[other] else 0.25 for other in others] for row, others in enumerate(neighbors)]
    excess = distances**2 - distances[:, :1] ** 2
    np.testing.assert_allclose(graph.weights, shares * np.exp(-2 * excess / excess[:, -1:]), atol=1e-3)


def test_a_copy_is_never_its_own_neighbour(rng):
    graph = neighbor_graph(rng.integers(2, size=(300, 2)).astype(float), 8)
    assert not (graph.neighbors == np.arange(300)[:, None]).any() and (graph.weights >= 0.25).all()


def test_each_fold_is_the_dense_solution(rng):
    x, labels = rng.normal(size=(200, 3)), np.full((200, 3), -1)
    for fold, n_classes in enumerate((3, 3, 2)):
        labels[rng.permutation(200)[:12], fold] = np.arange(12) % n_classes
    graph = neighbor_graph(x, 8)
    edges = np.zeros((200, 200))
    np.put_along_axis(edges, graph.neighbors, graph.weights, 1)
    degrees = (edges + edges.T).sum(1)
    laplacian = 1.001 * np.diag(degrees) - edges - edges.T + np.outer(degrees, degrees) / degrees.sum()

    for found, given in zip(spread_labels(graph, labels, np.ones((200, 3)), 3).T, labels.T, strict=True):
        hold, n_classes = 0.7 * degrees.mean() * (given >= 0), given.max() + 1
        pull = hold[:, None] * (np.eye(n_classes)[given] - 1 / n_classes)
        assert np.mean(found == np.linalg.solve(laplacian + np.diag(hold), pull).argmax(1)) > 0.99


def test_clusters_cut_no_edge_and_random_classes_cut_as_chance_does(rng):
    y = np.arange(600) % 2
    graph = neighbor_graph(rng.normal(size=(600, 2)) + 20 * y[:, None], 8)
    assert cut_share(graph, y) == 0 and cut_share(graph, rng.permutation(y)) == pytest.approx(1, abs=0.1)
