"""Regression: predicting a quantity."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxufl.compute.blocks import sample_rows
from jaxufl.compute.scaling import Scaling
from jaxufl.probes.base import Probe, RegressionTrainer
from jaxufl.tasks import choice, metrics
from jaxufl.tasks.base import Conclusion, Features, Scored
from jaxufl.tasks.errors import ERRORS, R2, error_columns
from jaxufl.tasks.rows import Row
from jaxufl.tasks.scorers import regression_metric_for
from jaxufl.tasks.supervised import Supervised, convergence_notes
from jaxufl.tasks.trial import Trial

_MOST_RESIDUALS = 10_000


class Regression(Supervised):
    name = "regression"

    @classmethod
    def suits(cls, trial: Trial) -> bool:
        return trial.dataset.targets is not None

    @classmethod
    def create(cls, trial: Trial, metric: Any) -> Self:
        return cls(R2 if metric is None else regression_metric_for(metric))

    def describe(self, trial: Trial) -> dict[str, Any]:
        guess = np.full(len(trial.y_test), trial.y_labeled.mean())
        errors = error_columns(trial.y_test, guess, trial.test_units)
        baselines = {f"mean_{name}": errors[f"test_{name}"] for name in ERRORS}
        n_rows = metrics.effective_rows("accuracy", trial.y_test, trial.test_units)
        return {
            "baselines": {"mean": self.metric.score(trial.y_test, guess)} | baselines,
            "effective_test_rows": n_rows,
        }

    def trainer(
        self, probe: Probe, features: np.ndarray, y: np.ndarray, trial: Trial, scaling: Scaling | None = None
    ) -> RegressionTrainer:
        return RegressionTrainer(probe, features, y, scaling)

    def score(self, features: Features, probe: Probe, trial: Trial) -> Scored:
        assert features.test is not None
        chosen, regressor, columns = self.trained(features, probe, trial)
        rows = trial.validation_rows
        once = np.unique(rows, return_index=True)[1]  # With few labels, a row is validated several times.
        residuals = np.abs(chosen.held_out - trial.y_labeled[rows])[once[sample_rows(len(once), _MOST_RESIDUALS)]]
        regressor = dataclasses.replace(regressor, residuals=np.sort(residuals))
        predictions = regressor.predict(features.test)
        columns |= self.tested(predictions, trial) | error_columns(trial.y_test, predictions, trial.test_units)
        return Scored(columns, regressor, predictions, self.validated(regressor, chosen, trial))

    def verdicts(self, predictor: Any, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The doubt is the error, as a multiple of the median error. There is no confidence."""
        doubts = np.abs(scores - y) / (np.median(predictor.residuals) or 1)
        return np.column_stack([scores, np.full(len(y), np.nan), doubts])

    def is_no_worse(self, before: Any, after: Any, features: np.ndarray, y: np.ndarray, trial: Trial) -> bool:
        """By the median error, which one wild target among the held-out rows would raise if it bent the fit."""
        old, new = (np.median(np.abs(each.predict(features) - y)) for each in (before, after))
        return bool(new <= 1.2 * old)

    def conclude(
        self,
        trial: Trial,
        features_of: Callable[[np.ndarray], np.ndarray],
        classifier: Any,
        predictions: np.ndarray | None,
    ) -> Conclusion:
        refitted = self.refitted(classifier, features_of, trial)
        table, saved = pd.DataFrame({"label": trial.y_test, "prediction": predictions}), refitted or classifier
        return Conclusion(saved, {"refit_on_all_labels": refitted is not None}, convergence_notes(saved), table)

    @classmethod
    def best_scores(cls, rows: Sequence[Row], context: Mapping[str, Any]) -> dict[str, Any]:
        best = choice.describe_winner(rows, [f"test_{name}{kind}" for name in ERRORS for kind in ("", "_stderr")])
        low, high = metrics.normal_interval(best["test_score"], best["test_stderr"])
        best["test_interval"] = [low, min(high, 1.0) if context["metric"] == R2.name else high]
        for name in (f"test_{name}" for name in ERRORS):
            low, high = metrics.normal_interval(best[name], best.pop(f"{name}_stderr"))
            best[f"{name}_interval"] = [max(low, 0.0), high]
        return best
