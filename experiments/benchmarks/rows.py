"""python -m experiments.benchmarks.rows [--jobs=doubt,clusters,outliers,label_next] [--trashnet=FOLDER]

Measures the columns of rows.csv under the default sweep, beside cleanlab, k-means, IsolationForest and random labels.
FOLDER holds TrashNet's train.zip and test.zip; without it, TrashNet is left out."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from absl import flags
from scipy.optimize import linear_sum_assignment
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

import jaxufl
from jaxufl import data
from jaxufl.cli import script
from jaxufl.steps.frozen import caching_features

FLAGS = flags.FlagValues()
flags.DEFINE_list("jobs", "doubt,clusters,outliers,label_next", "Any of these four.", FLAGS)
flags.DEFINE_string("trashnet", None, "The folder of train.zip and test.zip.", FLAGS)
flags.DEFINE_integer("draws", 5, "How many seeds to run, where a job takes several.", 1, flag_values=FLAGS)

Results = Iterator[dict[str, Any]]


def mnist() -> tuple[np.ndarray, np.ndarray]:
    dataset = data.load("mnist")
    return dataset.x[:10_000], dataset.y[:10_000]


def trashnet() -> dict[str, data.Dataset]:
    if FLAGS.trashnet is None:
        return {}
    options = data.ReadOptions(image_size=224)
    return {"TrashNet": data.load(f"{FLAGS.trashnet}/train.zip", f"{FLAGS.trashnet}/test.zip", options=options)}


def rows_of(x: np.ndarray, y: Any = None, **options: Any) -> Any:
    return jaxufl.sweep(x, y, repeats=1, **options).rows


def doubt() -> Results:
    """The share of changed labels among that many of the most doubted. cleanlab gets the pixels."""
    from cleanlab.rank import get_label_quality_scores

    photographs = [(name, each.x, each.y, seed) for name, each in trashnet().items() for seed in range(FLAGS.draws)]
    for name, x, y, seed in [("MNIST", *mnist(), 0), *photographs]:
        generator, given = np.random.default_rng(seed), y.copy()
        changed = generator.choice(len(y), round(0.03 * len(y)), replace=False)
        given[changed] = (y[changed] + generator.integers(1, y.max() + 1, len(changed))) % (y.max() + 1)
        step = max(1, x.shape[1] // 28)
        pixels = x[:, ::step, ::step].reshape(len(x), -1) / 255
        beliefs = cross_val_predict(LogisticRegression(C=0.1, max_iter=1000), pixels, given, method="predict_proba")
        doubts = {"jaxufl": rows_of(x, given, seed=seed)["doubt"], "peer": -get_label_quality_scores(given, beliefs)}
        tops = {side: np.argsort(-np.asarray(each))[: len(changed)] for side, each in doubts.items()}
        yield {"case": name} | {side: np.isin(top, changed).mean() for side, top in tops.items()}


def clusters() -> Results:
    """The share of rows whose cluster is their digit's, under the best matching. k-means gets the pixels."""
    x, y = mnist()
    for seed in range(FLAGS.draws):
        found = {"jaxufl": rows_of(x, n_clusters=10, seed=seed)["cluster"].to_numpy(int)}
        found["peer"] = KMeans(10, random_state=seed).fit_predict(x.reshape(len(x), -1) / 255)
        counts = {side: confusion_matrix(y, each) for side, each in found.items()}
        yield {"case": "MNIST"} | {
            side: each[linear_sum_assignment(-each)].sum() / len(y) for side, each in counts.items()
        }


def planted() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Usual rows and odd ones: photographs among digits; and in tables, shuffled, uniform and one-cell outliers."""
    yield "MNIST with photographs", mnist()[0], data.load("cifar10").x[:100, 2:30, 2:30, 1:2]
    tables = {"Pendigits": data.load("pendigits").x[:3000], "cancer": datasets.load_breast_cancer().data}
    for name, x in (tables | {"wine": datasets.load_wine().data}).items():
        generator, x, count = np.random.default_rng(0), scale(x.astype(float)), max(8, len(x) // 50)
        yield f"{name}, shuffled", x, generator.permuted(x, axis=0)[:count]
        yield f"{name}, uniform", x, generator.uniform(x.min(0), x.max(0), (count, x.shape[1]))
        spikes = 6 * np.eye(x.shape[1])[generator.integers(x.shape[1], size=count)]
        yield f"{name}, one cell", x[count:], x[:count] + spikes


def outliers() -> Results:
    """AUC."""
    for name, usual, odd in planted():
        x, is_odd = np.concatenate([usual, odd]), np.arange(len(usual) + len(odd)) >= len(usual)
        table = x.reshape(len(x), -1)
        scores = {
            "jaxufl": rows_of(x)["outlier"],
            "peer": -IsolationForest(random_state=0).fit(table).score_samples(table),
        }
        yield {"case": name} | {side: roc_auc_score(is_odd, each) for side, each in scores.items()}


def label_next() -> Results:
    """Test accuracy with the first 50 rows of a sweep without labels labelled, and with 50 rows drawn at random."""
    for name, dataset in ({"Pendigits": data.load("pendigits")} | trashnet()).items():
        is_test = np.asarray(dataset.is_test)
        x, y, test = dataset.x[~is_test], dataset.y[~is_test], (dataset.x[is_test], dataset.y[is_test])
        for seed in range(FLAGS.draws):
            chosen = {"jaxufl": rows_of(x, seed=seed).nsmallest(50, "label_next")["row"]}
            chosen["peer"] = np.random.default_rng(seed).choice(len(x), 50, replace=False)
            labels = {side: np.where(np.isin(np.arange(len(y)), rows), y, None) for side, rows in chosen.items()}  # type: ignore[call-overload]
            results = {
                side: jaxufl.sweep(x, each, X_test=test[0], y_test=test[1], seed=seed) for side, each in labels.items()
            }
            yield {"case": name} | {side: result.best.score(*test) for side, result in results.items()}


def main() -> None:
    jobs = {job.__name__: job for job in (doubt, clusters, outliers, label_next)}
    if unknown := set(FLAGS.jobs) - set(jobs):
        raise ValueError(f"There is no job {unknown.pop()!r}.")
    with caching_features():
        for job in FLAGS.jobs:
            table = pd.DataFrame(jobs[job]()).groupby("case", sort=False)
            print(job, table.mean().assign(worst=table["jaxufl"].min()).round(3), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    script.run(main, FLAGS, __doc__, sys.argv[1:])
