"""Pictures of signals, and of a regression's predictions."""

import numpy as np
from matplotlib.figure import Figure

from jaxufl.report.sheet import WIDTH, Margins, legend_entry, new_sheet, series_style

_MOST_CHANNELS = 4


def lines(curves: np.ndarray, axis: np.ndarray, xlabel: str, noun: str) -> Figure:
    """Curves of shape (n, length, channels) over `axis`, with a panel for each of the first channels."""
    n_panels = min(curves.shape[2], _MOST_CHANNELS)
    titles = [f"Channel {index + 1}" if curves.shape[2] > 1 else "" for index in range(n_panels)]
    styles = [{"color": series_style(index)["color"], "linewidth": 1.1} for index in range(len(curves))]
    legend = [legend_entry(f"{noun} {index + 1}", **style) for index, style in enumerate(styles)]
    height, columns = (2.6, 1) if n_panels == 1 else (1.5, 2)
    figure, panels = new_sheet(titles, panel_height=height, margins=Margins(left=0.65), columns=columns, legend=legend)
    for channel, axes in enumerate(panels):
        for curve, style in zip(curves, styles, strict=True):
            axes.plot(axis, curve[:, channel], **style)
        axes.set(xlabel=xlabel, xlim=(axis[0], axis[-1]) if len(axis) > 1 else None)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def predicted_against_true(true: np.ndarray, predicted: np.ndarray) -> Figure:
    """A point for each row, and the line on which the two are equal."""
    side = 3.6
    margins = Margins(left=(WIDTH - side) / 2 + 0.3, right=(WIDTH - side) / 2 - 0.3, top=0.15)
    figure, (axes,) = new_sheet([""], panel_height=side, margins=margins)
    ends = min(true.min(), predicted.min()), max(true.max(), predicted.max())
    axes.plot(ends, ends, color="0.6", linewidth=1)
    axes.plot(true, predicted, linestyle="none", markersize=4, markeredgewidth=0, alpha=0.7, **series_style(0))
    axes.set(xlabel="True value", ylabel="Predicted value")
    axes.spines[["top", "right"]].set_visible(False)
    return figure
