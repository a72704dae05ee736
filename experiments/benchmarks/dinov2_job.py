"""python -m experiments.benchmarks.dinov2_job auto|float32 ZIP OUT.npy

jaxufl's side of the DINOv2 benchmark. It reads the photographs as a sweep does: small first, and then at full size."""

import sys
from typing import Any

import numpy as np

from jaxufl import data
from jaxufl.steps import Dinov2


def main(precision: Any, source: str, out: str) -> None:
    dataset, network = data.load(source), Dinov2(precision=precision)
    assert dataset.ids is not None
    np.save(out, network.transform(dataset.rows_at(network.image_size, np.argsort(dataset.ids))))


if __name__ == "__main__":
    main(*sys.argv[1:])
