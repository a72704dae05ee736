"""Probes: the classifiers and regressors that features are scored with. A new one is a file and a row in a table.

Flags are checked against the tables, so nothing is imported until a probe is asked for.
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
    "nystroem": "nystroem.Nystroem",
    "propagation": "propagation.Propagation",
    "logistic": "logistic.Logistic",
    "knn": "knn.NearestNeighbors",
}
REGRESSION_PROBES = {
    "ridge": "regression.RidgeRegression",
    "svr": "regression.LinearSVR",
    "rbf": "regression.RBFSVR",
    "kernel_ridge": "regression.KernelRidgeRegression",
    "nystroem": "regression.NystroemRegression",
}
NAMES = list(PROBES | REGRESSION_PROBES)


def probe_class(name: str, task: str = "classification") -> "type[Probe]":
    table = REGRESSION_PROBES if task == "regression" else PROBES
    if name not in table:
        raise ValueError(f"This is a {task}, so --classifier must be one of {', '.join(table)}, not {name}.")
    module, _, attribute = table[name].partition(".")
    return getattr(importlib.import_module(f"{__name__}.{module}"), attribute)
