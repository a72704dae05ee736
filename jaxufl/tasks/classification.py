"""Classification: predicting a class."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from jaxufl.compute.scaling import Scaling
from jaxufl.probes.base import Probe, Trainer
from jaxufl.tasks import choice, metrics
from jaxufl.tasks.base import Conclusion, Features, Scored
from jaxufl.tasks.rows import Row
from jaxufl.tasks.scorers import metric_for
from jaxufl.tasks.supervised import Supervised, convergence_notes
from jaxufl.tasks.trial import Trial


class Classification(Supervised):
    name = "classification"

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

    def trainer(
        self, probe: Probe, features: np.ndarray, y: np.ndarray, trial: Trial, scaling: Scaling | None = None
    ) -> Trainer:
        return Trainer(probe, features, y, len(trial.dataset.classes), trial.split.strays, scaling)

    def score(self, features: Features, probe: Probe, trial: Trial) -> Scored:
        chosen, classifier, columns = self.trained(features, probe, trial)
        classifier = dataclasses.replace(classifier, sharpness=chosen.sharpness)
        scores = classifier.calibrated(features.test)
        if trial.split.folds:
            columns["val_accuracy"] = metrics.ACCURACY.score(trial.y_labeled[trial.validation_rows], chosen.held_out)
        if len(scores):
            columns |= self.tested(scores, trial) | {"test_accuracy": metrics.ACCURACY.score(trial.y_test, scores)}
        if scores.shape[1] == len(np.unique(trial.y_test)) == 2:
            columns["test_auc"] = float(roc_auc_score(trial.y_test, scores[:, 1] - scores[:, 0]))
        return Scored(columns, classifier, scores.argmax(1), self.validated(classifier, chosen, trial))

    def verdicts(self, predictor: Any, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The doubt is the probability of any class but the label. It finds more wrong labels than a margin does."""
        probabilities, is_label = softmax(scores, axis=1), y[:, None] == np.arange(scores.shape[1])
        doubts = np.where(y < 0, np.nan, (probabilities * ~is_label).sum(1))
        return np.column_stack([scores.argmax(1), probabilities.max(1), doubts])

    def as_given(self, values: np.ndarray, trial: Trial) -> Any:
        return pd.array(trial.dataset.classes).take(np.nan_to_num(values, nan=-1).astype(int), allow_fill=True)

    def is_no_worse(self, before: Any, after: Any, features: np.ndarray, y: np.ndarray, trial: Trial) -> bool:
        judged = np.flatnonzero(~np.isin(y, trial.split.strays))
        metric = metrics.Metric("balanced_accuracy" if before.probe.balanced else "accuracy")
        old, new = (each.scores(features, judged) for each in (before, after))
        least = metric.score(y[judged], old) - metric.standard_error(y[judged], old, judged)
        return metric.score(y[judged], new) >= least

    def conclude(
        self,
        trial: Trial,
        features_of: Callable[[np.ndarray], np.ndarray],
        classifier: Any,
        predictions: np.ndarray | None,
    ) -> Conclusion:
        assert classifier is not None and predictions is not None
        if not len(predictions):
            return Conclusion(classifier)
        classes, refitted = trial.dataset.classes, self.refitted(classifier, features_of, trial)
        counts = metrics.confusion(trial.y_test, predictions, len(classes))
        test = {
            "balanced_accuracy": metrics.score("balanced_accuracy", trial.y_test, predictions),
            "confusion": counts.tolist(),
            "per_class": pd.DataFrame({"label": classes} | metrics.per_class(counts)).to_dict("records"),
        }
        saved = refitted or classifier
        table = pd.DataFrame({"label": classes[trial.y_test], "prediction": classes[predictions]})
        summary = {"test": test, "refit_on_all_labels": refitted is not None}
        return Conclusion(saved, summary, convergence_notes(saved), table)

    @classmethod
    def best_scores(cls, rows: Sequence[Row], context: Mapping[str, Any]) -> dict[str, Any]:
        best = choice.describe_winner(rows, ("val_accuracy", "test_accuracy", "test_auc"))
        if best["test_score"] is not None:
            n_rows = context["data"]["effective_test_rows"]
            best["test_interval"] = metrics.interval(best["test_score"], n_rows, best["test_stderr"])
        return best
