"""A map of the rows: t-SNE lays out small cells, and each row is placed among its nearest cells."""

import numpy as np

from jaxufl.atlas.cells import find_cells
from jaxufl.atlas.tsne import tsne
from jaxufl.compute.blocks import mapped, sample_rows
from jaxufl.probes.classifier import squared_distances

_MOST_CELLS, _ROWS_A_CELL, _SAMPLE_ROWS, _NEAREST = 110, 6, 5000, 4
_PERPLEXITY = 12


def lay_out(points: np.ndarray) -> np.ndarray:
    """(rows, 2). t-SNE on the rows themselves would take longer than most sweeps."""
    sample = points[sample_rows(len(points), _SAMPLE_ROWS)]
    centres, _ = find_cells(sample, min(_MOST_CELLS, len(points) // _ROWS_A_CELL))
    if points.shape[1] <= 2 or len(centres) <= 2 * _NEAREST:
        return _along_main_axes(points - sample.mean(0), sample - sample.mean(0))
    centred = centres - centres.mean(0)
    places = tsne(centres, _along_main_axes(centred, centred), min(_PERPLEXITY, len(centres) / 4))
    spacing = np.median(np.sqrt(np.partition(squared_distances(places, places), 2)[:, 2]))

    def place(rows: np.ndarray) -> np.ndarray:
        squares = squared_distances(rows, centres)
        near = np.argsort(squares, axis=1)[:, :_NEAREST]
        squares = np.take_along_axis(squares, near, 1) + 1e-12
        # A cell that t-SNE put far from the row's own would pull it into the empty space between them.
        gaps = np.linalg.norm(places[near] - places[near[:, :1]], axis=2) / (3 * spacing + 1e-12)
        weights = (squares[:, :1] / squares) ** 2 * np.exp(-np.square(gaps))
        offsets = _along_main_axes(rows - centres[near[:, 0]], centred) / np.sqrt(squares[:, :1])
        return np.einsum("rn,rnp->rp", weights / weights.sum(1, keepdims=True), places[near]) + 0.7 * spacing * offsets

    return mapped(place, points)


def _along_main_axes(rows: np.ndarray, centred: np.ndarray) -> np.ndarray:
    axes = np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    return np.pad(rows @ axes, [(0, 0), (0, 2 - axes.shape[1])])
