"""scikit-learn estimators: a facade over steps and probes."""

# Importing an estimator registers it as its model's.
from jaxufl.estimators.clusters import Dictionary, GaussianMixture, KMeans
from jaxufl.estimators.features import Features
from jaxufl.estimators.linear import FDA, PCA, PLS, ZCA, Raw
from jaxufl.estimators.linear_svm import LinearSVM
from jaxufl.estimators.networks import ELM, RBM, Autoencoder, StackedAutoencoder
from jaxufl.estimators.patch_features import PatchFeatures
from jaxufl.estimators.photographs import DINOv2, Textures
from jaxufl.estimators.signals import SignalFeatures, Spectra

__all__ = [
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
    "Raw",
    "SignalFeatures",
    "Spectra",
    "StackedAutoencoder",
    "Textures",
]
