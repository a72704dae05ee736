"""Choosing an SVM's C and gamma on validation rows."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from jaxufl.compute.threads import thread_map
from jaxufl.estimators.classifier import Classifier, calibrate
from jaxufl.estimators.svm_training import SVMTrainer
from jaxufl.sweeps import metrics

# Features have a total variance of 1, so these suit any data and any K.
_CS = {
    "svc": (1.0, 10.0, 100.0, 1000.0),
    "rbf": (1.0, 10.0, 100.0),
    "linear_svm": (0.3, 1.5, 7.5, 40.0, 200.0),
    "ridge": (1.5, 7.5, 40.0, 200.0),
}
_GAMMAS = {"rbf": (0.25, 1.0)}
_PATIENCE = 2


@dataclasses.dataclass(frozen=True)
class Fold:
    trainer: SVMTrainer
    train: np.ndarray
    validation: np.ndarray
    units: np.ndarray  # Of the validation rows.


@dataclasses.dataclass(frozen=True)
class Choice:
    """A setting of the SVM and how it did. `last` is its fit on the last fold, from which a refit can start."""

    c: float
    gamma: float = 1.0
    score: float | None = None
    accuracy: float | None = None
    stderr: float | None = None
    log_loss: float | None = None
    sharpness: float = 1.0
    last: Classifier | None = None


def choose_svm(folds: Sequence[Fold], cs: Sequence[float] | None, metric: str) -> Choice:
    """The best setting by `metric`, then by log loss.

    Large C are slow, so the default range is climbed only for as long as it helps. Given `cs` are all tried.
    """
    kind = folds[0].trainer.settings.kind
    choices: list[Choice] = []
    for gamma in _GAMMAS.get(kind, (1.0,)):
        fits: list[Classifier | None] = [None] * len(folds)
        path: list[Choice] = []
        for c in sorted(cs or _CS[kind]):
            choice, fits = _validate(folds, c, gamma, fits, metric)
            path.append(choice)
            if cs is None and _has_peaked(path):
                break
        choices += path
    return max(choices, key=_merit)


def _validate(
    folds: Sequence[Fold], c: float, gamma: float, starts: Sequence[Classifier | None], metric: str
) -> tuple[Choice, list]:
    def run(index: int) -> tuple[Classifier, np.ndarray]:
        fold = folds[index]
        fit = fold.trainer.fit(fold.train, c, gamma, starts[index])
        return fit, fit.scores(fold.trainer.features, fold.validation)

    fits, parts = zip(*thread_map(run, range(len(folds))), strict=True)
    scores = np.concatenate(parts)
    y = np.concatenate([fold.trainer.y[fold.validation] for fold in folds])
    units = np.concatenate([fold.units for fold in folds])
    score, accuracy = (metrics.score(name, y, scores.argmax(1)) for name in (metric, "accuracy"))
    sharpness, log_loss = calibrate(scores, y)
    stderr = metrics.standard_error(score, metrics.effective_rows(metric, y, units))
    return Choice(c, gamma, score, accuracy, stderr, log_loss, sharpness, fits[-1]), list(fits)


def _merit(choice: Choice) -> tuple[float, float]:
    return round(choice.score or 0, 9), -round(choice.log_loss or 0, 3)


def _has_peaked(path: Sequence[Choice]) -> bool:
    """Whether the last C did worse than the best so far, or the last two no better."""
    best = max(range(len(path)), key=lambda index: _merit(path[index]))
    return _merit(path[-1])[0] < _merit(path[best])[0] or len(path) - 1 - best >= _PATIENCE
