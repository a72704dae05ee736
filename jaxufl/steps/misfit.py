"""Asking a fitted step how well it models its input."""

import jax
import numpy as np

from jaxufl.compute.blocks import flat
from jaxufl.models.base import Model
from jaxufl.steps.base import Step
from jaxufl.steps.combine import Chain, Mirror, links
from jaxufl.steps.foreign import Foreign
from jaxufl.steps.learn import Learn
from jaxufl.steps.on_windows import OnWindows
from jaxufl.steps.pooling import Pool
from jaxufl.steps.scale import Scale


def can_reconstruct(step: Step, row_shape: tuple[int, ...]) -> bool:
    """Whether the step is a learner with a decoder, after nothing but scaling."""
    *scales, last = links(step)[0]
    if not all(isinstance(each, Scale) for each in scales):
        return False
    if isinstance(last, Foreign):
        return hasattr(last.transformer, "inverse_transform")
    row = jax.ShapeDtypeStruct((1, int(np.prod(row_shape))), np.float32)
    return isinstance(last, Learn) and jax.eval_shape(last.model.reconstruct, last.params, row, last.mask) is not None


def reconstruct(step: Step, x: np.ndarray) -> np.ndarray:
    """Each row as a step that `can_reconstruct` reproduces it, in the input's units and shape."""
    *scales, last = links(step)[0]
    scaled = Chain(*scales).transform(x)
    if isinstance(last, Foreign):
        rebuilt = flat(np.asarray(last.transformer.inverse_transform(last.transform(scaled))))[:]
    else:
        rebuilt = last.replace(verb="reconstruct").transform(scaled)[:]
    for scale in reversed(scales):
        assert isinstance(scale, Scale) and scale.scaling is not None
        rebuilt = scale.scaling.invert(rebuilt)
    return rebuilt.reshape(x.shape)


def objective(step: Step, x: np.ndarray) -> np.ndarray:
    """The last learner's own measure of misfit for each row, averaged over its windows; NaN if it has none."""
    measuring = _measuring(step)
    return np.full(len(x), np.nan) if measuring is None else measuring.transform(x)[:][:, 0]


def objective_name(step: Step) -> str:
    """Objectives can be compared only if their names are equal."""
    learner, parts = step.last_learner, links(step)[0]
    name = learner.model.objective_name if isinstance(learner, Learn) else Model.objective_name
    scalings = "".join(f" (scaling={each.kind})" for each in parts if isinstance(each, Scale) and each.kind != "auto")
    return name + ("" if parts[-1] is learner else " of patches") + scalings


def _measuring(step: Step) -> Step | None:
    match step:
        case Learn():
            return step.replace(verb="objective")
        case Mirror():
            return _measuring(step.inner)
        case Chain() if last := _measuring(step.steps[-1]):
            return Chain(*step.steps[:-1], last)
        case OnWindows() if inner := _measuring(step.inner):
            return step.replace(inner=inner, pool=Pool(1, "mean"))
    return None
