"""The last fit of the chosen classifier, on the held-out labels too. It may only improve what was scored."""

import dataclasses

import numpy as np

from jaxufl.compute.scaling import within_reach
from jaxufl.estimators.pipeline import Pipeline
from jaxufl.estimators.svm_settings import SVMSettings
from jaxufl.estimators.svm_training import SVMTrainer
from jaxufl.sweeps import metrics
from jaxufl.sweeps.plan import LIBSVM_MOST_ROWS
from jaxufl.sweeps.rows import Row
from jaxufl.sweeps.trial import Trial


def refit_on_every_label(pipeline: Pipeline, row: Row, trial: Trial, metric: str) -> Pipeline | None:
    """The pipeline with its classifier fitted again under the scored scaling; None if the scored one must stay."""
    if not _may_refit(trial, row):
        return None
    rows, scored = np.union1d(trial.split.labeled, trial.split.test), pipeline.trained_classifier()
    features, y = pipeline.features(trial.rows(rows)), trial.dataset.y[rows]
    is_test = np.isin(rows, trial.split.test)
    usable = np.flatnonzero(within_reach(scored.scaling, features, reference=~is_test))
    if len(usable) < len(rows):
        features, y, is_test = features[usable], y[usable], is_test[usable]

    settings = SVMSettings(row.classifier, row.svm_scaling, metric != "accuracy")  # type: ignore[arg-type]
    trainer = SVMTrainer(settings, features, y, scored.n_classes, trial.split.strays, scored.scaling)
    refitted = trainer.fit(np.arange(len(y)), row.c or 1.0, row.gamma or 1.0, start=scored)

    # The refit has seen all these rows, so it has no reason to do clearly worse on them.
    judged = ~np.isin(y, trial.split.strays)
    before, after = (metrics.score(metric, y[judged], each.predict(features)[judged]) for each in (scored, refitted))
    if not is_test.any() or after < before - metrics.standard_error(before, metrics.effective_rows(metric, y[judged])):
        return None
    return dataclasses.replace(pipeline, classifier=dataclasses.replace(refitted, sharpness=scored.sharpness))


def _may_refit(trial: Trial, row: Row) -> bool:
    """Not with the user's own test rows, nor past `n_labeled`, nor on far more rows than the SVM was chosen for."""
    split = trial.split
    uses_all = len(split.labeled) == np.count_nonzero(trial.dataset.y[split.learn] >= 0)
    practical = row.classifier == "linear_svm" or len(split.test) <= max(len(split.labeled), LIBSVM_MOST_ROWS)
    return bool(split.held_out and uses_all and practical)
