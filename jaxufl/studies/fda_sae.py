"""Fisher analysis on stacked autoencoders, after Chen, Wu and Fan (2017)."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from jaxufl import data
from jaxufl.engine.candidate import Candidate
from jaxufl.probes import probe_class
from jaxufl.report import figures
from jaxufl.storage.folder import RESULTS, STATE
from jaxufl.storage.runs import read_state
from jaxufl.studies.protocol import Findings, check_study_folder, percentages, run_protocol
from jaxufl.sweeps.candidates import at_each_k
from jaxufl.sweeps.defaults import linear_probe
from jaxufl.sweeps.run import Observer, Run
from jaxufl.sweeps.variants import named_methods, variants
from jaxufl.tasks.trial import Sizes, Trial

METHODS = ("raw", "fda", "elm", "fda_elm", "sae", "sae_nn", "fda_sae", "fda_sae_nn", "fisher_sae")
_FEATURES = 100
_C = 10.0
_SCATTERED = ("fda", "fda_sae", "fda_sae_nn")
_DEPTHS = {"activation": ["sigmoid", "tanh", "relu"], "hidden": [(), (256,), (256, 256)]}


@dataclasses.dataclass(frozen=True)
class Problem:
    """One of the paper's sets. Without a `test_fraction`, it keeps the data's own split."""

    source: str
    test_fraction: float | None
    classes: tuple[str, ...] = ()
    elm_units: int = _FEATURES


_THREE, _FOUR = ("0", "1", "2"), ("6", "7", "8", "9")
PROBLEMS = {
    "A": Problem("pendigits", 2 / 3, elm_units=10),
    "A_published": Problem("pendigits", None, elm_units=10),
    "A3": Problem("pendigits", 2 / 3, _THREE, elm_units=10),
    "A4": Problem("pendigits", 2 / 3, _FOUR, elm_units=10),
    "B": Problem("mnist", 1 / 6),
    "B3": Problem("mnist", 1 / 6, _THREE),
    "B4": Problem("mnist", 1 / 6, _FOUR),
    "C": Problem("orl", 0.3),
    "D": Problem("ar", None),
}
# Not the paper's: it needs no download.
EXTRA_PROBLEMS = {"digits3": Problem("digits", 0.3, _THREE), "digits": Problem("digits", 0.3)}


def run(
    datasets: Sequence[str] = tuple(PROBLEMS),
    study: str = "tables",
    *,
    repeats: int = 3,
    seed: int = 0,
    out: Path | None = None,
    observer: Observer | None = None,
    say: Callable[[str], None] = print,
) -> Findings:
    """The paper's tables and scatter plots ("tables"), or the effect of depth and activation ("depth").

    Every method gets the same linear SVM at one C, and runs alone, so that times can be compared.
    """
    problems = PROBLEMS | EXTRA_PROBLEMS
    if study not in ("tables", "depth") or not datasets or not set(datasets) <= set(problems):
        raise ValueError(f"study must be tables or depth, and datasets among {', '.join(problems)}.")
    if out is not None:
        check_study_folder(out)
    parts, drawn = [], {}
    for name in datasets:
        problem = problems[name]
        try:
            dataset = data.load(problem.source, options=data.ReadOptions(classes=problem.classes))
        except FileNotFoundError as error:
            say(f"Skipping {name}. {error}")
            continue
        if problem.test_fraction is not None:
            dataset = dataclasses.replace(dataset, is_test=None)

        def split_for(_: int, seed: int, dataset: data.Dataset = dataset, problem: Problem = problem) -> data.Split:
            return data.make_split(dataset, seed=seed, test_fraction=problem.test_fraction or 0.5, validate=False)

        done = run_protocol(
            dataset,
            split_for,
            lambda sizes, problem=problem: _design(study, problem, sizes),  # type: ignore[misc]
            identity={"study": f"fda_sae {study}", "test_fraction": problem.test_fraction},
            repeats=repeats,
            seed=seed,
            out=out and out / study / name,
            observer=observer,
            overlap=False,
        )
        parts.append(done.state.table.assign(data=name))
        if study == "tables" and len(dataset.classes) in (3, 4):
            drawn[f"scatter_{name}"] = _scatter(done, Trial(dataset, split_for(0, seed)))
    if not parts:
        raise ValueError("None of these data sets could be loaded.")
    rows = pd.concat(parts, ignore_index=True)
    if out is not None:
        folders = sorted(path.parent for path in out.glob(f"*/*/{STATE}"))
        every = [read_state(each).table.assign(data=each.name, study=each.parent.name) for each in folders]
        data.write_csv(pd.concat(every), out / RESULTS)
    tables = {"accuracy" if study == "tables" else study: percentages(rows, "method", "data")}
    return Findings(rows, tables | (_times(rows) if study == "tables" else {}), drawn)


def _design(study: str, problem: Problem, sizes: Sizes) -> list[Candidate]:
    if study == "depth":
        methods = list(variants(named_methods(["fda_sae", "fda_sae_nn"]), _DEPTHS))
    else:
        unregularised = next(variants(named_methods(["fda"]), {"shrinkage": 0.0}))[1]
        methods = [*named_methods(METHODS).items(), ("fda[shrinkage=0]", unregularised)]
    width = max(math.prod(sizes.row_shape), _FEATURES) if study == "tables" else sizes.n_classes
    probe = probe_class(linear_probe(sizes, width))(cs=(_C,))
    return [
        at_each_k(label, method, [problem.elm_units if label.endswith("elm") else _FEATURES], sizes, probe)[0][0]
        for label, method in methods
    ]


def _times(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The fastest repeat's seconds, since the first also compiles."""
    return {
        column: rows.pivot_table(column, "method", "data", "min", sort=False).round(3)
        for column in ("feature_seconds", "classify_seconds")
    }


def _scatter(done: Run, trial: Trial) -> Any:
    shown = slice(None, None, max(1, len(trial.x_test) // 1500))
    ks = {candidate.label: candidate.k for candidate in done.plan.candidates}
    panels = {label: done.pipeline(label, ks[label]).features(trial.x_test[shown]) for label in _SCATTERED}
    return figures.scatter(panels, trial.y_test[shown], trial.dataset.classes.tolist())
