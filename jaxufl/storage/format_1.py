"""Reading what release 0.1.0 wrote. Its estimators held a model and its parameters, where today's hold a step."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from jaxufl.compute.widths import padded_width
from jaxufl.estimators import PatchFeatures
from jaxufl.estimators.learner import Learner, estimator_for
from jaxufl.estimators.patch_features import PARAMETER_NAMES
from jaxufl.estimators.pipeline import Pipeline
from jaxufl.models.base import Fit, Model
from jaxufl.probes.classifier import Classifier, Linear, Rule
from jaxufl.probes.duels import Duels
from jaxufl.probes.libsvm import RBFSVC, LinearSVC
from jaxufl.probes.squared_hinge import SquaredHinge
from jaxufl.report.sentences import is_raw
from jaxufl.steps import Chain, Learn, Scale, Step, Whiten, WhitenCodes

Unpack = Callable[[Any], Any]


def model(packed: Mapping[str, Any], unpack: Unpack) -> Any:
    """Today's form of a model file's description. `unpack` reads the parts whose format has not changed."""
    if "estimator" in packed:
        return _estimator(packed, unpack)
    _, fields = packed["record"]
    steps = tuple(_estimator(step, unpack) for step in fields["steps"]["tuple"])
    classifier = fields["classifier"] and _classifier(_unpacked(fields["classifier"]["record"][1], unpack))
    return Pipeline(unpack(fields["recipe"]), steps, classifier, unpack(fields["classes_"]))


def summary(fields: dict[str, Any]) -> dict[str, Any]:
    """summary.json, or the part of it that run.json holds, with the fields that came later."""
    if "task" in fields or "data" not in fields:
        return fields
    best = fields.get("best") or {}
    held = "rows" if is_raw(best.get("method", "")) else "features"
    return fields | {
        "task": "classification" if fields["data"]["n_labeled"] else "no_labels",
        "data": fields["data"] | {"description": []},
        "model_holds": held if best.get("classifier") == RBFSVC.name else None,
    }


def _estimator(packed: Mapping[str, Any], unpack: Unpack) -> Any:
    name, settings, fitted = packed["estimator"]
    if name == "LinearSVM":
        return unpack(packed)
    settings, fitted = _unpacked(settings, unpack), dict(fitted)
    saved_model = fitted.pop("model_")
    fitted = _unpacked(fitted, unpack)
    fit, scaling = Fit(fitted["params_"], fitted["losses_"]), fitted["scaling_"]
    estimator: Learner
    if name == "Convolutional":
        estimator, learner = PatchFeatures(**settings), unpack(saved_model["model"][1]["learner"])
        step = _patch_step(settings, learner, fitted["n_components_"], fit, scaling)
    else:
        learner = unpack(saved_model)
        estimator = estimator_for(type(learner))(**settings)
        step = Chain(Scale(learner.scaling, scaling), Learn.fitted(learner, fitted["n_components_"], fit))
    estimator = estimator.fitted_as(step, fitted["input_shape_"])
    if "feature_names_in_" in fitted:
        estimator.feature_names_in_ = fitted["feature_names_in_"]
    return estimator


def _patch_step(settings: Mapping[str, Any], learner: Model, k: int, fit: Fit, scaling: Any) -> Step:
    params, hidden = dict(fit.params), settings.get("hidden")
    if hidden:  # The second layer saw the first one's padded units too, which were always zero.
        upper = params["upper_whitener"]
        is_real = np.arange(len(upper["mean"])) % padded_width(hidden) < hidden
        params["upper_whitener"] = {name: values[is_real] for name, values in upper.items()}
    names = iter(PARAMETER_NAMES[4 if hidden else 2])

    def filled(step: Any) -> Step:
        if isinstance(step, Scale):
            return step.replace(scaling=scaling)
        if isinstance(step, Learn):
            return Learn.fitted(learner, step.k or k, Fit(params[next(names)], None if step.k else fit.losses))
        return step.replace(params=params[next(names)])

    outline = PatchFeatures(**settings).set_params(learner=None).to_step()
    return jax.tree.map(filled, outline, is_leaf=lambda step: isinstance(step, Scale | Whiten | WhitenCodes | Learn))


def _classifier(fields: Mapping[str, Any]) -> Classifier:
    """The file does not say which C was chosen, so a new fit takes the second of the probe's own."""
    weights, intercepts, converged = fields["weights"], fields["intercepts"], fields["converged"]
    rule: Rule = Linear(weights, intercepts, converged=converged)
    probe = SquaredHinge() if not fields["pairwise"] else LinearSVC() if fields["support"] is None else RBFSVC()
    if fields["pairwise"]:
        rule = Duels(weights, intercepts, fields["support"], fields["gamma"], converged=converged)
    setting = {**probe.grid()[0][1], **({"gamma": fields["gamma"]} if fields["gamma"] else {})}
    return Classifier(
        fields["scaling"], rule, fields["codes"], fields["n_classes"], probe, setting, fields["sharpness"]
    )


def _unpacked(fields: Mapping[str, Any], unpack: Unpack) -> dict[str, Any]:
    return {name: unpack(value) for name, value in fields.items()}
