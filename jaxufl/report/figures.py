"""Every figure that a sweep or a study draws, and the two ways to keep one."""

from jaxufl.report.pictures import bars, confusion, heat_map, image_grid, scatter
from jaxufl.report.plots import curves, curves_in_panels, score_against_time
from jaxufl.report.sheet import save, to_png

__all__ = [
    "bars",
    "confusion",
    "curves",
    "curves_in_panels",
    "heat_map",
    "image_grid",
    "save",
    "scatter",
    "score_against_time",
    "to_png",
]
