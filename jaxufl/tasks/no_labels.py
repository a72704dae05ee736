"""With no labels: features are as good as the neighbours that they find for the held-out rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from jaxufl.compute.blocks import sample_rows
from jaxufl.compute.scaling import Scaling, fit_scaling, scaled, within_reach
from jaxufl.models.base import Model
from jaxufl.probes.base import Probe
from jaxufl.steps import Learn, Step, misfit
from jaxufl.steps.frozen import first_network
from jaxufl.tasks import choice
from jaxufl.tasks.base import Features, Point, Scored, Task, finite_vectors, mean_of
from jaxufl.tasks.neighborhoods import hidden_cells, stable_neighbors
from jaxufl.tasks.rows import Row
from jaxufl.tasks.trial import Trial

_MEASURED_ROWS = 2048
_KNOWN_ROWS, _QUERIED_ROWS = 1500, 600
_HIDDEN_CELLS, _STABLE_NEIGHBORS = "hidden_cells", "stable_neighbors"


class NoLabels(Task):
    name = "no_labels"

    def __init__(self, metric_name: str) -> None:
        self.metric_name = metric_name
        self._measuring: dict[tuple, tuple[Scaling, np.ndarray]] = {}  # By trial. Every candidate shares them.

    @classmethod
    def suits(cls, trial: Trial) -> bool:
        return not len(trial.split.labeled)

    @classmethod
    def create(cls, trial: Trial, metric: Any) -> Self:
        return cls(_HIDDEN_CELLS if trial.sizes.is_table else _STABLE_NEIGHBORS)

    def score(self, features: Features, probe: Probe, trial: Trial) -> Scored:
        """The held-out rows validate. The objective is that of the method's first part, since K is."""
        if (key := (trial.repeat, trial.image_size)) not in self._measuring:
            scaling = fit_scaling(trial.x_learn, "auto")
            self._measuring[key] = scaling, _measured_rows(trial, scaling)
        (scaling, x), step = self._measuring[key], features.step
        objective, name = _objective(step.steps[0], x, scaling)
        columns: dict[str, Any] = {"objective": objective, "objective_name": name} if np.isfinite(objective) else {}

        def features_of(rows: np.ndarray) -> np.ndarray:
            return finite_vectors(step.transform(rows)[:])

        known = trial.x_learn[sample_rows(len(trial.x_learn), _KNOWN_ROWS)]
        if self.metric_name == _HIDDEN_CELLS:
            scores = hidden_cells(features_of, probe.scaling, known, x[sample_rows(len(x), _QUERIED_ROWS)], scaling)
        else:
            scores = stable_neighbors(features_of, probe.scaling, known, x[sample_rows(len(x), _QUERIED_ROWS // 2)])
        columns |= {"val_score": float(scores.mean()), "val_stderr": float(scores.std() / np.sqrt(len(scores)))}
        return Scored(columns | {"dimension": math.prod(step.transform(x[:1]).shape[1:])})

    def still_in_race(self, histories: Sequence[Sequence[Sequence[Row]]], every_row: Sequence[Row]) -> list[int]:
        return choice.still_in_race(histories, every_row)

    @classmethod
    def best_point(cls, points: Sequence[Point]) -> Point:
        """The best method, at its smallest K that is level with its best."""
        best = choice.best_point(points)
        if (score := mean_of(best, "val_score")) is None:
            return best
        enough = score - mean_of(best, "val_stderr")
        level = (each for each in points if each[0].method == best[0].method and mean_of(each, "val_score") >= enough)
        return min(level, key=lambda point: point[0].k)

    @classmethod
    def best_scores(cls, rows: Sequence[Row], context: Mapping[str, Any]) -> dict[str, Any]:
        return {"val_score": mean_of(cls.choose(rows), "val_score")}


def _measured_rows(trial: Trial, scaling: Scaling) -> np.ndarray:
    """A sample of the test rows. One wild row would outweigh all the others, so those are left out."""
    learn, test = (rows[sample_rows(len(rows), _MEASURED_ROWS)] for rows in (trial.x_learn, trial.x_test))
    is_tame = within_reach(scaling, np.concatenate([learn, test]), np.arange(len(learn)))[len(learn) :]
    return test[is_tame | ~is_tame.any()]


def _objective(step: Step, x: np.ndarray, scaling: Scaling) -> tuple[float, str]:
    """Reconstruction errors are all taken in one `scaling`, whatever scaling the step learned in."""
    learner = step.last_learner
    if first_network(step) is not None:
        return np.nan, ""
    has_own = isinstance(learner, Learn) and type(learner.model).objective is not Model.objective
    if has_own or not misfit.can_reconstruct(step, x.shape[1:]):
        return float(misfit.objective(step, x).mean(dtype=np.float64)), misfit.objective_name(step)
    errors = scaled(misfit.reconstruct(step, x), scaling)[:] - scaled(x, scaling)[:]
    return float(np.square(errors).mean(dtype=np.float64)), Model.objective_name
