"""Speed and accuracy beside the best alternatives. The peers need `pip install ".[benchmarks]"`."""
