"""Usage: python -m experiments.benchmarks.coverage [--draws=100]

Sweeps made-up tables with groups, copies, skew, wild cells and uneven classes, under the defaults, and counts how
often the reported 95% interval holds the saved model's score on fresh rows."""

import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from absl import flags
from sklearn.metrics import accuracy_score, balanced_accuracy_score

import jaxufl
from jaxufl.cli import script

FLAGS = flags.FlagValues()
flags.DEFINE_integer("draws", 100, "How many tables to draw.", flag_values=FLAGS)
flags.DEFINE_integer("first_seed", 0, "The seed of the first table.", flag_values=FLAGS)

_METRICS = {"accuracy": accuracy_score, "balanced_accuracy": balanced_accuracy_score}
_FRESH_ROWS = 5000


class Comparison(NamedTuple):
    traits: list[str]
    reported: float
    interval: list[float]
    fresh: float

    @property
    def is_held(self) -> bool:
        return self.interval[0] <= self.fresh <= self.interval[1]


def draw_source(rng: np.random.Generator) -> tuple[list[str], Callable[[int], pd.DataFrame]]:
    """A population's traits, and a function that draws about so many rows from it, from new subjects each time."""
    traits = [trait for trait in ("groups", "copies", "skew", "wild", "uneven") if rng.random() < 0.5]
    n_classes, n_columns = rng.integers(2, 5), rng.choice([6, 12, 24])
    shares = (0.35 if "uneven" in traits else 1.0) ** np.arange(n_classes)
    centres = rng.uniform(0.8, 2) * rng.normal(size=(n_classes, n_columns)) / np.sqrt(n_columns / 2)
    group_size = rng.integers(3, 12) if "groups" in traits else 1
    n_copies, jitter = (rng.integers(2, 5), rng.choice([0, 1e-3])) if "copies" in traits else (1, 0)
    is_skewed = (rng.random(n_columns) < 0.6) & ("skew" in traits)

    def draw(n_rows: int) -> pd.DataFrame:
        n_subjects = n_rows // group_size
        subject = np.arange(n_subjects).repeat(group_size)
        y = rng.choice(n_classes, n_subjects, p=shares / shares.sum())[subject]
        x = centres[y] + rng.normal(size=(n_subjects, n_columns))[subject]
        x += 0.4 * (group_size > 1) * rng.normal(size=x.shape)
        rows = rng.permutation(np.arange(len(x)).repeat(n_copies))
        x = x[rows] + jitter * rng.normal(size=(len(rows), n_columns))
        x = np.where(is_skewed, np.exp(2.5 * x), x)
        is_wild = (rng.random(x.shape) < 0.001) & ("wild" in traits)
        x[is_wild] = rng.choice([-9999, 1e5, 20270104], is_wild.sum())
        table = pd.DataFrame(x).add_prefix("m").assign(label=y[rows])
        return table.assign(subject_id=subject[rows]) if group_size > 1 else table

    return traits, draw


def compare(seed: int, folder: Path, **options: Any) -> Comparison:
    rng = np.random.default_rng(seed)
    traits, draw = draw_source(rng)
    draw(int(rng.integers(300, 700))).to_csv(folder / "table.csv", index=False)
    summary = jaxufl.sweep(folder / "table.csv", out=folder / "run", seed=seed, **options).summary
    fresh = draw(_FRESH_ROWS)
    with warnings.catch_warnings(action="ignore"):  # Fresh rows have wild cells too, and the model says so.
        predictions = jaxufl.load(folder / "run/model.npz").predict(fresh)
    score = _METRICS[summary["metric"]](fresh["label"], predictions)
    return Comparison(traits, summary["best"]["test_score"], summary["best"]["test_interval"], score)


def main() -> None:
    comparisons = []
    for seed in range(FLAGS.first_seed, FLAGS.first_seed + FLAGS.draws):
        with tempfile.TemporaryDirectory() as folder:
            comparisons.append(found := compare(seed, Path(folder)))
        print(
            f"{seed:3}  reported {found.reported:.1%} ({found.interval[0]:.1%} to {found.interval[1]:.1%})  "
            f"fresh {found.fresh:.1%}  {'held' if found.is_held else 'MISSED'}  {', '.join(found.traits)}",
            flush=True,
        )
    excess = np.mean([each.reported - each.fresh for each in comparisons])
    print(f"Held {sum(each.is_held for each in comparisons)} of {len(comparisons)}; reported - fresh = {excess:+.1%}.")


if __name__ == "__main__":
    script.run(main, FLAGS, __doc__, sys.argv[1:])
