"""The autoencoder against PCA on MNIST, after on2way's "Deep learning series (7)"."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from jaxufl import data
from jaxufl.engine.candidate import Candidate
from jaxufl.estimators import Autoencoder
from jaxufl.probes.libsvm import LinearSVC
from jaxufl.studies.protocol import Findings, percentages, run_protocol
from jaxufl.sweeps.candidates import at_each_k
from jaxufl.sweeps.methods import METHODS, Method
from jaxufl.sweeps.run import Observer
from jaxufl.tasks.trial import Sizes

KS = range(10, 151, 10)
_PCA = [
    84.08,
    89.54,
    90.62,
    90.88,
    90.76,
    91.34,
    91.30,
    91.42,
    91.88,
    91.50,
    91.48,
    91.72,
    91.62,
    91.42,
    91.62,
]
PUBLISHED: dict[str, dict[float, float]] = {
    "pca": {k: percent / 100 for k, percent in zip(KS, _PCA, strict=True)},
    "dae": {100: 0.9242},
}

# One epoch of momentum SGD on a sparse denoising autoencoder, as DeepLearnToolbox trains it.
POST_AUTOENCODER = Autoencoder(
    output="sigmoid",
    loss="squared",
    noise="masking",
    noise_level=0.5,
    sparsity=0.05,
    sparsity_target=0.05,
    sparsity_memory=0.99,
    init_gain=4.0,
    random_bias=True,
    center=False,
    optimizer="sgd",
    learning_rate=1.0,
    momentum=0.5,
    schedule="constant",
    epochs=1,
    batch_size=100,
)


def run(
    dataset: data.Dataset,
    *,
    ks: Sequence[int] = KS,
    n_unlabeled: int = 20_000,
    n_labeled: int = 5_000,
    n_test: int = 5_000,
    fair_pca: bool = False,
    repeats: int = 1,
    seed: int = 0,
    out: Path | None = None,
    observer: Observer | None = None,
) -> Findings:
    """The post's protocol, on images.

    Args:
        n_unlabeled: the rows that the autoencoder learns from, the labelled ones among them.
        fair_pca: gives PCA those rows too. The post gave it only the labelled ones.
    """
    if dataset.x.ndim != 4 or not 1 < n_labeled <= n_unlabeled or n_test < 1:
        raise ValueError("This study needs images, test rows, and from 2 to n_unlabeled labelled rows.")

    def split_for(_: int, seed: int) -> data.Split:
        # Drawn at random: the first 5,000 rows of MNIST's files score about 3 points lower.
        generator, is_test = np.random.default_rng(seed), dataset.is_test
        if is_test is None:
            is_test = generator.random(len(dataset.x)) < 0.3
        train, test = (generator.permutation(np.flatnonzero(part & (dataset.y >= 0))) for part in (~is_test, is_test))
        return data.Split(train[:n_unlabeled], train[:n_labeled], test[:n_test], folds=(), held_out=False)

    def design(sizes: Sizes) -> list[Candidate]:
        methods = {"pca": METHODS["pca"], "dae": Method("the post's autoencoder", (POST_AUTOENCODER,))}
        return [
            dataclasses.replace(candidate, learns_from_all=fair_pca or method is methods["dae"])
            for name, method in methods.items()
            for candidate in at_each_k(name, method, ks, sizes, LinearSVC("none", cs=(1.0,)))[0]
        ]

    identity = {"study": "ae_vs_pca", "row counts": [n_unlabeled, n_labeled, n_test]}
    done = run_protocol(
        dataset, split_for, design, identity=identity, repeats=repeats, seed=seed, out=out, observer=observer
    )

    from jaxufl.report import figures  # Matplotlib is slow to import.

    rows, largest = done.state.table, done.plan.candidates[-1]
    published = PUBLISHED if dataset.name == "mnist" else {}
    table = percentages(rows, "k", "method")
    table = table.assign(**{f"{name}, published": 100 * pd.Series(curve) for name, curve in published.items()})
    filters = done.pipeline(largest.label, largest.k).steps[0].components_[:100].reshape(-1, *dataset.x.shape[1:])
    drawn = {
        "accuracy": figures.curves(rows, published=published),
        "filters": figures.image_grid({f"The autoencoder's filters at K = {largest.k}": filters}),
    }
    return Findings(rows, {"accuracy": table}, drawn)
