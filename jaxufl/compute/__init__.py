"""How work is laid out: padded widths, rows in blocks, memory, threads, devices, precision and cheap noise."""
