"""Choosing a probe's setting on validation rows."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxufl.compute.executor import parallel_map
from jaxufl.compute.groups import grouped
from jaxufl.probes.base import Probe, Setting, Trainer
from jaxufl.probes.classifier import Classifier
from jaxufl.tasks.metrics import Metric

_PATIENCE = 2
_MANY_ROWS, _FAR_SMALLER = 1000, 20
_FAR = 3  # In standard errors.


class Fold(NamedTuple):
    """Positions among the labelled rows, and the unit of each validation row."""

    trainer: Trainer
    train: np.ndarray
    validation: np.ndarray
    units: np.ndarray


@dataclasses.dataclass(frozen=True)
class Choice:
    """A setting and how it did.

    Attributes:
        held_out: its calibrated scores for the validation rows, fold after fold.
        last: its fit on the last fold, from which a refit can start.
    """

    setting: Setting
    score: float | None = None
    held_out: Any = None
    log_loss: float | None = None
    sharpness: float = 1.0
    last: Classifier | None = None
    stderr: float | None = None


def choose_setting(probe: Probe, folds: Sequence[Fold], metric: Metric) -> Choice:
    """The best setting by `metric`, then by log loss; with no folds, the first.

    Later settings are slower, so each path is followed only for as long as it helps. Given values of C are all tried.
    """
    if not folds:
        return Choice(probe.grid()[0][0])
    y = np.concatenate([fold.trainer.problem.y[fold.validation] for fold in folds])
    units = np.concatenate([fold.units for fold in folds])
    is_large = probe.cs is None and len(folds[0].train) >= _MANY_ROWS
    is_costly = is_large and probe.slows_with_c
    best: Choice | None = None
    for settings in probe.grid():
        fits: Sequence[Classifier | None] = [None] * len(folds)
        path: list[Choice] = []
        # With many rows, the first path has shown which C are far too small.
        least_c = best.setting.get("c", 0) / (1 if is_costly else _FAR_SMALLER) if best and is_large else 0
        for setting in (each for each in settings if each.get("c", 0) >= least_c):
            fits, scores = _validate(folds, setting, fits)
            sharpness, log_loss = metric.calibrate(y, scores)
            scores *= sharpness
            path.append(Choice(setting, metric.score(y, scores), scores, log_loss, sharpness, fits[-1]))
            if best is None or _merit(path[-1]) > _merit(best):
                best = path[-1]
            if probe.cs is None and _has_peaked(path):
                break
            if is_costly and _gains_little(path, best, metric.standard_error(y, scores, units)):
                break
    assert best is not None
    return dataclasses.replace(best, stderr=metric.standard_error(y, best.held_out, units))


def _validate(
    folds: Sequence[Fold], setting: Setting, starts: Sequence[Classifier | None]
) -> tuple[Sequence[Classifier], np.ndarray]:
    def run(indices: Sequence[int]) -> list[tuple[Classifier, np.ndarray]]:
        trainer = folds[indices[0]].trainer
        fits = trainer.fit_folds([folds[at].train for at in indices], setting, [starts[at] for at in indices])
        pairs = zip(fits, indices, strict=True)
        return parallel_map(lambda pair: (pair[0], pair[0].scores(trainer.features, folds[pair[1]].validation)), pairs)

    # Either every fold has the same trainer or each has its own, so the order is kept.
    by_trainer = parallel_map(run, grouped(range(len(folds)), lambda index: folds[index].trainer))
    fits, scores = zip(*itertools.chain(*by_trainer), strict=True)
    return fits, np.concatenate(scores)


def _merit(choice: Choice) -> tuple[float, float]:
    return round(choice.score or 0, 9), -round(choice.log_loss or 0, 3)


def _has_peaked(path: Sequence[Choice]) -> bool:
    """Whether the last setting did worse than the best so far, or the last two no better."""
    best = max(range(len(path)), key=lambda index: _merit(path[index]))
    return _merit(path[-1])[0] < _merit(path[best])[0] or len(path) - 1 - best >= _PATIENCE


def _gains_little(path: Sequence[Choice], best: Choice, stderr: float) -> bool:
    """Whether the last step gained under a standard error, or the path lies far below the best setting."""
    scores = [_merit(choice)[0] for choice in path]
    return (len(path) > 1 and scores[-1] - scores[-2] < stderr) or scores[-1] < _merit(best)[0] - _FAR * stderr
