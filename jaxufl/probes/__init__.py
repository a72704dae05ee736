"""Probes: the classifiers that features are scored with. A new one is a file here and a row in this table.

Flags are checked against the table, so it imports nothing until a probe is asked for.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jaxufl.probes.base import Probe

PROBES = {
    "svc": "libsvm.LinearSVC",
    "rbf": "libsvm.RBFSVC",
    "linear_svm": "squared_hinge.SquaredHinge",
    "ridge": "ridge.Ridge",
    "kernel_ridge": "kernel_ridge.KernelRidge",
    "propagation": "propagation.Propagation",
    "logistic": "logistic.Logistic",
    "knn": "knn.NearestNeighbors",
}


def probe_class(name: str) -> "type[Probe]":
    module, _, attribute = PROBES[name].partition(".")
    return getattr(importlib.import_module(f"{__name__}.{module}"), attribute)
