"""One self-contained HTML page about a sweep, and its figures as files."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxufl.data.writing import write_bytes
from jaxufl.report import PAGE, exports, figures, series, tables
from jaxufl.report.exhibits import exhibited
from jaxufl.report.plots import heat_curves, result_curves
from jaxufl.report.sentences import answer, is_share, metric_name, rows_in_model, usage
from jaxufl.report.tables import TEXT_HEADINGS, in_every_repeat, readable

_AXIS = "Position along the row"
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("jaxufl.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters["base64"] = lambda content: base64.b64encode(content).decode("ascii")
_TEMPLATES.filters["percent"] = lambda score: "" if pd.isna(score) else f"{score:.1%}"


def write_report(out: Path, table: pd.DataFrame, summary: Mapping[str, Any], views: Mapping[str, np.ndarray]) -> Path:
    """Write `report.html` and its figures into `out` from whatever is there, and return the page's path."""
    drawn = [*_plots(table, summary), *_pictures(summary, views)]
    images = {name: figures.to_png(figure) for name, figure in drawn}
    page = _TEMPLATES.get_template("report.html").render(
        summary=summary,
        answer=answer(summary),
        rows_in_model=rows_in_model(summary),
        metric=metric_name(summary),
        images=images,
        results=readable(table, summary),
        by_labels=tables.by_labels(summary),
        differences=tables.differences(summary),
        text_headings=TEXT_HEADINGS,
        usage=usage(summary),
        **exhibited(views, summary.get("task") == "regression"),
    )
    out.mkdir(parents=True, exist_ok=True)
    for name, image in images.items():
        write_bytes(image, out / f"{name}.png")
    # A file name that is not valid Unicode must not cost the whole report.
    return write_bytes(page.encode("utf-8", errors="replace"), out / PAGE)


def export(
    out: Path, table: pd.DataFrame, summary: Mapping[str, Any], views: Mapping[str, np.ndarray], formats: Sequence[str]
) -> list[Path]:
    """Writes the report's tables as "md" or "tex", and its figures as "pdf" or "svg", into `out`."""
    cells = {
        "results": readable(table, summary),
        "labels": tables.by_labels(summary),
        "differences": tables.differences(summary),
    }
    cells = {name: each.reset_index(drop=True) for name, each in cells.items() if not each.empty}
    return exports.write(out, cells, dict([*_plots(table, summary), *_pictures(summary, views)]), formats)


def _plots(table: pd.DataFrame, summary: Mapping[str, Any]) -> Iterator[tuple[str, Figure]]:
    filled = table.dropna(axis="columns", how="all")
    if "test_score" in filled:
        yield "accuracy", result_curves(table, summary)
        labels: dict[str, Any] = {"ylabel": f"Test {metric_name(summary)}", "percent": is_share(summary)}
        yield "time", figures.score_against_time(in_every_repeat(table), y="test_score", **labels)
    elif "val_score" in filled:
        yield "neighbors", result_curves(table, summary)
    if summary.get("by_labels"):
        points, label = pd.DataFrame(summary["by_labels"]), f"Test {metric_name(summary)}"
        yield (
            "labels",
            figures.curves(
                points, x="n_labeled", y="test_score", xlabel="Labels", ylabel=label, percent=is_share(summary)
            ),
        )
    if summary.get("heats"):
        yield "heats", heat_curves(summary)
    if "objective" in filled and "test_score" not in filled:
        yield "objective", figures.curves(in_every_repeat(table), y="objective")


def _pictures(summary: Mapping[str, Any], views: Mapping[str, np.ndarray]) -> Iterator[tuple[str, Figure]]:
    classes = summary["data"].get("classes") or []
    if "importances" in views:
        yield "columns", figures.bars(views["important_columns"].tolist(), views["importances"])
    if "predicted" in views:
        yield "predicted", series.predicted_against_true(*views["predicted"].T)
    if "signals" in views:
        yield "inputs", series.lines(views["signals"], views["axis"], _AXIS, "row")
    if "loadings" in views:
        yield "loadings", series.lines(views["loadings"], views["axis"], _AXIS, "feature")
    if "windows" in views:
        yield "filters", series.lines(views["windows"], np.arange(views["windows"].shape[1]), "Point", "filter")
    if "filters" in views and views["filters"].ndim == 2:  # Runs of version 0.1.0 hold these, and an embedding.
        columns = views["columns"].tolist() if "columns" in views else None
        yield "weights", figures.heat_map(views["filters"], columns)
    elif "filters" in views:
        yield "filters", figures.image_grid({"": views["filters"]})
    if panels := {name.capitalize(): views[name] for name in ("inputs", "reconstructions") if name in views}:
        name = "reconstructions" if "reconstructions" in views else "inputs"
        yield name, figures.image_grid(panels, common_scale=True)
    if "embedding" in views:
        labels = views.get("embedding_labels", np.full(len(views["embedding"]), -1))
        yield "embedding", figures.scatter({"": views["embedding"]}, labels, classes)
    if summary.get("test"):
        yield "confusion", figures.confusion(summary["test"]["confusion"], classes)
