"""scikit-learn's multinomial logistic regression."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from jaxufl.probes.base import Probe, Problem, Setting, Subset
from jaxufl.probes.classifier import Linear


class Logistic(Probe):
    name = "logistic"
    default_cs = (1.0, 10.0, 100.0, 1000.0)

    def fit(self, problem: Problem, shared: np.ndarray, subset: Subset, setting: Setting, start: Any) -> Linear:
        model = LogisticRegression(max_iter=500)
        # scikit-learn 1.10 takes the inverse of C, under another name.
        model.set_params(**{"alpha": 1 / setting["c"]} if "alpha" in model.get_params() else {"C": setting["c"]})
        model.fit(shared[subset.rows], problem.y[subset.rows], sample_weight=subset.weights)
        return Linear.against_the_rest(model.coef_, model.intercept_, bool(model.n_iter_.max() < model.max_iter))
