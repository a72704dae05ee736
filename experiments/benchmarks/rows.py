"""python -m experiments.benchmarks.rows [--jobs=doubt,clusters,outliers,label_next] [--trashnet=FOLDER]

Measures the columns of rows.csv under the default sweep, beside cleanlab, k-means, IsolationForest and random labels.
FOLDER holds TrashNet's train.zip and test.zip; without it, TrashNet is left out."""

import functools
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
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


@functools.cache
def unpacked_trashnet() -> tempfile.TemporaryDirectory:
    folder = tempfile.TemporaryDirectory()
    for part in ("train", "test"):
        shutil.unpack_archive(f"{FLAGS.trashnet}/{part}.zip", f"{folder.name}/{part}")
    return folder


def trashnet() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The photographs' paths, their classes and which are test rows; nothing if there is no folder."""
    if FLAGS.trashnet is not None:
        folder = Path(unpacked_trashnet().name)
        paths = sorted(path.relative_to(folder) for path in folder.rglob("*.jpg"))
        classes = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
        yield np.array(list(map(str, paths))), classes, np.array([path.parts[0] == "test" for path in paths])


def as_input(x: np.ndarray, y: Any, name: str = "rows") -> tuple[Any, Any]:
    """Arrays as they are, and paths as a file that lists them with their labels."""
    if x.dtype.kind != "U":
        return x, y
    listing = Path(unpacked_trashnet().name, f"{name}.csv")
    pd.DataFrame({"path": x} | ({} if y is None else {"label": y})).to_csv(listing, index=False)
    return listing, None


def rows_of(x: np.ndarray, y: Any = None, **options: Any) -> Any:
    return jaxufl.sweep(*as_input(x, y), repeats=1, **options).rows


def doubt() -> Results:
    """The share of changed labels among that many of the most doubted. cleanlab gets the pixels, about 28 a side."""
    from cleanlab.rank import get_label_quality_scores

    photographs = [("TrashNet", x, y, seed) for x, y, _ in trashnet() for seed in range(FLAGS.draws)]
    for name, x, y, seed in [("MNIST", *mnist(), 0), *photographs]:
        generator, given = np.random.default_rng(seed), y.copy()
        changed = generator.choice(len(y), round(0.03 * len(y)), replace=False)
        given[changed] = (y[changed] + generator.integers(1, y.max() + 1, len(changed))) % (y.max() + 1)
        images = x if x.ndim > 1 else data.load(as_input(x, y)[0], options=data.ReadOptions(image_size=28)).x
        pixels, rival = images.reshape(len(x), -1) / 255, LogisticRegression(C=0.1, max_iter=1000)
        beliefs = cross_val_predict(rival, pixels, given, method="predict_proba")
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
    pendigits = data.load("pendigits")
    cases = [("Pendigits", pendigits.x, pendigits.y, np.asarray(pendigits.is_test))]
    for name, every_x, every_y, is_test in cases + [("TrashNet", *each) for each in trashnet()]:
        x, y = every_x[~is_test], every_y[~is_test]
        x_test, y_test = as_input(every_x[is_test], every_y[is_test], "test")
        for seed in range(FLAGS.draws):
            chosen = {"jaxufl": rows_of(x, seed=seed).nsmallest(50, "label_next")["row"]}
            chosen["peer"], scores = np.random.default_rng(seed).choice(len(x), 50, replace=False), {}
            for side, rows in chosen.items():
                labels = np.full(len(y), None)
                labels[rows] = y[rows]
                result = jaxufl.sweep(*as_input(x, labels), X_test=x_test, y_test=y_test, seed=seed)
                scores[side] = result.summary["best"]["test_accuracy"]
            yield {"case": name} | scores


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
