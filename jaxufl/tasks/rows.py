"""A row of results."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

Key = tuple[str, int, int]


@dataclasses.dataclass(frozen=True)
class Row:
    """The columns of results.csv. Scores are fractions; `val_score` and `test_score` are in the task's metric.

    Attributes:
        feature_seconds: learning and encoding. Work shared by several K is divided among them.
        status: "ok", "not converged" (the probe stopped at its limit, and was scored) or "failed".
        dimension: the number of features that reach the classifier.
        objective: the learner's own measure of misfit on the test rows, where there are no labels.
        setting: the probe's chosen settings other than `c` and `gamma`.
        test_stderr: where the metric is not a share, and so has no Wilson interval.
        test_auc: the area under the ROC curve, where there are two classes.
        test_rmse, test_mae: a regression's errors, in the target's units.
        prior: in the sweep's own plan, how far ahead the candidate usually is, in standard errors of validation.
    """

    method: str
    k: int
    repeat: int
    val_accuracy: float | None = None
    test_accuracy: float | None = None
    feature_seconds: float | None = None
    classify_seconds: float | None = None
    status: str = "ok"
    val_score: float | None = None
    test_score: float | None = None
    val_stderr: float | None = None
    val_log_loss: float | None = None
    classifier: str | None = None
    svm_scaling: str | None = None
    c: float | None = None
    gamma: float | None = None
    dimension: int | None = None
    objective: float | None = None
    objective_name: str | None = None
    note: str | None = None
    setting: str | None = None
    test_stderr: float | None = None
    prior: float | None = None
    test_rmse: float | None = None
    test_rmse_stderr: float | None = None
    test_mae: float | None = None
    test_mae_stderr: float | None = None
    test_auc: float | None = None

    @property
    def key(self) -> Key:
        return self.method, self.k, self.repeat


def to_table(rows: Sequence[Row]) -> pd.DataFrame:
    def column(field: dataclasses.Field) -> Any:
        values = [getattr(row, field.name) for row in rows]
        if field.type == float | None:
            return np.array(values, float)
        return pd.array(values, "Int64") if field.type == int | None else values

    return pd.DataFrame({field.name: column(field) for field in dataclasses.fields(Row)})
