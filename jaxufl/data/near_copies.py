"""Finding near copies: a reading taken twice, or a photograph saved again.

They show as a gap: a few rows lie many times nearer to each other than to any other row. Dense data has no such gap,
however near its rows are. A sample of rows is searched for one first, so that ordinary data costs little.
"""

from collections.abc import Callable

import numpy as np

from jaxufl.compute.blocks import blocks, build, sample_rows
from jaxufl.compute.executor import parallel_map
from jaxufl.compute.scaling import fit_scaling

_SKETCH_COLUMNS = 32
_THUMBNAIL_SIDE = 8  # Compression and resizing change fine detail, and hardly change a thumbnail.
_PROBED_ROWS = 256
_SCALING_ROWS = 2048
_LARGEST_SET = 100
_LINKS_A_ROW = 8
# The farthest copy's distance over the nearest other row's.
_TABLE_GAP, _IMAGE_GAP = 0.125, 0.3
_BRIGHTNESS = np.array([0.3, 0.59, 0.11], np.float32)
_COLOUR_WEIGHT = 0.25  # JPEG keeps brightness far better than colour.


def find_near_copies(x: np.ndarray, rows: np.ndarray, is_test: np.ndarray | None = None) -> np.ndarray:
    """For each of `rows`, which must all differ, the first of them that it is a near copy of, or else itself.

    A test part, marked in `is_test`, gets half of the search however small it is, since its copies matter most.
    """
    if len(rows) < 4:
        return rows
    x = x.reshape(len(x), -1) if x.ndim == 3 else x
    parts = [np.arange(len(rows))] if is_test is None else [np.flatnonzero(is_test[rows] == side) for side in (0, 1)]
    probes = np.concatenate([part[sample_rows(len(part), _PROBED_ROWS // len(parts))] for part in parts])
    sketch = _sketch(x, rows)
    radius = _copy_radius(sketch, probes, _TABLE_GAP if x.ndim == 2 else _IMAGE_GAP)
    if radius is None:
        return rows

    from scipy.sparse import coo_array, csgraph
    from scipy.spatial import KDTree

    tree = KDTree(sketch)
    found = parallel_map(
        lambda part: tree.query(sketch[part], _LINKS_A_ROW, distance_upper_bound=radius), blocks(sketch.shape, 1 << 15)
    )
    distances, others = map(np.concatenate, zip(*found, strict=True))
    is_link = np.isfinite(distances)
    links = coo_array((np.ones(is_link.sum()), (np.nonzero(is_link)[0], others[is_link])), (len(rows),) * 2)
    component = csgraph.connected_components(links, directed=False)[1]
    _, first, sizes = np.unique(component, return_index=True, return_counts=True)
    return np.where(sizes[component] > 2 * _LARGEST_SET, rows, rows[first[component]])  # That is a dense region.


def _sketch(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A few numbers for each row, whose distances are about those between the scaled rows or the thumbnails."""
    values = _table_scaler(x[rows[sample_rows(len(rows), _SCALING_ROWS)]]) if x.ndim == 2 else _thumbnails
    width = values(x[:1]).shape[1]
    mixing = np.random.default_rng(0).standard_normal((width, min(width, _SKETCH_COLUMNS)), np.float32)
    mixing = np.linalg.qr(mixing)[0]

    def project(part: slice) -> np.ndarray:
        chosen = rows[part]
        return np.concatenate([values(x[chosen[few]]) @ mixing for few in blocks((len(chosen), *x.shape[1:]))])

    return build(project, (len(rows), mixing.shape[1]), np.float32)


def _table_scaler(sample: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    has_gaps = np.isnan(sample).any(axis=0)
    fill = np.where(has_gaps, 0.0, sample[0])
    fill[has_gaps] = np.ma.median(np.ma.masked_invalid(sample[:, has_gaps]), axis=0).filled(0) if has_gaps.any() else 0
    scaling = fit_scaling(np.where(np.isnan(sample), fill, sample), "auto")
    return lambda rows: scaling.apply(np.where(np.isnan(rows), fill, rows))


def _thumbnails(images: np.ndarray) -> np.ndarray:
    down, across = (np.unique(np.arange(_THUMBNAIL_SIDE) * side // _THUMBNAIL_SIDE) for side in images.shape[1:3])
    strips = np.stack([strip.sum(1, dtype=np.float32) for strip in np.split(images, down[1:], axis=1)], 1)
    cells = np.add.reduceat(strips, across, axis=2)
    if cells.shape[3] == 3:
        cells = _COLOUR_WEIGHT * cells + (1 - _COLOUR_WEIGHT) * (cells @ _BRIGHTNESS)[..., None]
    return cells.reshape(len(images), -1)


def _copy_radius(sketch: np.ndarray, probes: np.ndarray, gap: float) -> float | None:
    """A distance within which rows are copies, if clearly more rows have a gap around them than chance would give."""
    distances = _nearest_distances(sketch, probes)
    ratios = distances[:, :-1] / np.maximum(distances[:, 1:], 1e-30)
    ratios[distances[:, 1:] <= 1e-5 * np.median(distances[:, -1])] = 1  # Rounding makes gaps of its own.
    narrowest = ratios.min(axis=1)
    has_gap = narrowest < gap
    # By chance, small ratios are commonest among points on a line, and there they are spread evenly.
    by_chance = 2 * np.count_nonzero(~has_gap & (narrowest < 1.5 * gap))
    if has_gap.sum() < 2 * by_chance + (6 if sketch.shape[1] > 2 else 20):
        return None
    last_copy = ratios.shape[1] - 1 - (ratios[has_gap, ::-1] < gap).argmax(axis=1)
    inner, outer = (distances[has_gap, last_copy + step] for step in (0, 1))
    return float(min(3 * np.quantile(inner, 0.9) + 1e-3 * np.median(outer), 0.6 * np.quantile(outer, 0.1)))


def _nearest_distances(sketch: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """The distances from each probed row to its nearest other rows, rising."""
    count, points = min(_LARGEST_SET, len(sketch) // 2) + 1, sketch[probes].astype(np.float64)

    def nearest(squares: np.ndarray) -> np.ndarray:
        return np.partition(squares, min(count, squares.shape[1]) - 1, axis=1)[:, :count].copy()

    def among(part: slice) -> np.ndarray:
        others = sketch[part].astype(np.float64)
        return nearest(np.square(others).sum(1) - 2 * points @ others.T)

    squares = nearest(np.hstack(parallel_map(among, blocks((len(sketch), len(probes)), 1 << 21))))
    return np.sqrt(np.maximum(np.sort(squares)[:, 1:] + np.square(points).sum(1, keepdims=True), 0))
