"""The best CIFAR-10 accuracy for the time, with no labels used below a linear classifier."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from jaxufl import data
from jaxufl.engine.candidate import Candidate
from jaxufl.models.dictionary import Dictionary
from jaxufl.probes.squared_hinge import SquaredHinge
from jaxufl.steps import Chain, Concat, Contrast, Downsample, Learn, Mirror, OnWindows, Pool, Scale, Whiten
from jaxufl.steps.layers import code_layer, pixel_layer
from jaxufl.studies.protocol import Findings, first_rows, run_protocol
from jaxufl.sweeps.candidates import at_each_k
from jaxufl.sweeps.defaults import TWO_LAYERS
from jaxufl.sweeps.methods import METHODS, Method
from jaxufl.sweeps.run import Observer
from jaxufl.sweeps.variants import variants
from jaxufl.tasks.trial import Sizes

_N_PATCHES = 128_000


class Recipe(NamedTuple):
    """A method at one K, and the values of the SVM's C to validate; by default as many of its own as help."""

    method: Method
    k: int
    cs: tuple[float, ...] | None = None


def mirrored_omp(**settings: Any) -> Method:
    """`omp` on patches, with these settings of `PatchFeatures` or the dictionary."""
    ((_, method),) = variants({"omp": METHODS["omp"]}, settings | {"mirror": True}, settings["patch"])
    return method


def four_networks() -> Method:
    """Networks that differ in patch size and depth make different mistakes, so they gain most from each other.

    K is that of the two networks of two layers.
    """
    omp = Dictionary(max_passes=1)

    def on_pixels(side: int, k: int, pool: Pool | Downsample) -> OnWindows:
        return pixel_layer(side, Contrast(), Whiten(floor=0.01), Learn(omp, k=k), pool, _N_PATCHES)

    def on_codes(side: int, n_inputs: int, k: int | None, pool: Pool | Downsample) -> OnWindows:
        return code_layer(side, n_inputs, Learn(omp, k=k), pool, _N_PATCHES)

    quadrants, ninths = (Pool(grid, "triangular", root=True) for grid in (2, 3))
    networks = Concat(
        on_pixels(6, 768, ninths),
        Chain(on_pixels(3, 192, Downsample(2)), on_codes(2, 128, None, ninths)),
        Chain(on_pixels(5, 256, Downsample(3)), on_codes(2, 192, None, ninths)),
        Chain(
            on_pixels(4, 128, Downsample(2)), on_codes(2, 128, 512, Downsample(2)), on_codes(1, 256, 3584, quadrants)
        ),
    )
    return Method("four convolutional networks side by side", (Chain(Scale(), Mirror(networks)),))


RECIPES = {
    "one_layer": Recipe(mirrored_omp(patch=5, grid=3, whitening_floor=0.01), 2048),
    "medium": Recipe(mirrored_omp(**TWO_LAYERS, patch=4), 2048),
    "large": Recipe(mirrored_omp(**TWO_LAYERS | {"patch": 3, "hidden": 384, "upper_inputs": 192}), 3072),
    "four_networks": Recipe(four_networks(), 1664, cs=(1.5, 5.0)),
}
# Seconds, where the paper gives them, and test accuracy.
PUBLISHED = {
    "Coates and Ng, 1,600 atoms": (None, 0.800),
    "Recht et al., 256,000 atoms": (None, 0.842),
    "Thiry et al., 16,000 atoms, two GPUs": (19 * 3600.0, 0.857),
    "Thiry et al., 65,000 atoms, four GPUs": (79 * 3600.0, 0.866),
}


def run(
    dataset: data.Dataset,
    recipes: Sequence[str] = ("medium",),
    *,
    n_train: int | None = None,
    repeats: int = 1,
    seed: int = 0,
    out: Path | None = None,
    observer: Observer | None = None,
) -> Findings:
    """Runs the recipes one at a time, each with its C chosen on validation rows, and draws all that `out` holds.

    Args:
        n_train: shrinks the run to the first n training rows and the first n/5 test rows.
    """
    if unknown := set(recipes) - set(RECIPES):
        raise ValueError(f"There is no recipe {unknown.pop()!r}. Choose from {', '.join(RECIPES)}.")
    done = run_protocol(
        dataset,
        lambda repeat, seed: first_rows(dataset, n_train, True, repeat, seed),
        lambda sizes: [each for name in recipes for each in _candidates(name, sizes)],
        identity={"study": "best_shallow", "n_train": n_train},
        repeats=repeats,
        seed=seed,
        out=out,
        observer=observer,
        overlap=False,
    )
    return _findings(done.state.table, dataset.name)


def _candidates(name: str, sizes: Sizes) -> list[Candidate]:
    method, k, cs = RECIPES[name]
    return at_each_k(name, method, [k], sizes, SquaredHinge("columns", cs=cs))[0]


def _findings(rows: pd.DataFrame, data_name: str) -> Findings:
    from jaxufl.report import figures  # Matplotlib is slow to import.

    means = rows.groupby(["method", "k", "dimension"], sort=False)
    table = (100 * means[["val_accuracy", "test_accuracy"]].mean()).round(2)
    table = table.join(means[["feature_seconds", "classify_seconds"]].mean().round())
    figure = figures.score_against_time(rows, published=PUBLISHED if data_name == "cifar10" else None)
    return Findings(rows, {"recipes": table}, {"accuracy_against_time": figure})
