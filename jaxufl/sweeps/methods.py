"""The table of methods. A new model joins sweeps, patches and the command line by a row here."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from jaxufl.estimators import (
    ELM,
    FDA,
    PCA,
    PLS,
    RBM,
    Autoencoder,
    Dictionary,
    DINOv2,
    GaussianMixture,
    KMeans,
    Raw,
    Spectra,
    StackedAutoencoder,
    Textures,
)
from jaxufl.estimators.features import as_transformer


@dataclasses.dataclass(frozen=True)
class Method:
    """Transformers in order. The first takes K; each later one is fitted on the features of those before it.

    Attributes:
        description: a few words for `jaxufl methods`.
        steps: jaxufl's estimators, models or steps, or scikit-learn transformers.
        on_patches: the settings, of the first step or of `PatchFeatures`, that change with `--patch`.
        has_k: False for a method that has one size and no convolutional form.

    Example:
        >>> clusters_of_components = Method("PCA, then k-means", (PCA(), KMeans(20)))
    """

    description: str
    steps: tuple[Any, ...]
    on_patches: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    has_k: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", tuple(map(as_transformer, self.steps)))


_CLUSTERS = {"init": "gaussian"}
# With less decay the filters stay noisy, and with more, many units of a large layer fall silent.
_SPARSE = {"sparsity": 3.0, "sparsity_target": 0.03, "weight_decay": 0.004, "learning_rate": 0.03, "batch_size": 256}
_SPARSE_RBM = {
    "sparsity": 0.5,
    "sparsity_target": 0.01,
    "weight_decay": 0.0,  # Decay silences most units of a large RBM.
    "sigma": 0.5,
    "learning_rate": 0.04,
    "batch_size": 256,
}
# Atoms that have converged rebuild patches better, but classify images up to a point worse.
_ATOMS = {"max_passes": 1, "threshold": 0.5, "pooling": "triangular", "grid": 4, "root": True}

METHODS = {
    "raw": Method("the scaled input itself, with nothing learned", (Raw(),), has_k=False),
    "pca": Method("principal components: the directions in which the rows vary most", (PCA(scaling="auto"),)),
    "pls": Method("partial least squares: the directions that vary most with the target", (PLS(),)),
    "spectra": Method("each row standardised, and its smoothed derivative", (Spectra(),), has_k=False),
    "ae": Method("autoencoder", (Autoencoder(),)),
    "dae": Method(
        "denoising autoencoder: a network that learns to restore damaged rows", (Autoencoder(noise="masking"),)
    ),
    "sparse_ae": Method("sparse autoencoder", (Autoencoder(sparsity=0.3, weight_decay=1e-4),), _SPARSE),
    "topk_ae": Method(
        "k-sparse autoencoder: only the strongest few units are on in a row",
        (Autoencoder(activation="linear", top_k=8),),
    ),
    "contractive_ae": Method("contractive autoencoder", (Autoencoder(contraction=0.1),)),
    "sae": Method("stacked autoencoder", (StackedAutoencoder(),)),
    "sae_nn": Method("stacked autoencoder, fine-tuned", (StackedAutoencoder(fine_tune="softmax"),)),
    "rbm": Method("restricted Boltzmann machine", (RBM(),), _SPARSE_RBM),
    "kmeans": Method("k-means: how near a row is to each of K typical ones", (KMeans(),), _CLUSTERS),
    "kmeans_hard": Method("k-means, one-hot code", (KMeans(code="hard"),), _CLUSTERS),
    "gmm": Method("diagonal Gaussian mixture", (GaussianMixture(),), _CLUSTERS | {"whitening": "zca"}),
    "omp": Method("OMP-1: how strongly each of K learned patterns is present", (Dictionary(),), _ATOMS),
    "random_patches": Method("random rows or patches as atoms", (Dictionary(atoms="random"),), _ATOMS),
    "textures": Method("colours, textons and edges of a whole photograph", (Textures(),)),
    "dinov2": Method("principal components of a pretrained network's features", (DINOv2(),)),
    "elm": Method("extreme learning machine", (ELM(),)),
    "fda": Method("Fisher discriminant analysis: the directions that part the classes", (FDA(),)),
    "fda_elm": Method("elm, then FDA", (ELM(), FDA())),
    "fda_sae": Method("sae, then FDA", (StackedAutoencoder(), FDA())),
    "fda_sae_nn": Method("sae_nn, then FDA", (StackedAutoencoder(fine_tune="softmax"), FDA())),
    "fisher_sae": Method(
        "sae fine-tuned on the Fisher criterion, then FDA", (StackedAutoencoder(fine_tune="fisher"), FDA())
    ),
}


def describe_methods(labels: Iterable[str]) -> dict[str, str]:
    """A line on each method of the table that these labels name."""
    names = dict.fromkeys(label.partition("[")[0] for label in labels)
    return {name: METHODS[name].description for name in names if name in METHODS}


def settings_of(transformer: Any) -> dict[str, Any]:
    """The settings that a user may change; the sweep itself sets the others."""
    own = ("n_components", "random_state", "learner", "image_shape")
    return {name: value for name, value in transformer.get_params(deep=False).items() if name not in own}
