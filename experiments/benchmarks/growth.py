"""python -m experiments.benchmarks.growth

How a warm fit and transform grow with ten times the rows, and how long a loaded model takes to predict one."""

import functools
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.base import clone

import jaxufl
from experiments.benchmarks.cases import CASES, Case, make_input
from experiments.benchmarks.timing import timed

_ROWS, _COLUMNS = (10_000, 100_000), 100
_PREDICTORS = (("pca", "svc"), ("dae", "svc"), ("kmeans", "linear_svm"), ("fda_sae", "svc"), ("raw", "rbf"))


def seconds_to_learn(case: Case, n_rows: int) -> float:
    x, y = make_input(n_rows, _COLUMNS)
    x, estimator = case.shaped(x), clone(case.estimator)
    if "epochs" in estimator.get_params():  # By default small data gets more epochs, which would hide the growth.
        estimator.set_params(epochs=2)
    return timed(lambda: Case(estimator, None).by_estimator(x, y, 9)(x))[2]


def milliseconds_to_predict(method: str, classifier: str) -> dict[str, float]:
    x, y = make_input(1000, 30)
    frame = pd.DataFrame(x).add_prefix("x")
    best = jaxufl.sweep(frame, y, methods=[method], ks=[16], classifier=classifier).best
    with tempfile.TemporaryDirectory() as folder:
        jaxufl.save(best, Path(folder, "model.npz"))
        model = jaxufl.load(Path(folder, "model.npz"))
    rows = {"array": x[:1], "DataFrame": frame[:1]}
    return {kind: 1000 * timed(functools.partial(model.predict, row))[2] for kind, row in rows.items()}


def main() -> None:
    latency = {f"{method}, {kind}": milliseconds_to_predict(method, kind) for method, kind in _PREDICTORS}
    print(pd.DataFrame(latency).T.rename_axis("ms for one row").round(2), end="\n\n", flush=True)
    growing = [name for name, case in CASES.items() if case.most_rows is None]
    growth = pd.DataFrame({rows: {name: seconds_to_learn(CASES[name], rows) for name in growing} for rows in _ROWS})
    print(growth.assign(ratio=growth[_ROWS[1]] / growth[_ROWS[0]]).rename_axis("seconds").round(3))


if __name__ == "__main__":
    main()
