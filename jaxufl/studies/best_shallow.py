"""The best CIFAR-10 accuracy for the time, with no labels used below a linear classifier."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from jaxufl import data
from jaxufl.engine.candidate import Candidate
from jaxufl.probes.squared_hinge import SquaredHinge
from jaxufl.studies.protocol import Findings, first_rows, run_protocol
from jaxufl.sweeps.candidates import at_each_k
from jaxufl.sweeps.defaults import TWO_LAYERS
from jaxufl.sweeps.methods import METHODS
from jaxufl.sweeps.run import Observer
from jaxufl.sweeps.variants import variants
from jaxufl.tasks.trial import Sizes

# Each recipe's K, and its settings of mirrored `omp` on patches.
RECIPES: dict[str, tuple[int, dict]] = {
    "one_layer": (2048, {"patch": 5, "grid": 3, "whitening_floor": 0.01}),
    "medium": (2048, TWO_LAYERS | {"patch": 4}),
    "large": (3072, TWO_LAYERS | {"patch": 3, "hidden": 384, "upper_inputs": 192}),
}
# Seconds, where the paper gives them, and test accuracy.
PUBLISHED = {
    "Coates and Ng, 1,600 atoms": (None, 0.800),
    "Recht et al., 256,000 atoms": (None, 0.842),
    "Thiry et al., 16,000 atoms, two GPUs": (19 * 3600.0, 0.857),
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
    k, settings = RECIPES[name]
    ((_, method),) = variants({name: METHODS["omp"]}, settings | {"mirror": True}, settings["patch"])
    return at_each_k(name, method, [k], sizes, SquaredHinge("columns"))[0]


def _findings(rows: pd.DataFrame, data_name: str) -> Findings:
    from jaxufl.report import figures  # Matplotlib is slow to import.

    means = rows.groupby(["method", "k", "dimension"], sort=False)
    table = (100 * means[["val_accuracy", "test_accuracy"]].mean()).round(2)
    table = table.join(means[["feature_seconds", "classify_seconds"]].mean().round())
    figure = figures.score_against_time(rows, published=PUBLISHED if data_name == "cifar10" else None)
    return Findings(rows, {"recipes": table}, {"accuracy_against_time": figure})
