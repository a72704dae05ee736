"""Scoring one candidate whose first step is fitted: the later steps, the SVM, validation and test."""

import dataclasses
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxufl.compute.blocks import take
from jaxufl.estimators.pipeline import Pipeline
from jaxufl.estimators.svm_training import SVMTrainer
from jaxufl.estimators.together import Transformer, fit_with_labels, fit_without_labels, seeded, transform
from jaxufl.models.failures import Diverged
from jaxufl.sweeps import metrics
from jaxufl.sweeps.candidates import Candidate
from jaxufl.sweeps.objective import held_out_objective
from jaxufl.sweeps.rows import Row
from jaxufl.sweeps.selection import Choice, Fold, choose_svm
from jaxufl.sweeps.trial import Trial


class Outcome(NamedTuple):
    row: Row
    pipeline: Pipeline | None = None
    predictions: np.ndarray | None = None  # Class codes of the test rows.


@dataclasses.dataclass(frozen=True)
class Learned:
    """A candidate's first step.

    Attributes:
        versions: the step for each validation fold and then for all labelled rows; without labels in its
            fit, these are one object.
        features: that one object's features of the labelled rows and of the test rows.
    """

    versions: Sequence[Transformer]
    features: tuple[np.ndarray, np.ndarray] | None
    seconds: float


def training_rows(trial: Trial) -> list[np.ndarray]:
    """Positions among the labelled rows: those of each fold, and then all."""
    return [train for train, _ in trial.split.folds] + [np.arange(len(trial.split.labeled))]


def score_candidate(trial: Trial, candidate: Candidate, learned: Learned, metric: str) -> Outcome:
    _check_converged(learned.versions)
    if not len(trial.split.labeled):
        return _without_labels(trial, candidate, learned)

    began = time.perf_counter()
    subsets = training_rows(trial)
    shared = learned.features is not None and len(candidate.steps) == 1
    pairs = list(zip(learned.versions, subsets, strict=True))[-1 if shared else 0 :]
    fitted = [
        _fit_steps(
            trial,
            candidate,
            first,
            learned.features[0] if learned.features else transform(first, trial.x_labeled),
            rows,
        )
        for first, rows in pairs
    ]
    steps = fitted[-1][0]
    test_features = transform(steps[0], trial.x_test) if learned.features is None else learned.features[1]
    for step in steps[1:]:
        test_features = transform(step, test_features)
    featured = time.perf_counter()

    n_classes = len(trial.dataset.classes)
    trainers = [SVMTrainer(candidate.svm, each, trial.y_labeled, n_classes, trial.split.strays) for _, each in fitted]
    trainers *= len(subsets) // len(trainers)
    folds = [
        Fold(trainer, train, validation, trial.units_of(trial.split.labeled[validation]))
        for trainer, (train, validation) in zip(trainers, trial.split.folds, strict=False)
    ]
    choice = choose_svm(folds, candidate.cs, metric) if folds else Choice((candidate.cs or (1.0,))[0])
    classifier = trainers[-1].fit(subsets[-1], choice.c, choice.gamma, choice.last if shared else None)
    classifier = dataclasses.replace(classifier, sharpness=choice.sharpness)
    predictions = classifier.predict(test_features)

    row = _row(
        trial,
        candidate,
        val_accuracy=choice.accuracy,
        test_accuracy=metrics.score("accuracy", trial.y_test, predictions),
        feature_seconds=learned.seconds + featured - began,
        classify_seconds=time.perf_counter() - featured,
        status="ok" if classifier.converged else "not converged",
        val_score=choice.score,
        test_score=metrics.score(metric, trial.y_test, predictions),
        val_stderr=choice.stderr,
        val_log_loss=choice.log_loss,
        classifier=candidate.svm.kind,
        svm_scaling=candidate.svm.scaling,
        c=choice.c,
        gamma=classifier.gamma or None,
        dimension=test_features.shape[1],
    )
    return Outcome(row, Pipeline(trial.recipe, steps, classifier, trial.dataset.classes), predictions)


def failure(trial: Trial, candidate: Candidate, error: Exception) -> Outcome:
    return Outcome(_row(trial, candidate, status="failed", note=str(error)))


def _fit_steps(
    trial: Trial, candidate: Candidate, first: Transformer, features: np.ndarray, rows: np.ndarray | None
) -> tuple[tuple[Transformer, ...], np.ndarray]:
    """All steps, and their features, from the first step and its own.

    The later steps are fitted on `rows` of the labelled rows or, if that is None, on all rows and without labels.
    """
    steps = [first]
    for step in candidate.steps[1:]:
        x = _finite(features) if rows is None else take(_finite(features), rows)
        fitted = fit_without_labels([seeded(step, trial.seed)], x)
        if rows is not None:
            fitted = fit_with_labels(fitted, x, trial.y_labeled[rows], len(trial.dataset.classes))
        _check_converged(fitted)
        steps += fitted
        features = transform(steps[-1], features)
    return tuple(steps), _finite(features)


def _without_labels(trial: Trial, candidate: Candidate, learned: Learned) -> Outcome:
    """The objective is the first step's, since K is."""
    first = learned.versions[-1]
    x = trial.rows(trial.split.learn) if len(candidate.steps) > 1 else trial.x_objective
    steps, features = _fit_steps(trial, candidate, first, transform(first, x), None)
    objective, name = held_out_objective(first, trial)
    measured = {"objective": objective, "objective_name": name} if np.isfinite(objective) else {}
    row = _row(trial, candidate, feature_seconds=learned.seconds, dimension=features.shape[1], **measured)
    return Outcome(row, Pipeline(trial.recipe, steps, None, trial.dataset.classes))


def _check_converged(steps: Sequence[Transformer]) -> None:
    if any(getattr(step, "diverged_", False) for step in steps):
        raise Diverged("Training diverged: lower learning_rate.")


def _finite(features: np.ndarray) -> np.ndarray:
    if not np.isfinite([features.min(), features.max()]).all():
        raise Diverged("The features are not finite.")
    return features


def _row(trial: Trial, candidate: Candidate, **columns: Any) -> Row:
    return Row(candidate.label, candidate.k, trial.repeat, **columns)
