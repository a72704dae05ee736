"""The end of a sweep: the chosen pipeline, its test scores by class, and the files that describe it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxufl.data import atomic_path, write_csv
from jaxufl.estimators.storage import Unsavable, save
from jaxufl.sweeps import metrics
from jaxufl.sweeps.folder import MODEL, RESULTS, SPLIT, SUMMARY, TEST_PREDICTIONS, VIEWS
from jaxufl.sweeps.refit import refit_on_every_label
from jaxufl.sweeps.result import SweepResult, draw_report
from jaxufl.sweeps.run import Run
from jaxufl.sweeps.store import write_json
from jaxufl.sweeps.summary import choose, summarise
from jaxufl.sweeps.trial import Trial
from jaxufl.sweeps.views import make_views


def conclude(run: Run, trial: Trial) -> SweepResult:
    """`trial` is the first repeat's, whose pipelines the run kept."""
    out, summary = run.store.out, summarise(run.state, complete=True)
    chosen = choose(run.state.listed_rows)
    if out is not None and not chosen:
        write_json(out / SUMMARY, summary)
    run.check_some_row_succeeded()
    row = chosen[0]
    pipeline, predictions = run.pipeline(row.method, row.k), None
    if pipeline.classifier is not None:
        predictions = run.predictions(row.method, row.k)
        summary["test"] = _test_scores(trial, predictions)
        refitted = refit_on_every_label(pipeline, row, trial, run.metric)
        pipeline, summary["refit_on_all_labels"] = refitted or pipeline, refitted is not None
        if not pipeline.trained_classifier().converged:
            _note(summary, "The saved model's SVM stopped before it converged: try a lower --c.")
    result = SweepResult(run.state.table, summary, pipeline)
    if out is not None:
        _write_files(out, result, trial, predictions)
    return result


def _test_scores(trial: Trial, predictions: np.ndarray) -> dict[str, Any]:
    classes = trial.dataset.classes
    counts = metrics.confusion(trial.y_test, predictions, len(classes))
    return {
        "balanced_accuracy": metrics.score("balanced_accuracy", trial.y_test, predictions),
        "confusion": counts.tolist(),
        "per_class": pd.DataFrame({"label": classes} | metrics.per_class(counts)).to_dict("records"),
    }


def _write_files(out: Path, result: SweepResult, trial: Trial, predictions: np.ndarray | None) -> None:
    try:
        save(result.best, out / MODEL)
    except Unsavable as error:
        (out / MODEL).unlink(missing_ok=True)  # An earlier winner's is still under models/.
        _note(result.summary, f"No {MODEL} was written: {error}")
    for name, table in ({RESULTS: result.table} | _row_tables(trial, predictions)).items():
        try:
            write_csv(table, out / name)
        except PermissionError:  # On Windows, a file that is open in Excel cannot be replaced.
            _note(result.summary, f"{name} is open in another program and is out of date: close it, and sweep again.")
    with atomic_path(out / VIEWS) as temporary:
        np.savez(temporary, **make_views(result.best, trial))  # type: ignore[arg-type]
    write_json(out / SUMMARY, result.summary)
    draw_report(out)


def _row_tables(trial: Trial, predictions: np.ndarray | None) -> dict[str, pd.DataFrame]:
    dataset, split = trial.dataset, trial.split
    names = pd.DataFrame({"row": np.arange(len(dataset.x))} | ({} if dataset.ids is None else {"id": dataset.ids}))
    parts = np.full(len(dataset.x), "unused", object)
    parts[split.learn], parts[split.labeled], parts[split.test] = "unlabeled", "train", "test"
    tables = {SPLIT: names.assign(part=parts)}
    if predictions is not None:
        labels = {"label": dataset.classes[trial.y_test], "prediction": dataset.classes[predictions]}
        tables[TEST_PREDICTIONS] = names.iloc[split.test].assign(**labels)
    return tables


def _note(summary: dict[str, Any], note: str) -> None:
    summary["notes"] = [*summary["notes"], note]
