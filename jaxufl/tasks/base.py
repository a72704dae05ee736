"""What every task is."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from jaxufl.compute.groups import grouped
from jaxufl.compute.matrix import Matrix
from jaxufl.models.failures import Diverged
from jaxufl.probes.base import Predictor, Probe
from jaxufl.steps import Chain
from jaxufl.tasks.rows import Row
from jaxufl.tasks.trial import Trial

# The rows of one method and K, one for each repeat.
Point = list[Row]
# From rows of the data set and their features to each one's prediction, confidence and doubt, as (rows, 3).
Judge = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Features(NamedTuple):
    """A candidate's fitted steps and what they give.

    Attributes:
        step: the steps, of which any that read labels have read all the training labels.
        training: the features of every labelled row and then of the unlabelled ones that the probe learns from, under
            each fold's steps and then under `step`. Where no step reads labels the last serves every fold. Empty if
            no row has a label.
        test: the features of the test rows, if any row has a label.
    """

    step: Chain
    training: Sequence[np.ndarray]
    test: np.ndarray | None


class Scored(NamedTuple):
    """A row's columns, and the trained probe with its predictions for the test rows, if the task has one.

    `validated` has a `Judge`'s verdicts on the validation rows, from the folds that held them out.
    """

    columns: dict[str, Any]
    classifier: Predictor | None = None
    predictions: np.ndarray | None = None
    validated: np.ndarray | None = None


class Conclusion(NamedTuple):
    """What a task adds for the winner: the classifier to save, fields and notes for the summary, and a table."""

    classifier: Predictor | None
    summary: Mapping[str, Any] = {}
    notes: Sequence[str] = ()
    test_table: pd.DataFrame | None = None


class Task:
    """What a sweep is for. The class methods need only rows, so that a run's folder can be reported on alone."""

    name: ClassVar[str]
    # The method that results are compared with, if there is one.
    baseline: ClassVar[str | None] = None
    uses_probe: ClassVar[bool] = False

    metric_name: str
    weighs_classes: bool = False
    notes: Sequence[str] = ()

    @classmethod
    def suits(cls, trial: Trial) -> bool:
        raise NotImplementedError

    @classmethod
    def create(cls, trial: Trial, metric: Any) -> Self:
        """The task for this data, under the user's `metric` or, if that is None, its own."""
        raise NotImplementedError

    def describe(self, trial: Trial) -> dict[str, Any]:
        """`baselines` that need no learning, and the `effective_test_rows`."""
        return {"baselines": {"majority": None}, "effective_test_rows": len(trial.split.test)}

    def score(self, features: Features, probe: Probe, trial: Trial) -> Scored:
        raise NotImplementedError

    def score_heat(self, features: Features, probe: Probe, trial: Trial) -> Scored:
        """Validation's columns alone, for a task that `uses_probe`."""
        raise NotImplementedError

    def still_in_race(self, histories: Sequence[Sequence[Sequence[Row]]], every_row: Sequence[Row]) -> list[int]:
        """Which methods go on to a larger K, the most promising first. A history is a method's rows, stage by stage."""
        return list(range(len(histories)))

    def conclude(
        self,
        trial: Trial,
        features_of: Callable[[np.ndarray], np.ndarray],
        classifier: Predictor | None,
        predictions: np.ndarray | None,
    ) -> Conclusion:
        """Finishes the winner, from its classifier and test predictions as they were scored.

        `features_of` takes the numbers of rows of the data set.
        """
        return Conclusion(classifier)

    def judge(
        self,
        trial: Trial,
        features_of: Callable[[np.ndarray], np.ndarray],
        scored: Predictor | None,
        saved: Predictor | None,
        validated: np.ndarray | None,
    ) -> Judge | None:
        """What gives the winner's verdict on any row, from a probe that was not trained on that row's label."""
        return None

    def as_given(self, values: np.ndarray, trial: Trial) -> Any:
        """Codes or numbers, with NaN for none, as the user's own labels."""
        return values

    @classmethod
    def best_point(cls, points: Sequence[Point]) -> Point:
        """The winner among points that ran in the same repeats. It must not look at test scores."""
        raise NotImplementedError

    @classmethod
    def best_scores(cls, rows: Sequence[Row], context: Mapping[str, Any]) -> dict[str, Any]:
        """What the summary says of the winner among `rows`, beyond its name and K."""
        return {}

    @classmethod
    def choose(cls, rows: Sequence[Row]) -> Point:
        """The rows of the best method and K; none if every row failed."""
        points = comparable_points(rows)
        return cls.best_point(points) if points else []

    @classmethod
    def choose_for_each_method(cls, rows: Sequence[Row]) -> list[Point]:
        return list(map(cls.best_point, grouped(comparable_points(rows), lambda point: point[0].method)))


def comparable_points(rows: Sequence[Row]) -> list[Point]:
    """Rows by method and K, keeping the points that never failed and were run in the most repeats."""
    points = grouped(sorted(rows, key=lambda row: row.repeat), lambda row: (row.method, row.k))
    first_repeat = min((row.repeat for row in rows), default=0)
    whole = [each for each in points if each[0].repeat == first_repeat and all(row.status != "failed" for row in each)]
    most = max(map(len, whole), default=0)
    return [point for point in whole if len(point) == most]


def mean_of(rows: Sequence[Row], column: str) -> Any:
    """None if any row lacks a value."""
    values = [getattr(row, column) for row in rows]
    return None if None in values else fmean(values)


def finite_vectors(features: Any) -> Any:
    """Each row's features as a vector. Raises `Diverged` if any is not finite."""
    is_matrix = isinstance(features, Matrix)
    if not np.isfinite(features.column_moments if is_matrix else [features.min(), features.max()]).all():
        raise Diverged("The features are not finite.")
    return features if is_matrix else features.reshape(len(features), -1)
