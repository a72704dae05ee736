"""Scripts that reproduce the three studies and improve on them."""
