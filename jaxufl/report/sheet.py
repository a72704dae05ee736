"""The sheet that figures are drawn on: panels above a legend, placed by arithmetic.

Matplotlib's layout engines render a figure twice, so margins are given in inches instead.
"""

import io
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from jaxufl.data.writing import write_bytes
from jaxufl.report.lettering import fallback_fonts, inches_for, literal

WIDTH = 6.6  # Inches: narrow enough for the lettering to be legible on a phone.
_DPI = 130
_LEGEND_ROW_HEIGHT = 0.2
_LEGEND_SYMBOL_WIDTH = 0.55

# Grey is left out: it stands for raw features and for unlabelled rows.
_COLORS = [
    *(to_hex(colormaps["tab10"](index)) for index in (0, 1, 2, 3, 4, 5, 6, 8, 9)),
    *(to_hex(colormaps["tab20b"](index)) for index in (0, 10, 4, 16, 14, 3)),
]
_MARKERS = "os^DPX<>"


class Margins(NamedTuple):
    """Inches around each panel."""

    left: float = 0.85
    right: float = 0.2
    top: float = 0.35
    bottom: float = 0.6


class Sheet(Figure):
    """A figure that copes with any script, and shows itself in a notebook without pyplot."""

    def draw(self, renderer: RendererBase) -> None:
        for text in self.findobj(Text):
            if not text.get_text().isascii():
                text.set_fontfamily(["DejaVu Sans", *fallback_fonts()])
        with warnings.catch_warnings():
            # A character that no font has is drawn as a box, which says as much as a warning for each.
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return to_png(self)


def new_sheet(
    titles: Sequence[str],
    *,
    panel_height: float,
    margins: Margins,
    columns: int = 1,
    legend: Sequence[Line2D] = (),
    projection: str | None = None,
) -> tuple[Figure, list[Axes]]:
    """A figure with a panel for each title, in reading order."""
    labels = [literal(entry.get_label()) for entry in legend]
    legend_columns = max(1, int(WIDTH / (inches_for(labels) + _LEGEND_SYMBOL_WIDTH)))
    legend_height = _LEGEND_ROW_HEIGHT * math.ceil(len(labels) / legend_columns) + 0.1
    cell_width, cell_height = WIDTH / columns, margins.top + panel_height + margins.bottom
    height = cell_height * math.ceil(len(titles) / columns) + legend_height

    figure = Sheet(figsize=(WIDTH, height), dpi=_DPI)
    panels = []
    for index, title in enumerate(titles):
        row, column = divmod(index, columns)
        box = (
            (column * cell_width + margins.left) / WIDTH,
            1 - (row * cell_height + margins.top + panel_height) / height,
            (cell_width - margins.left - margins.right) / WIDTH,
            panel_height / height,
        )
        axes = figure.add_axes(box, projection=projection)
        axes.set_title(literal(title, 76 // columns), fontsize=10.5, y=1)  # Giving y saves measuring.
        axes.tick_params(labelsize=9)
        panels.append(axes)
    if legend:
        figure.legend(legend, labels, loc="lower center", ncols=legend_columns, fontsize=9, frameon=False)
    return figure, panels


def series_style(index: int) -> dict[str, Any]:
    """A colour and a marker; the first 120 pairs all differ."""
    return {"color": _COLORS[index % len(_COLORS)], "marker": _MARKERS[index % len(_MARKERS)]}


def legend_entry(label: str, **style: Any) -> Line2D:
    entry = Line2D([], [], **style)
    entry.set_label(label)
    return entry


def to_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", pil_kwargs={"compress_level": 3})
    return buffer.getvalue()


def save(figure: Figure, path: Path) -> None:
    """Write the figure as a PNG file."""
    write_bytes(to_png(figure), path)
