"""python -m experiments.benchmarks.rival [--datasets=iris,orl] [--splits=10]

The default sweep beside the best of five scikit-learn classifiers. Both sides get the same training rows,
validation folds and test rows, and choose on the folds alone."""

import dataclasses
import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from absl import flags
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from jaxufl import data
from jaxufl.cli import script
from jaxufl.sweeps.job import Sweep
from jaxufl.sweeps.options import SweepOptions
from jaxufl.sweeps.run import Observer
from jaxufl.tasks.trial import Trial

# Without a split of its own, a set gets a new one each time. MNIST keeps its test rows, and draws its labels.
DATASETS: dict[str, Callable[[], data.Dataset]] = {
    "iris": lambda: data.from_arrays(*datasets.load_iris(return_X_y=True)),
    "wine": lambda: data.from_arrays(*datasets.load_wine(return_X_y=True)),
    "breast_cancer": lambda: data.from_arrays(*datasets.load_breast_cancer(return_X_y=True)),
    "digits": lambda: data.load("digits"),
    "pendigits": lambda: dataclasses.replace(data.load("pendigits"), is_test=None),
    "orl": lambda: data.load("orl"),
    "mnist": lambda: data.load("mnist"),
}
_LABELS = {"mnist": 5000}

FLAGS = flags.FlagValues()
flags.DEFINE_list("datasets", list(DATASETS), "Any of these, other named sets, or files.", FLAGS)
flags.DEFINE_integer("splits", 10, "How many splits to draw.", 1, flag_values=FLAGS)
flags.DEFINE_bool("boosting", True, "Whether the rival tries boosting, which is very slow on wide rows.", FLAGS)


def rival(trial: Trial) -> tuple[float, str]:
    """The test accuracy and the name of scikit-learn's choice. It scales tables by column, and images as a whole."""
    x, test = (rows.reshape(len(rows), -1).astype(np.float64) for rows in (trial.x_labeled, trial.x_test))
    if trial.x_labeled.ndim > 2:
        x, test = x / x.std(), test / x.std()
    scaler = StandardScaler(with_std=trial.x_labeled.ndim == 2)
    cs, wide = [1, 10, 100], x.shape[1] > len(x)
    grids = {
        "linear SVM": {"classifier": [SVC(kernel="linear")], "classifier__C": [0.001, 0.01, 0.1, 1]},
        "RBF SVM": {"classifier": [SVC()], "classifier__C": cs},
        "PCA, RBF SVM": {"reducer": [PCA(0.8), PCA(0.95)], "classifier": [SVC()], "classifier__C": cs},
        # Wide rows span few directions, and a columns-by-columns covariance would take minutes.
        "shrinkage LDA": {
            "reducer": [PCA() if wide else None],
            "classifier": [LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")],
        },
    }
    if FLAGS.boosting:
        grids["boosting"] = {"classifier": [HistGradientBoostingClassifier(random_state=0)]}
    steps = Pipeline([("scaler", scaler), ("reducer", None), ("classifier", SVC())])
    searches = {
        name: GridSearchCV(steps, grid, cv=list(trial.split.folds), n_jobs=-1, refit=False).fit(x, trial.y_labeled)
        for name, grid in grids.items()
    }
    name = max(searches, key=lambda name: searches[name].best_score_)
    return steps.set_params(**searches[name].best_params_).fit(x, trial.y_labeled).score(test, trial.y_test), name


def compare(dataset: data.Dataset, n_labeled: int | None, seed: int) -> dict:
    began = time.perf_counter()
    sweep = Sweep(dataset, SweepOptions(seed=seed, repeats=1, n_labeled=n_labeled), None)
    best = sweep.execute(Observer()).summary["best"]
    between = time.perf_counter()
    theirs, choice = rival(sweep.first)
    return {
        "jaxufl": 100 * best["test_accuracy"],
        "rival": 100 * theirs,
        "jaxufl's seconds": between - began,
        "rival's seconds": time.perf_counter() - between,
        "jaxufl's choice": best["method"],
        "rival's choice": choice,
    }


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    for name in FLAGS.datasets:
        dataset = DATASETS[name]() if name in DATASETS else data.load(name)
        splits = pd.DataFrame([compare(dataset, _LABELS.get(name), seed) for seed in range(FLAGS.splits)])
        means, difference = splits.mean(numeric_only=True), splits["jaxufl"] - splits["rival"]
        paired = pd.Series({"difference": difference.mean(), "standard error": difference.sem()})
        print(name, splits.round(2), pd.concat([means, paired]).round(2).to_string(), "", sep="\n", flush=True)


if __name__ == "__main__":
    pd.set_option("display.width", 200, "display.max_columns", None)
    script.run(main, FLAGS, __doc__, sys.argv[1:])
