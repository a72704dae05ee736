"""The last fit of the chosen classifier, on the held-out labels too. It may only improve what was scored."""

import dataclasses
from collections.abc import Callable

import numpy as np

from jaxufl.compute.blocks import concatenate
from jaxufl.compute.scaling import within_reach
from jaxufl.probes.base import Trainer
from jaxufl.probes.classifier import Classifier
from jaxufl.tasks.metrics import Metric
from jaxufl.tasks.trial import Trial


def refit_on_every_label(
    scored: Classifier, features_of: Callable[[np.ndarray], np.ndarray], trial: Trial
) -> Classifier | None:
    """The classifier fitted again under its own scaling; None if the scored one must stay."""
    if not _may_refit(trial, scored.probe.most_rows):
        return None
    rows = np.union1d(trial.split.labeled, trial.split.test)
    features, y = features_of(trial.rows(rows)), trial.dataset.y[rows]
    is_test = np.isin(rows, trial.split.test)
    usable = np.flatnonzero(within_reach(scored.scaling, features, reference=~is_test))
    if len(usable) < len(rows):
        features, y, is_test = features[usable], y[usable], is_test[usable]

    if len(others := trial.unlabeled(scored.probe.most_unlabeled(features.shape[1]))):
        features = concatenate([features, features_of(others)])
    trainer = Trainer(scored.probe, features, y, scored.n_classes, trial.split.strays, scored.scaling)
    refitted = trainer.fit(np.arange(len(y)), scored.setting, start=scored)

    # The refit has seen all these rows, so it has no reason to do clearly worse on them.
    judged = np.flatnonzero(~np.isin(y, trial.split.strays))
    metric = Metric("balanced_accuracy" if scored.probe.balanced else "accuracy")
    before, after = (each.scores(features, judged) for each in (scored, refitted))
    least = metric.score(y[judged], before) - metric.standard_error(y[judged], before, judged)
    if not is_test.any() or metric.score(y[judged], after) < least:
        return None
    return dataclasses.replace(refitted, sharpness=scored.sharpness)


def _may_refit(trial: Trial, most_rows: float) -> bool:
    """Not with the user's own test rows, nor past `n_labeled`, nor on far more rows than the probe was chosen for."""
    split = trial.split
    uses_all = len(split.labeled) == np.count_nonzero(trial.dataset.y[split.learn] >= 0)
    return bool(split.held_out and uses_all and len(split.test) <= max(len(split.labeled), most_rows))
