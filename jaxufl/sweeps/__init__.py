"""The sweep: plan candidates, run them, choose on validation rows, resume."""
