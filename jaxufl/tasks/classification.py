"""Classification: features are as good as the probe that is trained on them."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxufl.compute.groups import grouped
from jaxufl.probes.base import Probe, Trainer
from jaxufl.probes.classifier import Classifier
from jaxufl.tasks import metrics
from jaxufl.tasks.base import Conclusion, Features, Point, Scored, Task, comparable_points, mean_of
from jaxufl.tasks.refit import refit_on_every_label
from jaxufl.tasks.rows import Row
from jaxufl.tasks.scorers import metric_for
from jaxufl.tasks.trial import Trial
from jaxufl.tasks.validation import Fold, choose_setting

_HOPELESS_ERROR_RATIO = 1.5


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
        distinct = features.labeled[-1:] if is_shared else features.labeled
        trainers = [Trainer(probe, each, y, len(trial.dataset.classes), split.strays) for each in distinct]
        trainers *= len(split.folds) + 1 if is_shared else 1
        folds = [
            Fold(trainer, train, validation, trial.units_of(split.labeled[validation]))
            for trainer, (train, validation) in zip(trainers, split.folds, strict=False)
        ]
        choice = choose_setting(probe, folds, self.metric)
        classifier = trainers[-1].fit(np.arange(len(y)), choice.setting, choice.last if is_shared else None)
        classifier = dataclasses.replace(classifier, sharpness=choice.sharpness)
        scores = classifier.sharpness * classifier.scores(features.test)
        others = {name: value for name, value in choice.setting.items() if name not in ("c", "gamma")}
        columns = {
            "val_accuracy": choice.accuracy,
            "test_accuracy": metrics.ACCURACY.score(trial.y_test, scores),
            "status": "ok" if classifier.rule.converged else "not converged",
            "val_score": choice.score,
            "test_score": self.metric.score(trial.y_test, scores),
            "val_stderr": choice.stderr,
            "val_log_loss": choice.log_loss,
            "test_stderr": self.metric.resampled_error(trial.y_test, scores, trial.test_units),
            "classifier": probe.name,
            "svm_scaling": probe.scaling,
            "c": choice.setting.get("c"),
            "gamma": choice.setting.get("gamma"),
            "setting": ", ".join(f"{name}={value}" for name, value in others.items()) or None,
            "dimension": features.test.shape[1],
        }
        return Scored(columns, classifier, scores.argmax(1))

    def still_in_race(self, histories: Sequence[Sequence[Sequence[Row]]], every_row: Sequence[Row]) -> list[int]:
        """Those whose last stage improved on their earlier ones, and whose error is not far above the leader's."""
        leader = max(map(_validated, every_row))
        perfect = 1 if leader > 0 else 0  # A scorer that is a loss is negative.
        bests = [[max(stage, key=_validated) for stage in history] for history in histories]

        def is_promising(*earlier_and_last: Row) -> bool:
            *earlier, last = map(_validated, earlier_and_last)
            allowed = _HOPELESS_ERROR_RATIO * (perfect - leader) + (earlier_and_last[-1].val_stderr or 0)
            return perfect - last <= allowed and last > max(earlier, default=-math.inf)

        promising = [index for index, best in enumerate(bests) if is_promising(*best)]
        return sorted(promising, key=lambda index: -_validated(bests[index][-1]))

    def conclude(
        self,
        trial: Trial,
        features_of: Callable[[np.ndarray], np.ndarray],
        classifier: Classifier | None,
        predictions: np.ndarray | None,
    ) -> Conclusion:
        assert classifier is not None and predictions is not None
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
        """Within a method, a tie goes to the smaller K. Between methods, it goes to the lower validation log loss."""
        leaders = [
            max(of_method, key=lambda point: (_mean_validated(point), -point[0].k))
            for of_method in grouped(points, lambda point: point[0].method)
        ]
        return max(leaders, key=lambda point: (_mean_validated(point), -mean_of(point, "val_log_loss"), -point[0].k))

    @classmethod
    def best_scores(cls, rows: Sequence[Row], context: Mapping[str, Any]) -> dict[str, Any]:
        chosen, points = cls.choose(rows), comparable_points(rows)
        # The overall winner was chosen with every repeat's validation rows, some of which are other repeats' test rows.
        methods = {point[0].method for point in points}
        by_repeat = grouped((row for row in rows if row.method in methods), lambda row: row.repeat)
        own_choices = [row for repeat in by_repeat for row in cls.choose(repeat)]
        best: dict[str, Any] = {name: mean_of(chosen, name) for name in ("val_accuracy", "val_score")}
        best |= {name: mean_of(own_choices, name) for name in ("test_accuracy", "test_score")}
        error = None if chosen[0].test_stderr is None else mean_of(own_choices, "test_stderr")
        good_enough = best["val_score"] - mean_of(chosen, "val_stderr")
        siblings = (point for point in points if point[0].method == chosen[0].method)
        return best | {
            "test_interval": metrics.interval(best["test_score"], context["data"]["effective_test_rows"], error),
            "smallest_k": min(point[0].k for point in siblings if _mean_validated(point) >= round(good_enough, 9)),
        }


def _validated(row: Row) -> float:
    return -math.inf if row.val_score is None else row.val_score


def _mean_validated(point: Point) -> float:
    return round(mean_of(point, "val_score"), 9)
