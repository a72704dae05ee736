"""Heats: where labels are many, a sample of them shows which candidates are worth a run on all."""

from collections.abc import Sequence

import numpy as np

from jaxufl.compute.blocks import sample_rows
from jaxufl.probes.classifier import squared_distances
from jaxufl.tasks.rows import Row

LEAST_LABELS = 3000
SUFFIX = " (heat)"  # Ends the name of a heat's row.

_TRAINING_ROWS, _MOST_TRAINING_ROWS, _VALIDATION_ROWS = 1000, 3000, 1500
_ROWS_A_CLASS = 15
_OVERLAP_COLUMNS = 1024


def row_counts(n_labeled: int, n_classes: int) -> tuple[int, int]:
    """How many rows a heat trains on, and how many it validates on."""
    n_training = min(max(_TRAINING_ROWS, n_labeled // 20), _MOST_TRAINING_ROWS)
    return max(n_training, _ROWS_A_CLASS * n_classes), max(n_training, _VALIDATION_ROWS, _ROWS_A_CLASS * n_classes)


def sample_of(fold: Sequence[np.ndarray], y: np.ndarray, seed: int) -> list[np.ndarray]:
    """Some of the fold's training rows and some of its validation rows. A rare class keeps a few in each."""
    classes, generator, samples = y[:0] if y.dtype.kind == "f" else np.unique(y), np.random.default_rng(seed), []
    for rows, count in zip(map(generator.permutation, fold), row_counts(len(y), len(classes)), strict=True):
        samples.append(
            np.unique(np.concatenate([rows[:count], *(rows[y[rows] == each][:_ROWS_A_CLASS] for each in classes)]))
        )
    return samples


def overlap(x: np.ndarray, y: np.ndarray) -> float:
    """The share of a sample's rows whose nearest neighbour is of another class."""
    if len(y) < _TRAINING_ROWS or y.dtype.kind == "f":  # Few rows are quick in any case.
        return 0.1
    rows = sample_rows(len(y), _TRAINING_ROWS)
    z = x[rows].reshape(len(rows), -1)[:, sample_rows(x[0].size, _OVERLAP_COLUMNS)].astype(np.float64)
    z -= z.mean(0)
    z /= z.std(0) + 1e-12 if x.ndim == 2 else 1
    distances = squared_distances(z, z) + np.diag(np.full(len(z), np.inf))
    return float(np.mean(y[rows][distances.argmin(1)] != y[rows]))


def describe(rows: Sequence[Row]) -> list[dict]:
    """The first repeat's heats among `rows`, the best first."""
    ran = (row for row in rows if row.method.endswith(SUFFIX) and row.repeat == 0 and row.val_score is not None)
    return [
        {"method": row.method.removesuffix(SUFFIX), "k": row.k, "val_score": row.val_score}
        for row in sorted(ran, key=lambda row: (-(row.val_score or 0), row.method, row.k))
    ]
