"""python -m experiments.benchmarks.signal_job jaxufl|minirocket|hydra FILE.npz [N_RUNS]

Fits a classifier to a file's X and y, and predicts its X_test. Prints the last run's seconds, and the accuracy."""

import sys
import time

import numpy as np


def by_jaxufl(x: np.ndarray, y: np.ndarray, x_test: np.ndarray) -> np.ndarray:
    """The signal method alone, under its ridge probe, with C chosen on five folds or, with many rows, on one."""
    from sklearn.model_selection import StratifiedKFold

    from jaxufl import SignalFeatures
    from jaxufl.probes.base import Trainer
    from jaxufl.probes.ridge import Ridge
    from jaxufl.tasks.metrics import ACCURACY
    from jaxufl.tasks.validation import Fold, choose_setting

    layer, probe, (classes, codes) = SignalFeatures(32), Ridge("columns"), np.unique(y, return_inverse=True)
    trainer = Trainer(probe, layer.fit_transform(x), codes, len(classes))
    splits = StratifiedKFold(shuffle=True, random_state=0).split(x, y)
    folds = [Fold(trainer, train, validation, validation) for train, validation in splits]
    setting = choose_setting(probe, folds[: 5 if len(y) <= 2000 else 1], ACCURACY).setting
    return classes[trainer.fit(np.arange(len(y)), setting).predict(layer.transform(x_test))]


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
