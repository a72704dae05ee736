"""`LinearSVC`'s model, solved in JAX."""

import numbers
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxufl.models import svm


class LinearSVM(ClassifierMixin, BaseEstimator):
    """The one-against-rest SVM with squared hinge loss. Float32 input is never copied.

    Minimises (|w|^2 + b^2) / 2 + C sum_i max(0, 1 - y_i (w.x_i + b))^2 for each class, as
    `sklearn.svm.LinearSVC` does, and is much faster on large dense features.

    Args:
        C: the weight of the loss.
        class_weight: "balanced" or a dict; a row's loss is multiplied by its class's weight.
        tol: stops when five steps together lower the objective by less than this share.
        max_iter: the most steps.
        warm_start: starts from the last fit, which shortens a path along C.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> LinearSVM(C=1.0).fit(X, y).predict(X[:2]).tolist()
        [0, 0]

    Source:
        Fan, Chang, Hsieh, Wang and Lin, LIBLINEAR: A Library for Large Linear Classification, 2008.
    """

    classes_: np.ndarray
    coef_: np.ndarray
    intercept_: np.ndarray

    def __init__(
        self,
        C: float = 1.0,
        *,
        class_weight: Any = None,
        tol: float = 1e-5,
        max_iter: int = 2000,
        warm_start: bool = False,
    ) -> None:
        self.C = C
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start

    def fit(self, X: Any, y: Any) -> Self:
        """Learns from the table `X` and its labels `y`."""
        if not (isinstance(self.C, numbers.Real) and 0 < self.C < np.inf):
            raise ValueError(f"C must be a number above 0, not {self.C!r}.")
        X, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("LinearSVM needs at least two classes; got 1 class.")
        signs = svm.one_against_rest(codes, np.arange(len(self.classes_)))
        start = None
        if self.warm_start and hasattr(self, "coef_") and self.coef_.shape == (len(signs), X.shape[1]):
            start = np.column_stack([self.coef_, self.intercept_])
        design = svm.Design(X, np.zeros(X.shape[1]), np.ones(X.shape[1]))
        costs = self.C * compute_sample_weight(self.class_weight, y)
        solution = svm.solve(design, signs, costs, start, self.tol, self.max_iter)
        if not solution.converged:
            warnings.warn("LinearSVM did not converge: scale X, or raise max_iter.", ConvergenceWarning, stacklevel=2)
        self.coef_, self.intercept_ = design.unfold(solution.weights)
        self.n_iter_, self.objective_ = solution.n_steps, solution.objective
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Each class's score for each row of `X`; with two classes, only the second's."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=[np.float64, np.float32])
        scores = X @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row of `X`."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]
