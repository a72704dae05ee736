"""python -m experiments.benchmarks.signal_job jaxufl|minirocket|hydra FILE.npz [N_RUNS]

Fits a classifier to a file's X and y, and predicts its X_test. Prints the last run's seconds, and the accuracy."""

import sys
import time

import numpy as np


def by_jaxufl(x: np.ndarray, y: np.ndarray, x_test: np.ndarray) -> np.ndarray:
    """The signal method alone, under a ridge classifier whose penalty is not searched."""
    from sklearn.linear_model import RidgeClassifier
    from sklearn.preprocessing import StandardScaler

    from jaxufl import SignalFeatures

    layer, scaler = SignalFeatures(32), StandardScaler(copy=False)
    features = scaler.fit_transform(layer.fit_transform(x))
    ridge = RidgeClassifier(alpha=0.05 * features.shape[1], copy_X=False).fit(features, y)
    return ridge.predict(scaler.transform(layer.transform(x_test)))


def by_aeon(name: str, x: np.ndarray, y: np.ndarray, x_test: np.ndarray) -> np.ndarray:
    from aeon.classification.convolution_based import MiniRocketClassifier, MultiRocketHydraClassifier

    kind = MiniRocketClassifier if name == "minirocket" else MultiRocketHydraClassifier
    return kind(n_jobs=-1, random_state=0).fit(x, y).predict(x_test)


def main(name: str, path: str, n_runs: str = "1") -> None:
    x, y, x_test, y_test = (np.load(path)[part] for part in ("X", "y", "X_test", "y_test"))
    for _ in range(int(n_runs)):
        began = time.perf_counter()
        predictions = by_jaxufl(x, y, x_test) if name == "jaxufl" else by_aeon(name, x, y, x_test)
    print(time.perf_counter() - began, np.mean(predictions == y_test))


if __name__ == "__main__":
    main(*sys.argv[1:])
