"""The end of a sweep: the chosen pipeline, and the files that describe it."""

import functools
import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxufl.compute import memory
from jaxufl.compute.blocks import Rows, blocks
from jaxufl.compute.executor import shared_executor
from jaxufl.data import atomic_path, write_csv
from jaxufl.estimators import Raw, Spectra
from jaxufl.estimators.learner import fitted_step
from jaxufl.estimators.pipeline import Pipeline, pipeline_of
from jaxufl.storage.folder import MODEL, RESULTS, ROWS, SPLIT, SUMMARY, TEST_PREDICTIONS, VIEWS
from jaxufl.storage.models import save
from jaxufl.storage.packing import Unsavable
from jaxufl.storage.runs import write_json
from jaxufl.sweeps.answers import answer_rows, parts_of
from jaxufl.sweeps.exhibits import exhibits
from jaxufl.sweeps.process import ONE_BLAS_THREAD
from jaxufl.sweeps.result import SweepResult, draw_report
from jaxufl.sweeps.run import Run
from jaxufl.sweeps.summary import summarise
from jaxufl.sweeps.views import make_views
from jaxufl.tasks.base import Conclusion
from jaxufl.tasks.differences import METRICS, paired_differences
from jaxufl.tasks.trial import Trial

_BLOCK_VALUES = 1 << 22


def conclude(run: Run, trial: Trial, n_clusters: int | None) -> SweepResult:
    """`trial` is the first repeat's, whose pipelines the run kept."""
    summary, task = summarise(run.state, complete=True), run.task
    key = summary["best"]["method"], summary["best"]["k"]
    scored, (predictions, validated) = run.pipeline(*key), run.predictions(*key)
    seen = trial.seen_by(fitted_step(scored.steps[0]))
    features_of = functools.partial(_features_of, seen, scored, run.features.pop(key, ()))

    def finish() -> tuple[Conclusion, Pipeline, pd.DataFrame]:
        memory.release_freed_memory()
        conclusion = task.conclude(seen, features_of, scored.classifier, predictions)
        best = pipeline_of(scored.recipe, scored.steps, conclusion.classifier, scored.classes)
        judge = task.judge(seen, features_of, scored.classifier, conclusion.classifier, validated)
        memory.release_freed_memory()
        rows, best.atlas = answer_rows(task, trial, seen, best, features_of, judge, n_clusters)
        memory.release_freed_memory()
        return conclusion, best, rows

    with ONE_BLAS_THREAD, shared_executor() as executor:
        finishing = executor.submit(finish)
        if run.store.out is not None:  # Matplotlib is slow to import, and this thread has nothing else to do.
            importlib.import_module("jaxufl.report.page")
        conclusion, best, rows = finishing.result()
    notes = [*summary["notes"], *conclusion.notes]
    if n_blank := rows["cluster"].isna().sum():
        notes.append(f"{ROWS} has no answers for {n_blank:,} rows that the network had no time for: use predict.")
    summary |= {**conclusion.summary, "notes": notes, "model_holds": _held_rows(best)}
    summary["differences"] = _differences(run, trial, key, predictions)
    summary["n_clusters"] = int(best.surveyed_atlas().clusters.max()) + 1
    result = SweepResult(run.state.table, summary, best, rows)
    if (out := run.store.out) is not None:
        summary["folder"] = str(out)
        views = make_views(best, seen, conclusion.test_table) | exhibits(rows, best, trial)
        _write_files(out, result, views, {ROWS: rows} | _row_tables(trial, conclusion.test_table))
    return result


def _features_of(trial: Trial, model: Pipeline, kept: Sequence[Rows], rows: np.ndarray) -> np.ndarray:
    """The features of these rows of the data set. Those of the labelled and the test rows may have been `kept`."""
    if not kept:
        return model.features(trial.rows(rows))
    parts = trial.split.labeled, trial.split.test
    owner, place = np.full(len(trial.dataset.y), -1), np.zeros(len(trial.dataset.y), int)
    for index, part in enumerate(parts):
        owner[part], place[part] = index, np.arange(len(part))
    features = memory.empty((len(rows), kept[0].shape[1]))
    if len(new := np.flatnonzero(owner[rows] < 0)):
        features[new] = model.features(trial.rows(rows[new]))
    for index, known in enumerate(kept):
        at = np.flatnonzero(owner[rows] == index)
        for some in (at[each] for each in blocks((len(at), features.shape[1]), _BLOCK_VALUES)):
            features[some] = known[place[rows[some]]]
    return features


def _differences(run: Run, trial: Trial, winner: tuple[str, int], predictions: Any) -> list[dict[str, Any]]:
    """Each other method, at its own best K, against the winner."""
    points = [point[0].key[:2] for point in run.task.choose_for_each_method(run.state.listed_rows)]
    others = [point for point in points if point[0] != winner[0]]
    if not others or predictions is None or not len(predictions) or run.task.metric_name not in METRICS:
        return []
    theirs: list[Any] = [run.predictions(*each)[0] for each in others]
    found = paired_differences(run.task.metric_name, trial.y_test, trial.test_units, predictions, theirs)
    return [
        {"method": method, "k": k, "difference": difference, "interval": interval}
        for (method, k), (difference, interval) in zip(others, found, strict=True)
    ]


def _held_rows(pipeline: Pipeline) -> str | None:
    """What the model gives away of single training rows: the "rows" or parts of them, their "features", or nothing."""
    learners = [learner for step in pipeline.steps for learner in fitted_step(step).learners]
    if any(getattr(getattr(learner, "model", None), "holds_rows", False) for learner in learners):
        return "rows"
    if pipeline.classifier is not None and pipeline.classifier.rule.holds_rows:
        return "rows" if all(isinstance(step, Raw | Spectra) for step in pipeline.steps) else "features"
    return None


def _write_files(out: Path, result: SweepResult, views: dict[str, Any], tables: dict[str, pd.DataFrame]) -> None:
    notes: list[Any] = result.summary["notes"]
    try:
        save(result.best, out / MODEL)
    except Unsavable as error:
        (out / MODEL).unlink(missing_ok=True)  # An earlier winner's is still under models/.
        notes.append(f"No {MODEL} was written: {error}")
    for name, table in ({RESULTS: result.table} | tables).items():
        try:
            write_csv(table, out / name)
        except PermissionError:  # On Windows, a file that is open in Excel cannot be replaced.
            notes.append(f"{name} is open in another program and is out of date: close it, and sweep again.")
    with atomic_path(out / VIEWS) as temporary:
        np.savez(temporary, **views)
    write_json(out / SUMMARY, result.summary)
    draw_report(out)


def _row_tables(trial: Trial, test_table: pd.DataFrame | None) -> dict[str, pd.DataFrame]:
    tables = {SPLIT: parts_of(trial)}
    if test_table is not None:
        names = tables[SPLIT].drop(columns="part").iloc[trial.split.test]
        tables[TEST_PREDICTIONS] = names.reset_index(drop=True).join(test_table)
    return tables
