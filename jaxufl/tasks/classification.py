"""Classification: features are as good as the probe that is trained on them."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxufl.probes.base import Probe, Trainer
from jaxufl.probes.classifier import Classifier
from jaxufl.tasks import choice, metrics
from jaxufl.tasks.base import Conclusion, Features, Point, Scored, Task
from jaxufl.tasks.refit import refit_on_every_label
from jaxufl.tasks.rows import Row
from jaxufl.tasks.scorers import metric_for
from jaxufl.tasks.trial import Trial
from jaxufl.tasks.validation import Fold, choose_setting


class Classification(Task):
    name = "classification"
    baseline = "raw"
    uses_probe = True

    def __init__(self, metric: metrics.Metric, notes: Sequence[str] = ()) -> None:
        self.metric, self.notes = metric, notes
        self.metric_name, self.weighs_classes = metric.name, metric.weighs_classes

    @classmethod
    def suits(cls, trial: Trial) -> bool:
        return len(trial.split.labeled) > 0

    @classmethod
    def create(cls, trial: Trial, metric: Any) -> Self:
        if metric is not None:
            return cls(metric_for(metric, trial.dataset.classes))
        if metrics.are_uneven(trial.y_labeled[~np.isin(trial.y_labeled, trial.split.strays)]):
            note = "The classes are uneven, so they are weighted and scored by balanced accuracy."
            return cls(metrics.Metric("balanced_accuracy"), [note])
        return cls(metrics.Metric("accuracy"))

    def describe(self, trial: Trial) -> dict[str, Any]:
        if not len(trial.y_test):
            return super().describe(trial)
        counts = np.bincount(trial.y_labeled, minlength=len(trial.dataset.classes))
        commonest = np.tile(np.log(counts + 1e-9), (len(trial.y_test), 1))
        return {
            "baselines": {"majority": self.metric.score(trial.y_test, commonest)},
            "effective_test_rows": metrics.effective_rows(self.metric.name, trial.y_test, trial.test_units),
        }

    def score(self, features: Features, probe: Probe, trial: Trial) -> Scored:
        """Chooses the probe's setting on the folds, trains it on all the labels, and scores it on the test rows."""
        assert features.test is not None
        y, split, is_shared = trial.y_labeled, trial.split, not features.step.reads_labels
        distinct = features.training[-1:] if is_shared else features.training
        trainers = [Trainer(probe, each, y, len(trial.dataset.classes), split.strays) for each in distinct]
        trainers *= len(split.folds) + 1 if is_shared else 1
        folds = [
            Fold(trainer, train, validation, trial.units_of(split.labeled[validation]))
            for trainer, (train, validation) in zip(trainers, split.folds, strict=False)
        ]
        chosen = choose_setting(probe, folds, self.metric)
        classifier = trainers[-1].fit(np.arange(len(y)), chosen.setting, chosen.last if is_shared else None)
        classifier = dataclasses.replace(classifier, sharpness=chosen.sharpness)
        scores = classifier.sharpness * classifier.scores(features.test)
        others = {name: value for name, value in chosen.setting.items() if name not in ("c", "gamma")}
        columns = {
            "val_accuracy": chosen.accuracy,
            "status": "ok" if classifier.rule.converged else "not converged",
            "val_score": chosen.score,
            "val_stderr": chosen.stderr,
            "val_log_loss": chosen.log_loss,
            "classifier": probe.name,
            "svm_scaling": probe.scaling,
            "c": chosen.setting.get("c"),
            "gamma": chosen.setting.get("gamma"),
            "setting": ", ".join(f"{name}={value}" for name, value in others.items()) or None,
            "dimension": features.test.shape[1],
        }
        if len(scores):
            columns["test_accuracy"] = metrics.ACCURACY.score(trial.y_test, scores)
            columns["test_score"] = self.metric.score(trial.y_test, scores)
            columns["test_stderr"] = self.metric.resampled_error(trial.y_test, scores, trial.test_units)
        return Scored(columns, classifier, scores.argmax(1))

    def still_in_race(self, histories: Sequence[Sequence[Sequence[Row]]], every_row: Sequence[Row]) -> list[int]:
        return choice.still_in_race(histories, every_row)

    def conclude(
        self,
        trial: Trial,
        features_of: Callable[[np.ndarray], np.ndarray],
        classifier: Classifier | None,
        predictions: np.ndarray | None,
    ) -> Conclusion:
        assert classifier is not None and predictions is not None
        if not len(predictions):
            return Conclusion(classifier)
        classes, refitted = trial.dataset.classes, refit_on_every_label(classifier, features_of, trial)
        counts = metrics.confusion(trial.y_test, predictions, len(classes))
        test = {
            "balanced_accuracy": metrics.score("balanced_accuracy", trial.y_test, predictions),
            "confusion": counts.tolist(),
            "per_class": pd.DataFrame({"label": classes} | metrics.per_class(counts)).to_dict("records"),
        }
        saved = refitted or classifier
        notes = [] if saved.rule.converged else ["The saved classifier stopped before it converged: try a lower --c."]
        table = pd.DataFrame({"label": classes[trial.y_test], "prediction": classes[predictions]})
        return Conclusion(saved, {"test": test, "refit_on_all_labels": refitted is not None}, notes, table)

    @classmethod
    def best_point(cls, points: Sequence[Point]) -> Point:
        return choice.best_point(points)

    @classmethod
    def best_scores(cls, rows: Sequence[Row], context: Mapping[str, Any]) -> dict[str, Any]:
        best = choice.describe_winner(rows, ("accuracy", "score"))
        if best["test_score"] is not None:
            n_rows = context["data"]["effective_test_rows"]
            best["test_interval"] = metrics.interval(best["test_score"], n_rows, best["test_stderr"])
        return best
