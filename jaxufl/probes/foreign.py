"""Any scikit-learn classifier or regressor as a probe. It keeps the settings that it came with."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.utils.validation import has_fit_parameter

from jaxufl.probes.base import Probe, Problem, Setting, Subset
from jaxufl.probes.classifier import Rule, lifted


@dataclasses.dataclass(frozen=True)
class Fitted(Rule):
    estimator: Any

    def scores(self, z: np.ndarray) -> np.ndarray:
        x = _at_unit_variance(z)
        if is_regressor(self.estimator):
            return self.estimator.predict(x).reshape(len(x), 1)
        classes = self.estimator.classes_
        if hasattr(self.estimator, "predict_proba"):
            scores = np.log(self.estimator.predict_proba(x) + 1e-3)
        elif hasattr(self.estimator, "decision_function"):
            scores = self.estimator.decision_function(x)
            scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        else:
            return (self.estimator.predict(x)[:, None] == classes).astype(float)
        return lifted(scores, np.searchsorted(classes, self.estimator.predict(x)))


@dataclasses.dataclass(frozen=True)
class ForeignProbe(Probe):
    """Fits copies of `estimator`. Values of C, if any are given, go to its parameter `C`."""

    estimator: Any = None

    @property
    def name(self) -> str:  # type: ignore[override]
        return type(self.estimator).__name__

    def grid(self) -> list[list[Setting]]:
        return super().grid() if self.cs else [[{}]]

    def fit(self, problem: Problem, shared: np.ndarray, subset: Subset, setting: Setting, start: Any) -> Fitted:
        estimator = clone(self.estimator)
        unseeded = [
            name for name, value in estimator.get_params().items() if name.endswith("random_state") and not value
        ]
        estimator.set_params(**dict.fromkeys(unseeded, 0), **{name.upper(): value for name, value in setting.items()})
        is_weighted = self.balanced and has_fit_parameter(estimator, "sample_weight")
        weights = (
            {"sample_weight": subset.weights} if is_weighted and not getattr(estimator, "class_weight", None) else {}
        )
        y = problem.y[subset.rows] if len(subset.codes) else problem.targets(subset)[0]
        return Fitted(estimator.fit(_at_unit_variance(shared[subset.rows]), y, **weights))


def _at_unit_variance(z: np.ndarray) -> np.ndarray:
    """Scaled features have a total variance of 1, but scikit-learn's defaults suit a variance of 1 for each."""
    return z * np.sqrt(z.shape[1])
