"""How work is laid out: padded widths, chunks of rows, threads and cheap noise."""
