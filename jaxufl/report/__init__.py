"""Figures, the HTML page and the terminal's summary, drawn from plain tables and arrays."""
