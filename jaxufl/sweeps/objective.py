"""With no labels: how badly a learner models the held-out rows, measured alike for all that are compared."""

import numpy as np

from jaxufl.estimators.learner import Learner
from jaxufl.estimators.together import Transformer, transform
from jaxufl.models.base import Model
from jaxufl.sweeps.trial import Trial


def held_out_objective(step: Transformer, trial: Trial) -> tuple[float, str]:
    """The misfit, NaN if the step has none, and its name. Only equal names can be compared.

    Reconstruction errors are taken in the trial's own scaling, whatever scaling the step learned in.
    """
    x = trial.x_objective
    if not isinstance(step, Learner):
        rebuilt = step.inverse_transform(transform(step, x)) if hasattr(step, "inverse_transform") else None
    elif type(step.model_).objective is Model.objective:
        rebuilt = step.reconstruct(x) if step.has_decoder else None
    else:
        scaling = step.model_.scaling
        return step.objective(x), step.model_.objective_name + ("" if scaling == "auto" else f" (scaling={scaling})")
    if rebuilt is None:
        return np.nan, Model.objective_name
    original, copy = (trial.scaling.apply(np.reshape(each, (len(x), -1))) for each in (x, rebuilt))
    return float(np.square(copy - original).mean(dtype=np.float64)), Model.objective_name
