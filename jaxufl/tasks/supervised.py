"""What classification and regression share: features are as good as the probe that is trained on them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxufl.compute.blocks import concatenate, sample_rows
from jaxufl.compute.scaling import Scaling, within_reach
from jaxufl.probes.base import Probe, Trainer
from jaxufl.tasks import choice
from jaxufl.tasks.base import Features, Judge, Point, Scored, Task
from jaxufl.tasks.metrics import Metric
from jaxufl.tasks.rows import Row
from jaxufl.tasks.trial import Trial
from jaxufl.tasks.validation import Choice, Fold, choose_setting

_STAND_IN_ROWS = 4000


class Trained(NamedTuple):
    """The setting that validation chose, the probe trained with it on every label, and a row's columns so far."""

    chosen: Choice
    predictor: Any
    columns: dict[str, Any]


class Supervised(Task):
    baseline = "raw"
    uses_probe = True

    def __init__(self, metric: Metric, notes: Sequence[str] = ()) -> None:
        self.metric, self.notes = metric, notes
        self.metric_name, self.weighs_classes = metric.name, metric.weighs_classes

    def trainer(
        self, probe: Probe, features: np.ndarray, y: np.ndarray, trial: Trial, scaling: Scaling | None = None
    ) -> Trainer:
        raise NotImplementedError

    def is_no_worse(self, before: Any, after: Any, features: np.ndarray, y: np.ndarray, trial: Trial) -> bool:
        """Whether a refit on these rows does about as well on them as the fit that was scored."""
        raise NotImplementedError

    def verdicts(self, predictor: Any, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        """As a `Judge` gives them, from scores that `predictor` has calibrated. `y` is -1 or NaN without a label."""
        raise NotImplementedError

    def validated(self, predictor: Any, chosen: Choice, trial: Trial) -> np.ndarray:
        """The verdicts on the validation rows in order. A row that was validated several times has its mean scores."""
        if not trial.split.folds:
            return np.zeros((0, 3))
        rows, place, times = np.unique(trial.validation_rows, return_inverse=True, return_counts=True)
        scores = np.zeros((len(rows), *chosen.held_out.shape[1:]))
        np.add.at(scores, place, (chosen.held_out.T / times[place]).T)
        return self.verdicts(predictor, scores, trial.y_labeled[rows])

    def judge(
        self, trial: Trial, features_of: Callable[[np.ndarray], np.ndarray], scored: Any, saved: Any, validated: Any
    ) -> Judge:
        split, held_out = trial.split, trial.split.labeled[np.unique(trial.validation_rows)]
        predictors = [(saved, np.setdiff1d(np.arange(len(trial.dataset.y)), np.union1d(split.labeled, split.test)))]
        predictors += [(scored, split.test)]
        if len(split.folds) == 1:  # Most labels were not validated, so a probe is trained on some that were.
            sample = held_out[sample_rows(len(held_out), _STAND_IN_ROWS)]
            trainer = self.trainer(scored.probe, features_of(sample), trial.labels(sample), trial)
            stand_in = scored.with_rule_of(trainer.fit(np.arange(len(sample)), scored.setting))
            predictors += [(stand_in, np.setdiff1d(split.labeled, held_out))]

        def judged(rows: np.ndarray, features: np.ndarray) -> np.ndarray:
            verdicts, is_held_out = np.full((len(rows), 3), np.nan), np.isin(rows, held_out)
            verdicts[is_held_out] = validated[np.searchsorted(held_out, rows[is_held_out])]
            for predictor, own in predictors:
                at = np.flatnonzero(np.isin(rows, own))
                verdicts[at] = self.verdicts(predictor, predictor.calibrated(features, at), trial.labels(rows[at]))
            return verdicts

        return judged

    def score_heat(self, features: Features, probe: Probe, trial: Trial) -> Scored:
        chosen, _ = self._chosen(features, probe, trial)
        return Scored({"val_score": chosen.score, "val_stderr": chosen.stderr, "classifier": probe.name})

    def _chosen(self, features: Features, probe: Probe, trial: Trial) -> tuple[Choice, Trainer]:
        """Validation's choice, and the trainer on the features of steps that have read every label."""
        split, is_shared = trial.split, not features.step.reads_labels
        distinct = features.training[-1:] if is_shared else features.training
        trainers = [self.trainer(probe, each, trial.y_labeled, trial) for each in distinct]
        trainers *= len(split.folds) + 1 if is_shared else 1
        folds = [
            Fold(trainer, train, validation, trial.units_of(split.labeled[validation]))
            for trainer, (train, validation) in zip(trainers, split.folds, strict=False)
        ]
        return choose_setting(probe, folds, self.metric), trainers[-1]

    def trained(self, features: Features, probe: Probe, trial: Trial) -> Trained:
        chosen, trainer = self._chosen(features, probe, trial)
        start = None if features.step.reads_labels else chosen.last
        predictor = trainer.fit(np.arange(len(trial.split.labeled)), chosen.setting, start)
        others = {name: value for name, value in chosen.setting.items() if name not in ("c", "gamma")}
        columns = {
            "status": "ok" if predictor.rule.converged else "not converged",
            "val_score": chosen.score,
            "val_stderr": chosen.stderr,
            "val_log_loss": chosen.log_loss,
            "classifier": probe.name,
            "svm_scaling": probe.scaling,
            "c": chosen.setting.get("c"),
            "gamma": chosen.setting.get("gamma"),
            "setting": ", ".join(f"{name}={value}" for name, value in others.items()) or None,
            "dimension": features.training[-1].shape[1],
        }
        return Trained(chosen, predictor, columns)

    def tested(self, scores: np.ndarray, trial: Trial) -> dict[str, Any]:
        return {
            "test_score": self.metric.score(trial.y_test, scores),
            "test_stderr": self.metric.resampled_error(trial.y_test, scores, trial.test_units),
        }

    def refitted(self, scored: Any, features_of: Callable[[np.ndarray], np.ndarray], trial: Trial) -> Any:
        """The probe fitted on the held-out labels too, under its own scaling; None if the scored one must stay."""
        if not _may_refit(trial, scored.probe.most_rows):
            return None
        rows = np.union1d(trial.split.labeled, trial.split.test)
        features, y = features_of(rows), trial.labels(rows)
        is_test = np.isin(rows, trial.split.test)
        usable = np.flatnonzero(within_reach(scored.scaling, features, reference=~is_test))
        if len(usable) < len(rows):
            features, y, is_test = features[usable], y[usable], is_test[usable]
        if len(others := trial.unlabeled_rows(scored.probe.most_unlabeled(features.shape[1]))):
            features = concatenate([features, features_of(others)])
        trainer = self.trainer(scored.probe, features, y, trial, scored.scaling)
        refitted = trainer.fit(np.arange(len(y)), scored.setting, start=scored)
        if not (is_test.any() and self.is_no_worse(scored, refitted, features, y, trial)):
            return None
        return scored.with_rule_of(refitted)

    def still_in_race(self, histories: Sequence[Sequence[Sequence[Row]]], every_row: Sequence[Row]) -> list[int]:
        return choice.still_in_race(histories, every_row)

    @classmethod
    def best_point(cls, points: Sequence[Point]) -> Point:
        return choice.best_point(points)


def convergence_notes(saved: Any) -> list[str]:
    return [] if saved.rule.converged else ["The saved classifier stopped before it converged: try a lower --c."]


def _may_refit(trial: Trial, most_rows: float) -> bool:
    """Not with the user's own test rows, nor past `n_labeled`, nor on far more rows than the probe was chosen for."""
    split = trial.split
    uses_all = len(split.labeled) == np.count_nonzero(trial.dataset.y[split.learn] >= 0)
    return bool(split.held_out and uses_all and len(split.test) <= max(len(split.labeled), most_rows))
