"""The page's map of the rows, and its galleries. Their pictures are the tiles of one image."""

import io
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from jaxufl.report.pictures import to_unit_range
from jaxufl.report.sheet import series_style

_TILES_A_LINE = 25
_CURVE_SIZE = 96, 56
_MAP_WIDTH, _MAP_HEIGHT, _MAP_MARGIN = 720, 480, 12
_MOST_IN_LEGEND = 20

GALLERIES = {
    "mistakes": ("The worst mistakes", "Test rows on which the model is most surely wrong, or whose label is."),
    "doubtful": ("Labels to check", "Training rows whose label is most at odds with a model that had not seen them."),
    "outliers": ("The most unusual rows", "A score over 4 is far from the other rows."),
    "to_label": ("Rows to label next", "Label these first, and run the same sweep again. rows.csv ranks more."),
}


class Sprite(NamedTuple):
    """A JPEG of tiles, and how many lie across and down."""

    content: bytes
    aspect: float
    across: int
    down: int


def exhibited(views: Mapping[str, np.ndarray], is_regression: bool) -> dict[str, Any]:
    """What the page's template takes; nothing for a run without these views."""
    if "shown_name" not in views:
        return {}
    columns = {name.removeprefix("shown_"): values for name, values in views.items() if name.startswith("shown_")}
    sprite = _sprite(columns)
    has_classes = not is_regression and (columns["prediction"] != "").any()
    groups = (
        np.where(columns["label"] == "", columns["prediction"], columns["label"]) if has_classes else columns["cluster"]
    )
    colours = {group: series_style(index)["color"] for index, group in enumerate(_in_order(groups))}
    places = _fitted(np.column_stack([columns["map_x"], columns["map_y"]]))

    def row(index: int) -> dict[str, Any]:
        fields = {name: columns[name][index] for name in ("name", "label", "prediction", "confidence", "cluster")}
        fields |= {"outlier": columns["outlier"][index], "place": places[index], "colour": colours[groups[index]]}
        fields["cells"] = columns["cells"][index] if "cells" in columns else ()
        return fields | {"tile": sprite and _position(index, sprite)}

    rows = list(map(row, range(len(groups))))
    chosen = {name: views[f"gallery_{name}"] for name in GALLERIES}
    return {
        "sprite": sprite,
        "map_rows": rows,
        "map_size": (_MAP_WIDTH, _MAP_HEIGHT),
        "map_colours": "label or, without one, prediction" if has_classes else "cluster",
        "legend": colours if len(colours) <= _MOST_IN_LEGEND else {},
        "galleries": [
            (name, *GALLERIES[name], [rows[at] for at in each]) for name, each in chosen.items() if len(each)
        ],
        "cell_names": views["important_columns"][: columns["cells"].shape[1]] if "cells" in columns else (),
    }


def _in_order(groups: np.ndarray) -> list[str]:
    return sorted(set(groups.tolist()), key=lambda name: (len(name) if name.isdigit() else math.inf, name))


def _fitted(places: np.ndarray) -> np.ndarray:
    """Into the map. A few wild rows are drawn at its edge, so that they do not squeeze the others."""
    low, high = np.quantile(places, [0.005, 0.995], axis=0)
    shares = ((places - low) / np.where(high > low, high - low, 1)).clip(-0.015, 1.015)
    return (_MAP_MARGIN + shares * (np.array([_MAP_WIDTH, _MAP_HEIGHT]) - 2 * _MAP_MARGIN)).round(1)


def _position(index: int, sprite: Sprite) -> str:
    """A tile's background-position."""
    line, column = divmod(index, sprite.across)
    return f"{column / max(sprite.across - 1, 1):.3%} {line / max(sprite.down - 1, 1):.3%}"


def _sprite(columns: Mapping[str, np.ndarray]) -> Sprite | None:
    if "image" in columns:
        images = columns["image"] if columns["image"].shape[3] == 3 else columns["image"][..., 0]
        tiles = [Image.fromarray(each) for each in (255 * to_unit_range(images, images)).astype(np.uint8)]
    elif "curve" in columns:
        tiles = list(map(_drawn, columns["curve"]))
    else:
        return None
    (width, height), down = tiles[0].size, math.ceil(len(tiles) / _TILES_A_LINE)
    sheet, file = Image.new("RGB", (_TILES_A_LINE * width, down * height)), io.BytesIO()
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (index % _TILES_A_LINE * width, index // _TILES_A_LINE * height))
    sheet.save(file, "JPEG", quality=90)
    return Sprite(file.getvalue(), width / height, _TILES_A_LINE, down)


def _drawn(curve: np.ndarray) -> Image.Image:
    tile, (width, height) = Image.new("RGB", _CURVE_SIZE, "white"), _CURVE_SIZE
    heights = height - 4 - (height - 8) * (curve - curve.min()) / (np.ptp(curve) or 1)
    points = np.column_stack([np.linspace(2, width - 3, len(curve)), heights])
    ImageDraw.Draw(tile).line(points.ravel().tolist(), series_style(0)["color"])
    return tile
