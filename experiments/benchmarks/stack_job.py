"""jaxufl's side of the stack benchmark, and the data and score that both sides use. Arguments: the K."""

import sys

import numpy as np

from jaxufl import data
from jaxufl.cli import script


def mnist() -> tuple[np.ndarray, np.ndarray]:
    dataset = data.load("mnist")
    return dataset.x, dataset.y


def centroid_accuracy(features: np.ndarray, y: np.ndarray) -> float:
    """A score that costs nothing. `features` are of the last 10,000 training rows and then the test rows."""
    centres = np.stack([features[:10_000][y[50_000:60_000] == label].mean(0) for label in range(10)])
    return float(np.mean((features[10_000:] @ centres.T - np.square(centres).sum(1) / 2).argmax(1) == y[60_000:]))


def main(ks: list[int]) -> None:
    script.use_compilation_cache()
    import jaxufl
    from jaxufl.estimators import together

    x, y = mnist()
    stacks = together.fit_without_labels([jaxufl.StackedAutoencoder(k, fine_tune="softmax") for k in ks], x[:60_000])
    stacks = together.fit_with_labels(stacks, x[:60_000], y[:60_000], 10)
    print(max(centroid_accuracy(features, y) for features in together.transform_each(stacks, x[50_000:])))


if __name__ == "__main__":
    main([int(k) for k in sys.argv[1:]])
