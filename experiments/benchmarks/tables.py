"""Synthetic tables that are hard on a sweep's time and memory."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification, make_friedman1


def mixed() -> pd.DataFrame:
    """7,000 rows of ten numbers, one skewed and one with gaps, and five categories."""
    generator = np.random.default_rng(0)
    x, y = make_classification(7000, 10, n_informative=7, n_classes=3, flip_y=0.08, class_sep=0.9, random_state=0)
    x[:, 0], x[generator.random(len(x)) < 0.05, 1] = np.exp(x[:, 0]), np.nan
    table = _labelled(x, y)
    for count in range(3, 8):
        codes = np.where(generator.random(len(y)) < 0.2, 2 * y, generator.integers(count, size=len(y)))
        table.insert(0, f"kind_{count}", np.array(list("abcdefgh"))[codes])
    return table


def overlapping() -> pd.DataFrame:
    """14,000 rows of 30 columns, in four classes that overlap."""
    return _labelled(
        *make_classification(14_000, 30, n_informative=10, n_classes=4, flip_y=0.2, class_sep=0.5, random_state=0)
    )


def hundred_classes() -> pd.DataFrame:
    generator, y = np.random.default_rng(0), np.arange(20_000) % 100
    return _labelled(0.6 * generator.normal(size=(100, 50))[y] + generator.normal(size=(len(y), 50)), y)


def long() -> pd.DataFrame:
    return _labelled(*make_classification(200_000, 20, n_informative=8, random_state=0))


def wide() -> pd.DataFrame:
    return _labelled(*make_classification(400, 5000, n_informative=20, class_sep=3, random_state=0))


def quantity() -> pd.DataFrame:
    return _labelled(*make_friedman1(12_000, 15, noise=1, random_state=0))


def _labelled(x: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(x.round(4)).add_prefix("x_").assign(label=y)


TABLES = {table.__name__: table for table in (mixed, overlapping, hundred_classes, long, wide, quantity)}
