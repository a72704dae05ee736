"""python -m experiments.benchmarks.signals [--jobs=aeon,speed,files,regression] [--folder=FOLDER]

aeon: the default sweep on the sets that aeon ships, beside MiniRocket and MultiRocket-Hydra.
speed: the signal method's fit and predict beside MiniRocket's, as whole processes on a small set, warm on a large one.
files: the default sweep on each .npz in FOLDER, with its X, y, X_test and y_test.
regression: the default sweep on FOLDER/tecator.csv and on scikit-learn's diabetes data, beside tuned regressors."""

import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import flags
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import jaxufl
from experiments.benchmarks import signal_job
from experiments.benchmarks.processes import run
from jaxufl import data
from jaxufl.cli import script

SHIPPED = ["ArrowHead", "BasicMotions", "Covid3Month_disc", "GunPoint", "ItalyPowerDemand", "JapaneseVowels"]
SHIPPED += ["PickupGestureWiimoteZ", "UnitTest"]

FLAGS = flags.FlagValues()
flags.DEFINE_list("jobs", "aeon,speed", "Any of aeon, speed, files, regression.", FLAGS)
flags.DEFINE_string("folder", ".", "The folder of .npz files and tecator.csv.", FLAGS)


def shipped(name: str) -> dict[str, np.ndarray]:
    """Every side gets these same arrays, in which a series that ends early holds its last value."""
    package: Any = importlib.util.find_spec("aeon")
    stem = Path(package.origin).parent / "datasets" / "data" / name / name
    dataset = data.load(f"{stem}_TRAIN.ts", f"{stem}_TEST.ts")
    x, is_test = np.moveaxis(dataset.x, 1, 2), np.asarray(dataset.is_test)
    return {"X": x[~is_test], "y": dataset.y[~is_test], "X_test": x[is_test], "y_test": dataset.y[is_test]}


def swept(x: np.ndarray, y: np.ndarray, x_test: np.ndarray, y_test: np.ndarray, **options: Any) -> dict[str, Any]:
    """It is scored on every test row, those that repeat a training row included, as published figures are."""
    result = jaxufl.sweep(x, y, X_test=x_test, y_test=y_test, **options)
    return {"winner": result.summary["best"]["method"], "jaxufl": 100 * result.best.score(x_test, y_test)}


def beside_aeon() -> Iterator[dict[str, Any]]:
    for name in SHIPPED:
        x, y, x_test, y_test = shipped(name).values()
        peers = {peer: signal_job.by_aeon(peer, x, y, x_test) == y_test for peer in ("minirocket", "hydra")}
        ours = swept(x, y, x_test, y_test, input="signal")
        yield {"set": name} | ours | {peer: 100 * hits.mean() for peer, hits in peers.items()}


def files() -> Iterator[dict[str, Any]]:
    for path in sorted(Path(FLAGS.folder).glob("*.npz")):
        yield {"set": path.stem} | swept(*(np.load(path)[part] for part in ("X", "y", "X_test", "y_test")))


def noisy_bursts() -> dict[str, np.ndarray]:
    """5,000 training series of 1,000 steps. The class is the frequency of one faint burst."""
    generator, y = np.random.default_rng(1), np.arange(6000) % 5
    time, phases = np.arange(1000) - generator.uniform(100, 900, (6000, 1)), generator.uniform(0, 7, (6000, 1))
    x = np.exp(-((time / 30) ** 2)) * np.sin(time * (0.1 + 0.04 * y[:, None]) + phases)
    x = (x + 0.5 * generator.normal(size=x.shape)).astype(np.float32)
    return {"X": x[:5000], "y": y[:5000], "X_test": x[5000:], "y_test": y[5000:]}


def speed() -> Iterator[dict[str, Any]]:
    for side in ("jaxufl", "minirocket"):
        with tempfile.TemporaryDirectory() as folder:
            os.environ |= {"NUMBA_CACHE_DIR": folder, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
            small, large = f"{folder}/small.npz", f"{folder}/large.npz"
            for path, arrays in ((small, shipped("GunPoint")), (large, noisy_bursts())):
                np.savez(path, allow_pickle=False, **arrays)
            cases = {"GunPoint, empty cache": [small], "GunPoint, filled cache": [small], "large, warm": [large, "2"]}
            for case, words in cases.items():
                printed, whole, _ = run([signal_job.__name__, side, *words], Path(folder))
                last, accuracy = map(float, printed.split())
                yield {"case": case, "side": side, "seconds": last if words[1:] else whole, "accuracy": 100 * accuracy}


def regression() -> Iterator[dict[str, Any]]:
    tecator = pd.read_csv(Path(FLAGS.folder, "tecator.csv")).to_numpy()
    for name, (x, y) in {
        "Tecator": (tecator[:, :-1], tecator[:, -1]),
        "diabetes": load_diabetes(return_X_y=True),
    }.items():
        rivals = {
            "PLS": GridSearchCV(PLSRegression(), {"n_components": range(1, min(x.shape[1], 20) + 1)}),
            "ridge": RidgeCV(np.logspace(-6, 3, 19)),
            "RBF SVR": GridSearchCV(SVR(), {"C": [10, 100, 1000], "gamma": np.array([0.03, 0.3, 1]) / x.shape[1]}),
        }
        errors = []
        for seed in range(10):
            split = data.make_split(data.from_arrays(x, y), seed=seed)
            train, test = (x[split.learn], y[split.learn]), (x[split.test], y[split.test])
            models = {each: make_pipeline(StandardScaler(), model).fit(*train) for each, model in rivals.items()}
            models["jaxufl"] = jaxufl.sweep(*train, X_test=test[0], y_test=test[1], seed=seed).best
            errors += [
                {each: root_mean_squared_error(test[1], model.predict(test[0])) for each, model in models.items()}
            ]
        yield (
            {"set": name}
            | pd.DataFrame(errors).mean().to_dict()
            | {"standard error": pd.DataFrame(errors)["jaxufl"].sem()}
        )


def main() -> None:
    jobs = {"aeon": beside_aeon, "speed": speed, "files": files, "regression": regression}
    if unknown := set(FLAGS.jobs) - set(jobs):
        raise ValueError(f"There is no job {unknown.pop()!r}.")
    for job in FLAGS.jobs:
        print(pd.DataFrame(jobs[job]()).round(2).to_string(index=False), end="\n\n", flush=True)


if __name__ == "__main__":
    script.run(main, FLAGS, __doc__, sys.argv[1:])
