"""Unsupervised feature learning in JAX: which features, and how many?

Exports are lazy, so importing the package loads neither JAX nor scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxufl.estimators.linear_svm import LinearSVM as LinearSVM
    from jaxufl.estimators.named import ELM as ELM
    from jaxufl.estimators.named import FDA as FDA
    from jaxufl.estimators.named import PCA as PCA
    from jaxufl.estimators.named import RBM as RBM
    from jaxufl.estimators.named import ZCA as ZCA
    from jaxufl.estimators.named import Autoencoder as Autoencoder
    from jaxufl.estimators.named import Dictionary as Dictionary
    from jaxufl.estimators.named import GaussianMixture as GaussianMixture
    from jaxufl.estimators.named import KMeans as KMeans
    from jaxufl.estimators.named import StackedAutoencoder as StackedAutoencoder
    from jaxufl.estimators.patch_features import PatchFeatures as PatchFeatures
    from jaxufl.estimators.storage import load as load
    from jaxufl.estimators.storage import save as save
    from jaxufl.sweeps.api import sweep as sweep

__version__ = "0.2.0"

_EXPORTS = {
    "estimators.linear_svm": ["LinearSVM"],
    "estimators.named": [
        "ELM",
        "FDA",
        "PCA",
        "RBM",
        "ZCA",
        "Autoencoder",
        "Dictionary",
        "GaussianMixture",
        "KMeans",
        "StackedAutoencoder",
    ],
    "estimators.patch_features": ["PatchFeatures"],
    "estimators.storage": ["load", "save"],
    "sweeps.api": ["sweep"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'jaxufl' has no attribute {name!r}")
    return getattr(importlib.import_module(f"jaxufl.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
