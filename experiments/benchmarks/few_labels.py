"""python -m experiments.benchmarks.few_labels [--jobs=mnist,tables] [--trashnet=FOLDER] [--draws=5]

Runs the default sweep with few labels, and times one draw as a whole process with an empty cache. On tables,
scikit-learn's LabelSpreading gets the same rows. The job `pools` sweeps awkward tables with and without their
unlabelled rows. FOLDER holds TrashNet's train.zip and test.zip."""

import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import flags
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.semi_supervised import LabelSpreading

import jaxufl
from experiments.benchmarks.processes import run
from jaxufl import data
from jaxufl.cli import script
from jaxufl.steps.frozen import caching_features

FLAGS = flags.FlagValues()
flags.DEFINE_list("jobs", "mnist,tables", "Any of mnist, tables, trashnet, cifar10, pools.", FLAGS)
flags.DEFINE_string("trashnet", None, "The folder of train.zip and test.zip.", FLAGS)
flags.DEFINE_integer("draws", 5, "How many seeds to run.", 1, flag_values=FLAGS)


def cases(job: str, scratch: Path) -> Iterator[tuple[str, list[str]]]:
    """Each case's data, and its other flags."""
    if job == "mnist":
        yield from (("mnist", [f"--n_labeled={count}"]) for count in (10, 30, 100))
    elif job == "tables":
        x, y = load_digits(return_X_y=True)
        np.savez(scratch / "digits.npz", X=x, y=y)
        yield from ((source, ["--n_labeled=50"]) for source in ("pendigits", str(scratch / "digits.npz")))
    elif job == "trashnet" and FLAGS.trashnet:
        for count, more in ((count, more) for more in ([], ["--nopretrained"]) for count in (60, 300)):
            yield f"{FLAGS.trashnet}/train.zip", [f"--n_labeled={count}", *more, f"--test={FLAGS.trashnet}/test.zip"]
    elif job == "cifar10":
        cifar = data.load("cifar10")
        test = slice(50_000, 52_000)
        np.savez(
            scratch / "cifar.npz", X=cifar.x[:50_000], y=cifar.y[:50_000], X_test=cifar.x[test], y_test=cifar.y[test]
        )
        yield str(scratch / "cifar.npz"), ["--n_labeled=1000"]
    else:
        raise ValueError(f"There is no job {job!r}, or it needs its folder.")


def label_spreading(source: str, parts: pd.Series) -> float:
    dataset, is_test = data.load(source), (parts == "test").to_numpy()
    with warnings.catch_warnings(action="ignore"):  # It stops at its default of 30 iterations.
        rival = LabelSpreading("knn", n_neighbors=7, alpha=0.9)
        rival.fit(dataset.x[~is_test], np.where(parts == "train", dataset.y, -1)[~is_test])
        return rival.score(dataset.x[is_test], dataset.y[is_test])


def measure(source: str, others: list[str], seed: int) -> dict[str, Any]:
    """The first draw is timed as a whole process. The others run here, and share a pretrained network's features."""
    seconds = np.nan
    if seed:
        given = dict(flag[2:].partition("=")[::2] for flag in others)
        options: dict[str, Any] = {"n_labeled": int(given["n_labeled"]), "pretrained": "nopretrained" not in given}
        result = jaxufl.sweep(source, X_test=given.get("test"), seed=seed, **options)
    else:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "run")
            _, seconds, _ = run(["jaxufl", "sweep", f"--data={source}", *others, f"--out={out}"], Path(folder, "cache"))
            result = jaxufl.load_result(out)
    assert result.rows is not None
    rival = label_spreading(source, result.rows["part"]) if len(result.summary["data"]["shape"]) == 1 else np.nan
    best = result.summary["best"]
    return {"winner": best["method"], "accuracy": best["test_accuracy"], "rival": rival, "seconds": seconds}


def pools(seed: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Shuffled tables, in which the class -1 marks a foreign row."""
    generator, pendigits = np.random.default_rng(seed), data.load("pendigits")
    x, y = pendigits.x[:7494], pendigits.y[:7494]
    is_kept, noise = (y % 2 == 0) | (generator.random(len(y)) < 0.1), generator.normal(size=(3000, 10))
    tables = {
        "Pendigits, classes at 10 : 1": (x[is_kept], y[is_kept]),
        "Pendigits, 30% foreign rows": (x, np.where(y < 7, y, -1)),
        "breast cancer": load_breast_cancer(return_X_y=True),
        "noise, with a linear rule": (noise, 1 * (noise[:, 0] + noise[:, 1] > 0)),
        "noise, with random labels": (noise, generator.integers(2, size=len(noise))),
    }
    for name, (x, y) in tables.items():
        order = generator.permutation(len(y))
        yield name, x[order], y[order]


def with_and_without_pool(x: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """With 50 labels, equally many of each class, and a third of the rows to test on."""
    n_training, n_classes = 2 * len(y) // 3, y.max() + 1
    labeled = np.concatenate([np.flatnonzero(y[:n_training] == code)[: 50 // n_classes] for code in range(n_classes)])
    test = n_training + np.flatnonzero(y[n_training:] >= 0)
    sides = {"with": np.delete(x[:n_training], labeled, axis=0), "without": None}
    models = {
        side: jaxufl.sweep(x[labeled], y[labeled], X_test=x[test], y_test=y[test], X_unlabeled=pool).summary["best"]
        for side, pool in sides.items()
    }
    return {side: 100 * best["test_accuracy"] for side, best in models.items()}


def main() -> None:
    if "pools" in FLAGS.jobs:
        draws = ((name, with_and_without_pool(x, y)) for seed in range(FLAGS.draws) for name, x, y in pools(seed))
        table = pd.DataFrame({"pool": name} | scores for name, scores in draws)
        print(table.groupby("pool", sort=False).agg(["mean", "sem"]).round(1))
    with tempfile.TemporaryDirectory() as scratch, caching_features():
        for source, others in (case for job in FLAGS.jobs if job != "pools" for case in cases(job, Path(scratch))):
            table = pd.DataFrame(measure(source, others, seed) for seed in range(FLAGS.draws))
            rival = f"; LabelSpreading {table['rival'].mean():.2%}" if table["rival"].notna().all() else ""
            print(
                f"{Path(source).name} {' '.join(flag for flag in others if '--test' not in flag)}: "
                f"{table['accuracy'].mean():.2%} (worst {table['accuracy'].min():.2%}){rival}; "
                f"{table['seconds'][0]:.0f} s; "
                f"winners {table['winner'].value_counts().to_dict()}",
                flush=True,
            )


if __name__ == "__main__":
    script.run(main, FLAGS, __doc__, sys.argv[1:])
