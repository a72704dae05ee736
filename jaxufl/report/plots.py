"""Plots of a results table: scores against K and against time."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count, cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, NullLocator, PercentFormatter

from jaxufl.report.lettering import literal
from jaxufl.report.sentences import is_raw, is_share, metric_name
from jaxufl.report.sheet import Margins, legend_entry, new_sheet, series_style
from jaxufl.report.tables import in_every_repeat, total_seconds

Style = dict[str, Any]

_PUBLISHED: Style = {"linestyle": "--", "linewidth": 1.1, "markerfacecolor": "white"}
_SHORTEST_SECONDS = 1e-3  # Zero has no place on a logarithmic axis.
_MOST_TICKS = 10


def result_curves(table: pd.DataFrame, summary: Mapping[str, Any], ax: Axes | None = None) -> Figure:
    """A sweep's test score against K or, with no labels, its validation score; with the chosen point ringed."""
    table, best = in_every_repeat(table), summary["best"]
    filled = table.dropna(axis="columns", how="all")
    part = "test" if "test_score" in filled else "val"
    if f"{part}_score" not in filled:
        return curves(table, y="objective", ax=ax)
    scores, n_rows = table[f"{part}_score"], summary["data"].get("effective_test_rows")
    if f"{part}_stderr" in filled:
        table = table.assign(error=table[f"{part}_stderr"])
    elif is_share(summary) and n_rows:
        table = table.assign(error=np.sqrt(scores * (1 - scores) / n_rows))
    label = f"Test {metric_name(summary)}" if part == "test" else metric_name(summary).capitalize()
    chosen = best and (best["method"], best["k"])
    return curves(table, y=f"{part}_score", ylabel=label, percent=is_share(summary), ax=ax, chosen=chosen)


def heat_curves(summary: Mapping[str, Any], ax: Axes | None = None) -> Figure:
    heats, label = pd.DataFrame(summary["heats"]), f"Validation {metric_name(summary)} in the heats"
    return curves(heats.sort_values("method"), y="val_score", ylabel=label, percent=is_share(summary), ax=ax)


def curves(
    table: pd.DataFrame,
    *,
    x: str = "k",
    y: str = "test_accuracy",
    published: Mapping[str, Mapping[float, float]] | None = None,
    title: str | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    percent: bool = True,
    ax: Axes | None = None,
    chosen: tuple[str, int] | None = None,
) -> Figure:
    """Each method's mean of `y` against `x`, in a band of one standard deviation over repeats.

    `published` maps a method to its {x: score}, drawn dashed in the method's colour.
    Objectives of different kinds cannot be compared, so each kind gets a panel. `ax`, if it is given, takes the first
    panel. `percent` shows a score as a percentage.
    A column `error` gives bars, and `chosen` is a method and an x to ring.
    """
    published = published or {}
    styles = _method_styles([*table["method"], *published])
    table = table[table[y].notna()]
    panels = {ylabel or _axis_label(y): table}
    if y == "objective" and not table.empty:
        panels = {str(name).capitalize(): rows for name, rows in table.groupby("objective_name", sort=False)}

    legend = [legend_entry(name, **styles[name]) for name in dict.fromkeys([*table["method"], *published])]
    if published:
        legend.append(legend_entry("published", color="0.3", **_PUBLISHED))
    if ax is None:
        figure, all_axes = new_sheet(
            [title or "", *[""] * (len(panels) - 1)],
            panel_height=3.2 if len(panels) == 1 else 2.3,
            margins=Margins(top=0.35 if title else 0.2),
            legend=legend,
        )
    else:
        figure, all_axes = ax.figure.figure, [ax]
        ax.legend(legend, [literal(entry.get_label()) for entry in legend], frameon=False)
    for axes, (label, rows) in zip(all_axes, panels.items(), strict=False):
        grid: set[float] = set()
        for method, runs in rows.groupby("method", sort=False):
            scores = runs.groupby(x, dropna=False)[y].agg(["mean", "std"])
            grid.update(drawn := _draw_curve(axes, str(method), scores, styles[str(method)]))
            if drawn and "error" in runs:
                means, errors = scores["mean"], runs.groupby(x)["error"].mean()
                axes.vlines(drawn, means - errors, means + errors, styles[str(method)]["color"], linewidth=0.8)
            if chosen and chosen[0] == method and chosen[1] in scores.index:
                _ring(axes, chosen[1] if drawn else None, scores["mean"][chosen[1]])
        for method, points in published.items():
            scores = pd.DataFrame({"mean": pd.Series(points).sort_index(), "std": np.nan})
            grid.update(_draw_curve(axes, method, scores, styles[method] | _PUBLISHED))
        _tick_grid(axes, np.array(sorted(grid)))
        _finish(axes, xlabel or _axis_label(x), label, percent and _is_score(y))
    return figure


def curves_in_panels(
    table: pd.DataFrame, *, x: str, published: Mapping[str, Mapping[float, float]], xlabel: str | None = None
) -> Figure:
    """`curves` of test accuracy, with a panel for all methods whose names agree up to the first comma."""
    panels = list(table.groupby(table["method"].str.partition(",")[0], sort=False))
    margins = Margins(left=0.8, right=0.1, top=0.7, bottom=0.7)
    figure, all_axes = new_sheet([""] * len(panels), panel_height=2.0, margins=margins, columns=min(2, len(panels)))
    for axes, (_, rows) in zip(all_axes, panels, strict=True):
        own = {method: points for method, points in published.items() if method in set(rows["method"])}
        curves(rows, x=x, published=own, xlabel=xlabel, ax=axes)
        axes.tick_params("x", labelrotation=45)  # Half a sheet is too narrow for 1200 beside 1600.
        for legend in axes.findobj(Legend):  # Inside so small a panel, it would cross a curve.
            legend.set(loc="lower left", bbox_to_anchor=(-0.05, 0.96))
        for text in axes.findobj(Text):
            text.set_fontsize(8)
    return figure


def score_against_time(
    table: pd.DataFrame,
    *,
    y: str = "test_accuracy",
    published: Mapping[str, tuple[float | None, float]] | None = None,
    ylabel: str | None = None,
    percent: bool = True,
) -> Figure:
    """A point for each method and K: its mean of `y` against its mean time.

    `published` maps a name to (seconds, score); without seconds, the score is a horizontal line.
    """
    published = published or {}
    styles = _method_styles([*table["method"], *published])
    table = table.assign(seconds=total_seconds(table).clip(lower=_SHORTEST_SECONDS))
    table = table.dropna(subset=["seconds", y])

    series: list[tuple[str, Any, Any, Style]] = []
    for method, runs in table.groupby("method", sort=False):
        means = runs.groupby("k")[["seconds", y]].mean()
        style = styles[str(method)] | {"linestyle": "none"}
        series.append((str(method), means["seconds"], means[y], style | {"marker": style["marker"] or "*"}))
    for name, (seconds, score) in published.items():
        shape = {"marker": ""} if seconds is None else {"marker": "*", "markersize": 11, "linestyle": "none"}
        series.append((name, seconds, score, styles[name] | _PUBLISHED | shape))

    legend = [legend_entry(name, **style) for name, _, _, style in series]
    figure, (axes,) = new_sheet([""], panel_height=3.0, margins=Margins(top=0.2), legend=legend)
    axes.set_xscale("log")
    for name, times, scores, style in series:
        if times is None:
            axes.axhline(scores, label=name, **style)
        else:
            axes.plot(times, scores, label=name, **style)
    _tick_logarithmically(axes)
    _finish(axes, "Seconds, features and classifier together", ylabel or _axis_label(y), percent and _is_score(y))
    return figure


def _method_styles(methods: Iterable[str]) -> dict[str, Style]:
    """Styles in order of appearance, so that a method looks the same in each figure of a table."""
    indices, greys = count(), cycle(["0.15", "0.5", "0.7"])
    return {
        method: {"color": next(greys), "marker": "", "linestyle": ":", "markersize": 9}
        if is_raw(method)
        else series_style(next(indices)) | {"markersize": 4.5}
        for method in dict.fromkeys(methods)
    }


def _axis_label(column: str) -> str:
    if column == "k":
        return "Number of features, K"
    return column.replace("val_", "validation_").replace("_", " ").capitalize()


def _draw_curve(axes: Axes, method: str, scores: pd.DataFrame, style: Style) -> Sequence[float]:
    """Draw means and their band, and return the x positions that they take up."""
    mean, spread = scores["mean"].to_numpy(float), scores["std"].to_numpy(float)
    band: Style = {"color": style["color"], "alpha": 0.15, "linewidth": 0}
    if is_raw(method) and len(scores) == 1:
        axes.axhline(mean[0], label=method, **style)
        if spread[0] > 0:
            axes.axhspan(mean[0] - spread[0], mean[0] + spread[0], **band)
        return []
    axes.plot(scores.index, mean, label=method, **style)
    if (spread > 0).any():
        axes.fill_between(scores.index, mean - spread, mean + spread, **band)
    return scores.index.dropna().tolist()


def _ring(axes: Axes, x: float | None, y: float) -> None:
    """A line that has no x is ringed at its end."""
    place: Style = {"transform": axes.get_yaxis_transform()} if x is None else {}
    axes.scatter(0.97 if x is None else x, y, s=170, facecolors="none", edgecolors="black", zorder=4, **place)


def _tick_grid(axes: Axes, grid: np.ndarray) -> None:
    """Tick the grid's own values where they fit, on the scale that spaces them more evenly."""
    if len(grid) == 0:
        axes.set_xticks([])
        return
    geometric = len(grid) > 2 and grid[0] > 0 and _unevenness(np.log(grid)) < _unevenness(grid)
    if geometric:
        axes.set_xscale("log")
        _tick_logarithmically(axes)
    gaps = np.diff(np.log(grid) if geometric else grid)
    if np.all(gaps >= gaps.sum() / (2 * _MOST_TICKS)):
        axes.set_xticks(grid, [f"{value:g}" for value in grid])


def _unevenness(positions: np.ndarray) -> float:
    gaps = np.diff(positions)
    return float(gaps.std() / gaps.mean())


def _tick_logarithmically(axes: Axes) -> None:
    """Plain numbers: the default powers of ten would load Matplotlib's slow formula parser."""
    low, high = axes.get_xlim()
    subs = (1, 2, 3, 4, 5, 7) if high < 10 * low else (1, 2, 5) if high < 1000 * low else (1,)
    axes.xaxis.set_major_locator(LogLocator(subs=subs, numticks=_MOST_TICKS))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")


def _is_score(column: str) -> bool:
    return column.endswith(("accuracy", "score"))


def _finish(axes: Axes, xlabel: str, ylabel: str, in_percent: bool) -> None:
    axes.set(xlabel=literal(xlabel), ylabel=literal(ylabel))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    if in_percent:
        axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))
        _pin_collapsed_points(axes)


def _pin_collapsed_points(axes: Axes) -> None:
    """Cut the axis above scores that would flatten the rest, and write their values on its edge."""
    lines = [line for line in axes.lines if line.get_transform() is axes.transData]
    scores = np.sort([score for line in lines for score in np.asarray(line.get_ydata())])
    floor = _lowest_ordinary_score(scores)
    if floor is None:
        return
    baselines = [float(np.asarray(line.get_ydata()).min()) for line in axes.lines if line not in lines]
    floor, ceiling = min([floor, *baselines]), axes.dataLim.y1
    span = max(ceiling - floor, 0.01)
    bottom = floor - 0.15 * span
    axes.set_ylim(bottom, ceiling + 0.05 * span)
    pinned = [(x, y, line.get_color()) for line in lines for x, y in np.asarray(line.get_xydata()) if y < bottom]
    for index, (x, y, color) in enumerate(pinned):
        beneath = sum(other == x for other, _, _ in pinned[:index])
        axes.plot(x, bottom, "v", color=color, clip_on=False, zorder=3)
        offset = (6, 4 + 10 * beneath)
        text = axes.annotate(f"{y:.1%}", (x, bottom), offset, textcoords="offset points", color=color, size=8)
        text.set_bbox({"color": "white", "pad": 0})


def _lowest_ordinary_score(ascending: np.ndarray) -> float | None:
    """The score above a gap that sets a few others far apart, if there is such a gap."""
    if len(ascending) < 5:
        return None
    for index in range(max(1, len(ascending) // 10), 0, -1):
        gap, range_above = ascending[index] - ascending[index - 1], ascending[-1] - ascending[index]
        if gap > max(range_above, 0.1):
            return float(ascending[index])
    return None
