"""One pass over the rows, which gives a model the means to place any other row among them."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from jaxufl.atlas.cells import find_cells, nearest
from jaxufl.atlas.clusters import find_clusters
from jaxufl.atlas.outliers import Outliers, Placed
from jaxufl.compute import memory
from jaxufl.compute.blocks import Rows, blocks, sample_rows
from jaxufl.compute.scaling import Scaling, column_moments, fit_scaling
from jaxufl.probes.base import feature_scaling
from jaxufl.probes.projection import Projection

_SAMPLE_ROWS, _SAMPLE_VALUES = 4096, 1 << 25
_CLUSTERED_ROWS = 10_000
_MOST_CELLS, _ROWS_A_CELL = 200, 8


@dataclasses.dataclass(frozen=True)
class View:
    """From features to their coordinates."""

    scaling: Scaling
    projection: Projection

    @classmethod
    def of(cls, features: np.ndarray, kind: str) -> Self:
        scaling = feature_scaling(features, kind)
        return cls(scaling, Projection.of(scaling.apply(features)))

    @classmethod
    def of_columns(cls, x: np.ndarray) -> Self:
        """A table's columns, each on its own scale."""
        offset, scale, tails = scaling = fit_scaling(x, "auto")
        mean, variance = column_moments(scaling.apply(x))
        centred = Scaling(
            offset + mean * np.where(np.isinf(scale), 0, scale), scale * (variance.sum() or 1) ** 0.5, tails
        )
        return cls(centred, Projection.of(centred.apply(x)))

    def place(self, features: np.ndarray) -> Placed:
        z = self.scaling.apply(features)
        return Placed(self.projection.coordinates(z), np.einsum("ij,ij->i", z, z, dtype=np.float64))

    def points(self, features: np.ndarray) -> np.ndarray:
        return self.projection.points(self.place(features).coordinates)


@dataclasses.dataclass(frozen=True)
class Atlas:
    """What a model knows of where its training rows lie.

    Attributes:
        view: of the model's features.
        centres, clusters: each cell's point, and its cluster. Clusters are numbered from the largest.
        columns: the view of a table's own columns, in which outliers are then found, since a few features may have
            lost what is odd about a row.
    """

    view: View
    centres: np.ndarray
    clusters: np.ndarray
    outliers: Outliers
    columns: View | None = None

    def cluster_of(self, points: np.ndarray) -> np.ndarray:
        return self.clusters[nearest(points, self.centres)]

    def outlier_scores(self, x: np.ndarray, features: np.ndarray) -> np.ndarray:
        return self.outliers.scores(self.view.place(features) if self.columns is None else self.columns.place(x))


class Survey(NamedTuple):
    """The atlas, and each row's point and outlier score."""

    atlas: Atlas
    points: np.ndarray
    outlier_scores: np.ndarray


class Surveyor(NamedTuple):
    """How rows are to be surveyed.

    Attributes:
        width: how many features a row has.
        scaling: how they are scaled, as in `Probe`.
        on_columns: whether the rows are a table in whose own columns outliers are to be found.
    """

    width: int
    scaling: str
    on_columns: bool
    n_clusters: int | None = None

    def survey(
        self,
        x: Rows,
        features_of: Callable[[np.ndarray], np.ndarray],
        training: np.ndarray,
        visit: Callable[[np.ndarray, np.ndarray], None] = lambda *_: None,
    ) -> Survey:
        """Learns from the `training` rows. `features_of` takes rows' positions, and `visit` is shown both."""
        width = max(self.width, math.prod(x.shape[1:]) // 4)  # An image's bytes count too.
        sample = training[sample_rows(len(training), min(_SAMPLE_ROWS, max(512, _SAMPLE_VALUES // width)))]
        features = features_of(sample)
        view, columns = View.of(features, self.scaling), View.of_columns(x[sample]) if self.on_columns else None

        def looked_at(rows: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, Placed]:
            visit(rows, features)
            placed = view.place(features)
            return view.projection.points(placed.coordinates), columns.place(x[rows]) if columns else placed

        # Outliers are fitted to the sample, so that the other rows need be scored only, a block at a time.
        first, placed = looked_at(sample, features)
        outliers = Outliers.among(placed, is_wide=(columns or view).projection.axes is not None)
        points, scores = memory.empty((len(x), first.shape[1])), np.empty(len(x))
        points[sample], scores[sample] = first, outliers.scores(placed)
        rest, n_values = np.delete(np.arange(len(x)), sample), min(_SAMPLE_VALUES, memory.limit() // 32)
        for rows in (rest[part] for part in blocks((len(rest), max(width, 512)), n_values)):
            points[rows], placed = looked_at(rows, features_of(rows))
            scores[rows] = outliers.scores(placed)
        clustered = points[training[sample_rows(len(training), _CLUSTERED_ROWS)]]
        return Survey(Atlas(view, *_clustered_cells(clustered, self.n_clusters), outliers, columns), points, scores)


def _clustered_cells(points: np.ndarray, n_clusters: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Centres, and the cluster of each. A cell that a border runs through becomes one for each side."""
    n_cells = max(min(_MOST_CELLS, len(points) // _ROWS_A_CELL), 2 * (n_clusters or 1))
    cells = find_cells(points, n_cells)[1]
    clusters = find_clusters(points, cells, n_clusters) if cells.any() else cells
    clusters = np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters]
    pairs, side, sizes = np.unique(np.column_stack([clusters, cells]), axis=0, return_inverse=True, return_counts=True)
    centres = np.zeros((len(pairs), points.shape[1]))
    np.add.at(centres, side.ravel(), points)
    # A sliver's centre would be nearly a training row, and a poor guide. Each cluster keeps its largest, though.
    largest = np.array([sizes[pairs[:, 0] == cluster].max() for cluster in range(clusters.max() + 1)])
    is_kept = sizes >= np.minimum(_ROWS_A_CELL / 2, largest[pairs[:, 0]])
    return (centres / sizes[:, None])[is_kept].astype(np.float32), pairs[is_kept, 0]
