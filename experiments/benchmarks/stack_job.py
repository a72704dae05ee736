"""jaxufl's side of the stack benchmark, and the data and score that both sides use. Arguments: the K."""

import sys

import numpy as np

from jaxufl import data
from jaxufl.cli.cache import use_compilation_cache


def mnist() -> tuple[np.ndarray, np.ndarray]:
    dataset = data.load("mnist")
    return dataset.x, dataset.y


def centroid_accuracy(features: np.ndarray, y: np.ndarray) -> float:
    """A score that costs nothing. `features` are of the last 10,000 training rows and then the test rows."""
    centres = np.stack([features[:10_000][y[50_000:60_000] == label].mean(0) for label in range(10)])
    return float(np.mean((features[10_000:] @ centres.T - np.square(centres).sum(1) / 2).argmax(1) == y[60_000:]))


def main(ks: list[int]) -> None:
    use_compilation_cache()
    import jaxufl
    from jaxufl.engine.graph import fit_alone

    x, y = mnist()
    stack = jaxufl.StackedAutoencoder(activation="sigmoid", fine_tune="softmax").to_step()
    fitted = fit_alone([stack.with_k(k) for k in ks], x[:60_000], y[:60_000])
    print(max(centroid_accuracy(step.transform(x[50_000:])[:], y) for step, _ in fitted))


if __name__ == "__main__":
    main([int(k) for k in sys.argv[1:]])
