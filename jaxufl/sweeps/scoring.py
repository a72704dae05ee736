"""Scoring one candidate whose first step is fitted: the later steps, the SVM, validation and test."""

import dataclasses
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxufl.compute.blocks import take
from jaxufl.estimators.learner import Learner
from jaxufl.estimators.pipeline import Pipeline
from jaxufl.estimators.svm_training import SVMTrainer
from jaxufl.estimators.together import Transformer, fit_with_labels, fit_without_labels, transform
from jaxufl.sweeps import metrics
from jaxufl.sweeps.candidates import Candidate
from jaxufl.sweeps.rows import Row
from jaxufl.sweeps.selection import Choice, Fold, choose_svm
from jaxufl.sweeps.trial import Trial

_OBJECTIVE_ROWS = 2048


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
    if any(getattr(version, "diverged_", False) for version in learned.versions):
        raise ValueError("Training diverged: lower learning_rate.")
    if not len(trial.split.labeled):
        return _without_labels(trial, candidate, learned)

    began = time.perf_counter()
    subsets = training_rows(trial)
    shared = learned.features is not None and len(candidate.steps) == 1
    pairs = list(zip(learned.versions, subsets, strict=True))[-1 if shared else 0 :]
    fitted = [_fit_steps(trial, candidate, first, learned.features, rows) for first, rows in pairs]
    steps = fitted[-1][0]
    test_features = transform(steps[0], trial.x_test) if learned.features is None else learned.features[1]
    for step in steps[1:]:
        test_features = transform(step, test_features)
    featured = time.perf_counter()

    n_classes = len(trial.dataset.classes)
    trainers = [SVMTrainer(candidate.svm, features, trial.y_labeled, n_classes) for _, features in fitted]
    trainers *= len(subsets) // len(trainers)
    folds = [Fold(trainer, *fold) for trainer, fold in zip(trainers, trial.split.folds, strict=False)]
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
    trial: Trial, candidate: Candidate, first: Transformer, known: tuple | None, rows: np.ndarray
) -> tuple[tuple[Transformer, ...], np.ndarray]:
    """All steps, the later ones fitted on `rows`, and their features of every labelled row."""
    steps, features = [first], transform(first, trial.x_labeled) if known is None else known[0]
    for step in candidate.steps[1:]:
        x = take(features, rows)
        steps += fit_with_labels(fit_without_labels([step], x), x, trial.y_labeled[rows], len(trial.dataset.classes))
        features = transform(steps[-1], features)
    if not np.isfinite([features.min(), features.max()]).all():
        raise ValueError("The features are not finite.")
    return tuple(steps), features


def _without_labels(trial: Trial, candidate: Candidate, learned: Learned) -> Outcome:
    step, x = learned.versions[-1], trial.x_test[:: -(-len(trial.x_test) // _OBJECTIVE_ROWS)]
    features = transform(step, x)
    objective, name = np.nan, "reconstruction error"
    if isinstance(step, Learner):
        objective, name = step.objective(x), step.model_.objective_name
    elif hasattr(step, "inverse_transform"):
        objective = np.square(step.inverse_transform(features) - x.reshape(len(x), -1)).mean()
        name += " (unscaled)"
    measured = {"objective": float(objective), "objective_name": name} if np.isfinite(objective) else {}
    row = _row(trial, candidate, feature_seconds=learned.seconds, dimension=features.shape[1], **measured)
    return Outcome(row, Pipeline(trial.recipe, (step,), None, trial.dataset.classes))


def _row(trial: Trial, candidate: Candidate, **columns: Any) -> Row:
    return Row(candidate.label, candidate.k, trial.repeat, **columns)
