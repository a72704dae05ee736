"""Figures, the HTML page and the terminal's summary, drawn from plain tables and arrays."""

PAGE = "report.html"
EXPORTS, EXPORT_FORMATS = "exports", ("md", "tex", "pdf", "svg")
FIGURE_FILES = (
    "accuracy.png",
    "columns.png",
    "confusion.png",
    "embedding.png",
    "filters.png",
    "heats.png",
    "inputs.png",
    "labels.png",
    "loadings.png",
    "neighbors.png",
    "objective.png",
    "predicted.png",
    "reconstructions.png",
    "time.png",
    "weights.png",
)
