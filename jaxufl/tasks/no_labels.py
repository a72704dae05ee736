"""With no labels: features are as good as their model of the held-out rows."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from jaxufl.compute.blocks import sample_rows
from jaxufl.compute.scaling import Scaling, fit_scaling, scaled, within_reach
from jaxufl.models.base import Model
from jaxufl.probes.base import Probe
from jaxufl.steps import Learn, Step, misfit
from jaxufl.tasks.base import Features, Point, Scored, Task, mean_of
from jaxufl.tasks.trial import Trial

_MEASURED_ROWS = 2048
# The objective falls with K for ever; the choice is the first K to make this share of the fall.
_ELBOW = 0.9


class NoLabels(Task):
    name = "no_labels"
    metric_name = "objective"

    def __init__(self) -> None:
        self._measuring: dict[int, tuple[Scaling, np.ndarray]] = {}  # By repeat. Every candidate shares them.

    @classmethod
    def suits(cls, trial: Trial) -> bool:
        return not len(trial.split.labeled)

    @classmethod
    def create(cls, trial: Trial, metric: Any) -> Self:
        return cls()

    def score(self, features: Features, probe: Probe, trial: Trial) -> Scored:
        """The objective is that of the method's first part, since K is."""
        if trial.repeat not in self._measuring:
            scaling = fit_scaling(trial.x_learn, "auto")
            self._measuring[trial.repeat] = scaling, _measured_rows(trial, scaling)
        scaling, x = self._measuring[trial.repeat]
        objective, name = _objective(features.step.steps[0], x, scaling)
        measured = {"objective": objective, "objective_name": name} if np.isfinite(objective) else {}
        return Scored({"dimension": features.step.transform(x).shape[1], **measured})

    @classmethod
    def best_point(cls, points: Sequence[Point]) -> Point:
        measured = [point for point in points if point[0].objective is not None]
        if not measured:
            return points[-1]
        rivals = [point for point in measured if point[0].objective_name == measured[0][0].objective_name]
        values = [mean_of(point, "objective") for point in rivals]
        enough = min(values) + (1 - _ELBOW) * (max(values) - min(values))
        return min(
            (point for point, value in zip(rivals, values, strict=True) if value <= enough),
            key=lambda point: (point[0].k, mean_of(point, "objective")),
        )


def _measured_rows(trial: Trial, scaling: Scaling) -> np.ndarray:
    """A sample of the test rows. One wild row would outweigh all the others, so those are left out."""
    learn, test = (rows[sample_rows(len(rows), _MEASURED_ROWS)] for rows in (trial.x_learn, trial.x_test))
    is_tame = within_reach(scaling, np.concatenate([learn, test]), np.arange(len(learn)))[len(learn) :]
    return test[is_tame | ~is_tame.any()]


def _objective(step: Step, x: np.ndarray, scaling: Scaling) -> tuple[float, str]:
    """Reconstruction errors are all taken in one `scaling`, whatever scaling the step learned in."""
    learner = step.last_learner
    has_own = isinstance(learner, Learn) and type(learner.model).objective is not Model.objective
    if has_own or not misfit.can_reconstruct(step, x.shape[1:]):
        return float(misfit.objective(step, x).mean(dtype=np.float64)), misfit.objective_name(step)
    errors = scaled(misfit.reconstruct(step, x), scaling)[:] - scaled(x, scaling)[:]
    return float(np.square(errors).mean(dtype=np.float64)), Model.objective_name
