"""Figures, the HTML page and the terminal's summary, drawn from plain tables and arrays."""

PAGE = "report.html"
FIGURE_FILES = (
    "accuracy.png",
    "columns.png",
    "confusion.png",
    "embedding.png",
    "filters.png",
    "heats.png",
    "inputs.png",
    "loadings.png",
    "neighbors.png",
    "objective.png",
    "predicted.png",
    "reconstructions.png",
    "time.png",
    "weights.png",
)
