"""python -m experiments.benchmarks.few_labels [--jobs=mnist,tables] [--trashnet=FOLDER] [--draws=5]

Runs the default sweep with few labels, a whole process with an empty compilation cache for each draw. On tables,
scikit-learn's LabelSpreading gets the same rows. FOLDER holds TrashNet's train.zip and test.zip."""

import json
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import flags
from sklearn.datasets import load_digits
from sklearn.semi_supervised import LabelSpreading

from experiments.benchmarks.processes import run
from jaxufl import data
from jaxufl.cli import script

FLAGS = flags.FlagValues()
flags.DEFINE_list("jobs", "mnist,tables", "Any of mnist, tables, trashnet, cifar10.", FLAGS)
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
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        command = ["jaxufl", "sweep", f"--data={source}", *others, f"--seed={seed}", f"--out={out}"]
        _, seconds, _ = run(command, Path(folder, "cache"))
        summary, parts = json.loads((out / "summary.json").read_bytes()), pd.read_csv(out / "split.csv")["part"]
    rival = label_spreading(source, parts) if len(summary["data"]["shape"]) == 1 else np.nan
    best = summary["best"]
    return {"winner": best["method"], "accuracy": best["test_accuracy"], "rival": rival, "seconds": seconds}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for source, others in (case for job in FLAGS.jobs for case in cases(job, Path(scratch))):
            table = pd.DataFrame(measure(source, others, seed) for seed in range(FLAGS.draws))
            rival = f"; LabelSpreading {table['rival'].mean():.2%}" if table["rival"].notna().all() else ""
            print(
                f"{Path(source).name} {' '.join(flag for flag in others if '--test' not in flag)}: "
                f"{table['accuracy'].mean():.2%} (worst {table['accuracy'].min():.2%}){rival}; "
                f"{table['seconds'].mean():.0f} s (longest {table['seconds'].max():.0f}); "
                f"winners {table['winner'].value_counts().to_dict()}",
                flush=True,
            )


if __name__ == "__main__":
    script.run(main, FLAGS, __doc__, sys.argv[1:])
