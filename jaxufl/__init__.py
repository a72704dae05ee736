"""Unsupervised feature learning in JAX: which features, and how many?

Exports are lazy, so importing the package loads neither JAX nor scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxufl.compute.precision import using_precision as using_precision
    from jaxufl.estimators import ELM as ELM
    from jaxufl.estimators import FDA as FDA
    from jaxufl.estimators import PCA as PCA
    from jaxufl.estimators import PLS as PLS
    from jaxufl.estimators import RBM as RBM
    from jaxufl.estimators import ZCA as ZCA
    from jaxufl.estimators import Autoencoder as Autoencoder
    from jaxufl.estimators import Dictionary as Dictionary
    from jaxufl.estimators import DINOv2 as DINOv2
    from jaxufl.estimators import Features as Features
    from jaxufl.estimators import GaussianMixture as GaussianMixture
    from jaxufl.estimators import KMeans as KMeans
    from jaxufl.estimators import LinearSVM as LinearSVM
    from jaxufl.estimators import PatchFeatures as PatchFeatures
    from jaxufl.estimators import SignalFeatures as SignalFeatures
    from jaxufl.estimators import Spectra as Spectra
    from jaxufl.estimators import StackedAutoencoder as StackedAutoencoder
    from jaxufl.estimators import Textures as Textures
    from jaxufl.estimators.learner import estimator_for as estimator_for
    from jaxufl.estimators.pipeline import Pipeline as Pipeline
    from jaxufl.models.base import Fit as Fit
    from jaxufl.models.base import Model as Model
    from jaxufl.steps import Chain as Chain
    from jaxufl.steps import Concat as Concat
    from jaxufl.steps import OnWindows as OnWindows
    from jaxufl.storage.models import load as load
    from jaxufl.storage.models import save as save
    from jaxufl.sweeps.api import sweep as sweep
    from jaxufl.sweeps.methods import Method as Method
    from jaxufl.sweeps.result import SweepResult as SweepResult
    from jaxufl.sweeps.result import load_result as load_result

__version__ = "0.2.0"

_EXPORTS = {
    "compute.precision": ["using_precision"],
    "estimators": [
        "ELM",
        "FDA",
        "PCA",
        "PLS",
        "RBM",
        "ZCA",
        "Autoencoder",
        "DINOv2",
        "Dictionary",
        "Features",
        "GaussianMixture",
        "KMeans",
        "LinearSVM",
        "PatchFeatures",
        "SignalFeatures",
        "Spectra",
        "StackedAutoencoder",
        "Textures",
    ],
    "estimators.learner": ["estimator_for"],
    "estimators.pipeline": ["Pipeline"],
    "models.base": ["Fit", "Model"],
    "steps": ["Chain", "Concat", "OnWindows"],
    "storage.models": ["load", "save"],
    "sweeps.api": ["sweep"],
    "sweeps.methods": ["Method"],
    "sweeps.result": ["SweepResult", "load_result"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULE_OF)


if not TYPE_CHECKING:  # A type checker would take any name as exported.

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'jaxufl' has no attribute {name!r}")
        return getattr(importlib.import_module(f"jaxufl.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
