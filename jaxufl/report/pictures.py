"""Pictures of arrays: filters and images, features in two or three dimensions, confusions."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from jaxufl.report.lettering import inches_for, literal
from jaxufl.report.sheet import WIDTH, Margins, legend_entry, new_sheet, series_style

_BARE = Margins(left=0.1, right=0.1, top=0.35, bottom=0.05)
_MOST_NAMES = 25  # On an axis or in a legend.
_MOST_CLASSES_WITH_COUNTS = 15


def image_grid(panels: Mapping[str, np.ndarray], *, common_scale: bool = False) -> Figure:
    """A titled mosaic for each array of (n, height, width, channels) images.

    Each image is stretched to full contrast, as suits filters. With `common_scale` all take the
    first panel's range instead, so that reconstructions can be compared with their inputs.
    """
    reference = next(iter(panels.values())) if common_scale else None
    mosaics = [_mosaic(to_unit_range(images, reference)) for images in panels.values()]
    columns = min(len(panels), 2)
    tallest = max(mosaic.shape[0] / mosaic.shape[1] for mosaic in mosaics)
    height = min(tallest * (WIDTH / columns - _BARE.left - _BARE.right), 4.0)
    figure, all_axes = new_sheet(list(panels), panel_height=height, margins=_BARE, columns=columns)
    for axes, mosaic in zip(all_axes, mosaics, strict=True):
        axes.imshow(mosaic, cmap="gray", vmin=0, vmax=1)
        axes.set_axis_off()
    return figure


def heat_map(filters: np.ndarray, columns: Sequence[object] | None = None) -> Figure:
    """The (n, d) filters of a table: input columns down, features across, each at full contrast."""
    n_filters, n_columns = filters.shape
    ticks, names = _ticks(range(1, n_columns + 1) if columns is None else columns, most=50)
    margins = Margins(left=inches_for(names) + 0.55, top=0.15, bottom=0.5)
    figure, (axes,) = new_sheet([""], panel_height=max(1.5, 0.18 * len(ticks)), margins=margins)
    largest = np.abs(filters).max(axis=1)
    axes.imshow(filters.T / np.where(largest > 0, largest, 1), cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    axes.set_xticks(*_ticks(range(1, n_filters + 1), most=16))
    axes.set_yticks(ticks, names)
    axes.set(xlabel="Feature", ylabel="Input column")
    return figure


def bars(names: Sequence[object], shares: np.ndarray) -> Figure:
    """A bar for each name, the first on top."""
    ticks, labels = _ticks(names)
    margins = Margins(left=inches_for(labels) + 0.25, top=0.1, bottom=0.35)
    figure, (axes,) = new_sheet([""], panel_height=0.2 + 0.22 * len(names), margins=margins)
    axes.barh(ticks, shares, color=series_style(0)["color"])
    axes.set_yticks(ticks, labels)
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(PercentFormatter(xmax=1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def scatter(panels: Mapping[str, np.ndarray], labels: np.ndarray, classes: Sequence[object]) -> Figure:
    """The same rows in each panel, as (n, 2) or (n, 3) points. Labels index `classes`; -1 is unlabelled."""
    labels = np.asarray(labels)
    codes = np.unique(labels).tolist()
    styles = {code: _class_style(code) for code in codes}
    named = codes if 0 < len(classes) <= _MOST_NAMES else []
    legend = [legend_entry(str(classes[code]) if code >= 0 else "unlabelled", **styles[code]) for code in named]
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    figure, all_axes = new_sheet(
        list(panels),
        panel_height=min(WIDTH / columns - _BARE.left - _BARE.right, 3.8),
        margins=_BARE,
        columns=columns,
        legend=legend,
        projection="3d" if next(iter(panels.values())).shape[1] == 3 else None,
    )
    size = np.clip(120 / math.sqrt(max(len(labels), 1) * columns), 1.5, 6)
    for axes, points in zip(all_axes, panels.values(), strict=True):
        for code, style in styles.items():
            axes.plot(*points[labels == code].T, markersize=size, alpha=0.75, **style)
        for axis in axes.findobj(Axis):  # Learned coordinates have no units.
            axis.set_major_locator(NullLocator())
    return figure


def confusion(matrix: np.ndarray | Sequence[Sequence[int]], classes: Sequence[object]) -> Figure:
    """Counts of true (down) against predicted classes, shaded by their share of the true class."""
    counts = np.asarray(matrix)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ticks, names = _ticks(classes)
    room = inches_for(names)
    side = min(1.2 + 0.35 * len(classes), 4.4, WIDTH - room - 0.8)
    upright = room < side / len(ticks)
    left = (WIDTH - side + room + 0.4) / 2
    margins = Margins(left, right=WIDTH - left - side, top=0.15, bottom=0.5 if upright else room + 0.4)
    figure, (axes,) = new_sheet([""], panel_height=side, margins=margins)
    # The square root keeps rare mistakes visible.
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    axes.set_xticks(ticks, names, rotation=0 if upright else 90)
    axes.set_yticks(ticks, names)
    axes.set(xlabel="Predicted class", ylabel="True class")
    if len(classes) <= _MOST_CLASSES_WITH_COUNTS:
        for row, column in np.argwhere(counts):
            color = "white" if shares[row, column] > 0.4 else "black"
            axes.text(int(column), int(row), str(counts[row, column]), color=color, size=8, ha="center", va="center")
    return figure


def to_unit_range(images: np.ndarray, reference: np.ndarray | None) -> np.ndarray:
    """Map the reference's range, or else each image's own, to [0, 1]."""
    images = np.asarray(images, np.float32)
    if reference is None:
        low, high = images.min((1, 2, 3), keepdims=True), images.max((1, 2, 3), keepdims=True)
    else:
        low, high = np.float32(reference.min()), np.float32(reference.max())
    return np.clip((images - low) / np.where(high > low, high - low, 1), 0, 1)


def _mosaic(images: np.ndarray) -> np.ndarray:
    """Tile images in a rough square, with white lines between them."""
    if images.shape[3] != 3:  # Channels that are not colours, such as a stereo pair, lie side by side.
        images = np.concatenate(np.split(images, images.shape[3], axis=3), axis=2)
    n, height, width, channels = images.shape
    columns = min(n, math.ceil(math.sqrt(n * height / width)))
    rows = math.ceil(n / columns)
    tiles = np.pad(images, [(0, rows * columns - n), (0, 1), (0, 1), (0, 0)], constant_values=1)
    tiles = tiles.reshape(rows, columns, height + 1, width + 1, channels).swapaxes(1, 2)
    return tiles.reshape(rows * (height + 1), columns * (width + 1), channels)


def _ticks(names: Sequence[object], most: int = _MOST_NAMES) -> tuple[range, list[str]]:
    """Positions and labels of evenly spaced names, as many as can be read."""
    positions = range(0, len(names), math.ceil(len(names) / most))
    return positions, [literal(names[position], 24) for position in positions]


def _class_style(code: int) -> dict[str, Any]:
    look = series_style(code) if code >= 0 else {"color": "0.65", "marker": "o"}
    return look | {"linestyle": "none", "markeredgewidth": 0}
