"""Each paper's protocol and published figures, as configured sweeps."""
