"""Accuracy in Coates, Lee and Ng (2011), in percent.

The tables are test accuracy. The four studies are cross-validation accuracy on CIFAR-10, read off the
paper's figures; the stride and the receptive field were varied at K = 1600.
"""

_TABLES = {
    "cifar10": {
        "raw": {3072: 37.3},
        "sparse_ae": {1600: 73.4},
        "rbm": {1600: 72.4},
        "kmeans_hard": {1600: 68.6},
        "kmeans": {1600: 77.9, 4000: 79.6},
    },
    "norb": {
        "sparse_ae": {1600: 96.9},
        "rbm": {1600: 96.2},
        "kmeans_hard": {1600: 96.9},
        "kmeans": {1600: 97.0, 4000: 97.2},
    },
    "stl10": {"raw": {3072: 31.8}, "kmeans": {1600: 51.5}},
}

_KS = (100, 200, 400, 800, 1200, 1600)
_BY_K = {
    "kmeans": (65.6, 70.0, 73.0, 75.3, 76.2, 77.0),
    "kmeans_hard": (57.7, 61.0, 63.9, 65.9, 66.9, 68.5),
    "gmm": (55.3, 60.0, 62.7, 65.4),
    "sparse_ae": (61.7, 66.1, 69.9, 71.6, 72.5, 73.4),
    "rbm": (59.5, 65.7, 68.6, 71.6, 72.6, 72.1),
    "kmeans, not whitened": (56.8, 61.3, 64.6, 67.7, 69.0, 69.1),
    "kmeans_hard, not whitened": (52.8, 57.0, 59.5, 61.0, 62.0, 62.4),
    "gmm, not whitened": (53.5, 55.2, 57.0, 58.8),
    "sparse_ae, not whitened": (61.3, 65.5, 69.6, 72.3, 73.6, 74.4),
    "rbm, not whitened": (55.2, 65.0, 69.4, 71.2, 72.2, 72.0),
}
_BY_STRIDE = {
    "kmeans": (77.0, 73.4, 67.2, 56.7),
    "kmeans_hard": (68.5, 61.3, 53.0, 40.9),
    "sparse_ae": (73.4, 69.4, 60.7, 50.2),
    "rbm": (72.1, 69.0, 62.0, 52.3),
}
_BY_PATCH = {
    "kmeans": (77.0, 77.0, 75.5),
    "kmeans_hard": (68.5, 66.2, 60.5),
    "sparse_ae": (73.4, 71.5, 71.9),
    "rbm": (72.1, 70.4, 70.9),
}
_STUDIES: dict[str, tuple[tuple, dict]] = {
    "k": (_KS, _BY_K),
    "whitening": (_KS, _BY_K),
    "stride": ((1, 2, 4, 8), _BY_STRIDE),
    "receptive_field": ((6, 8, 12), _BY_PATCH),
}


def published(data_name: str, study: str) -> dict[str, dict[float, float]]:
    """Each curve's points, as fractions; none for data that the paper did not use."""
    curves: dict = _TABLES.get(data_name, {})
    if study in _STUDIES:
        axis, values = _STUDIES[study]
        curves = {name: dict(zip(axis, row, strict=False)) for name, row in values.items() if data_name == "cifar10"}
    return {name: {x: percent / 100 for x, percent in curve.items()} for name, curve in curves.items()}
