"""Scores of features that need no labels. Each asks how good a row's nearest neighbours are, so any method has one."""

from collections.abc import Callable

import numpy as np

from jaxufl.atlas.survey import View
from jaxufl.compute.scaling import Scaling
from jaxufl.probes.classifier import squared_distances

FeaturesOf = Callable[[np.ndarray], np.ndarray]

_NEIGHBORS, _COLUMN_GROUPS = 10, 4
_SHIFT, _GAIN = 0.06, 0.25


def hidden_cells(
    features_of: FeaturesOf, kind: str, training: np.ndarray, held_out: np.ndarray, scaling: Scaling
) -> np.ndarray:
    """For each held-out row of a table, the share of its cells' variance that its neighbours predict.

    A quarter of the columns is hidden at a time, and neighbours are found by the features of the rest. Too few features
    lose structure and too many let noise choose the neighbours, so the columns themselves are seldom best.
    """
    known, wanted = scaling.apply(training), scaling.apply(held_out)
    errors, middles = np.zeros(len(held_out)), np.median(training, axis=0)
    groups = np.random.default_rng(0).permutation(training.shape[1]) % _COLUMN_GROUPS
    for is_hidden in (groups == group for group in np.unique(groups)):
        features = features_of(np.where(is_hidden, middles, np.concatenate([training, held_out])))
        points = View.of(features[: len(training)], kind).points(features)
        guesses = known[:, is_hidden][_nearest(points[len(training) :], points[: len(training)])].mean(1)
        errors += np.square(guesses - wanted[:, is_hidden]).sum(1)
    return 1 - errors / (np.square(wanted - known.mean(0)).sum(1).mean() or 1)


def stable_neighbors(features_of: FeaturesOf, kind: str, training: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """For each held-out signal or image, the share of its neighbours that it keeps when it is slightly changed."""
    known = features_of(training)
    view = View.of(known, kind)
    points = view.points(known)
    before, after = (_nearest(view.points(features_of(rows)), points) for rows in (held_out, _disturbed(held_out)))
    shares = (before[:, :, None] == after[:, None]).any(2).mean(1)
    return shares if np.ptp(points, axis=0).any() else 0 * shares  # Constant features are stable, and useless.


def _nearest(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    count = min(_NEIGHBORS, max(1, len(points) // 4))
    return np.argpartition(squared_distances(queries, points), count - 1, axis=1)[:, :count]


def _disturbed(x: np.ndarray) -> np.ndarray:
    """Each row shifted by up to 6%, and with its contrast changed by up to a quarter."""
    generator, rows = np.random.default_rng(0), x.astype(np.float64)
    axes = tuple(range(1, max(2, x.ndim - 1)))
    for axis in axes:
        reach, length = max(1, round(_SHIFT * x.shape[axis])), x.shape[axis]
        places = np.arange(length) + generator.integers(-reach, reach + 1, (len(x), 1))
        others = [other for other in range(1, x.ndim) if other != axis]
        rows = np.take_along_axis(rows, np.expand_dims(places.clip(0, length - 1), others), axis)
    mean = rows.mean(axes, keepdims=True)
    gains = generator.uniform(1 - _GAIN, 1 + _GAIN, (len(x), *[1] * (x.ndim - 1)))
    rows = mean + gains * (rows - mean)
    return rows.round().clip(0, 255).astype(np.uint8) if x.dtype == np.uint8 else rows
