"""The end of a sweep: the chosen pipeline, its test scores by class, and the files that describe it."""

import dataclasses
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from jaxufl.data import atomic_path, write_csv
from jaxufl.estimators.pipeline import Pipeline
from jaxufl.estimators.storage import can_save, save
from jaxufl.estimators.svm_settings import SVMSettings
from jaxufl.estimators.svm_training import SVMTrainer
from jaxufl.sweeps import metrics
from jaxufl.sweeps.plan import LIBSVM_MOST_ROWS
from jaxufl.sweeps.result import SweepResult, draw_report
from jaxufl.sweeps.rows import Row
from jaxufl.sweeps.run import Run
from jaxufl.sweeps.store import MODEL, SUMMARY, VIEWS, write_json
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
        summary["refit_on_all_labels"] = _may_refit(trial, row)
        if summary["refit_on_all_labels"]:
            pipeline = _refit_on_every_label(pipeline, row, trial, balanced=run.metric != "accuracy")
        if not pipeline.trained_classifier().converged:
            summary["notes"] = [
                *summary["notes"],
                "The saved model's SVM stopped before it converged: try a lower --c.",
            ]
    if out is not None:
        _write_files(out, pipeline, trial, predictions, summary)
    return SweepResult(run.state.table, summary, pipeline)


def _test_scores(trial: Trial, predictions: np.ndarray) -> dict[str, Any]:
    classes = trial.dataset.classes
    counts = metrics.confusion(trial.y_test, predictions, len(classes))
    return {
        "balanced_accuracy": metrics.score("balanced_accuracy", trial.y_test, predictions),
        "confusion": counts.tolist(),
        "per_class": pd.DataFrame({"label": classes} | metrics.per_class(counts)).to_dict("records"),
    }


def _may_refit(trial: Trial, row: Row) -> bool:
    """Not with the user's own test rows, nor past `n_labeled`, nor on far more rows than the SVM was chosen for."""
    split = trial.split
    uses_all = len(split.labeled) == np.count_nonzero(trial.dataset.y[split.learn] >= 0)
    practical = row.classifier == "linear_svm" or len(split.test) <= max(len(split.labeled), LIBSVM_MOST_ROWS)
    return bool(split.held_out and uses_all and practical)


def _refit_on_every_label(pipeline: Pipeline, row: Row, trial: Trial, balanced: bool) -> Pipeline:
    rows, scored = np.union1d(trial.split.labeled, trial.split.test), pipeline.trained_classifier()
    settings = SVMSettings(row.classifier, row.svm_scaling, balanced)  # type: ignore[arg-type]
    trainer = SVMTrainer(settings, pipeline.features(trial.rows(rows)), trial.dataset.y[rows], scored.n_classes)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # A note says so.
        classifier = trainer.fit(np.arange(len(rows)), row.c or 1.0, row.gamma or 1.0, start=scored)
    return dataclasses.replace(pipeline, classifier=dataclasses.replace(classifier, sharpness=scored.sharpness))


def _write_files(
    out: Path, pipeline: Pipeline, trial: Trial, predictions: np.ndarray | None, summary: dict[str, Any]
) -> None:
    dataset, split = trial.dataset, trial.split
    if can_save(pipeline):
        save(pipeline, out / MODEL)
    else:
        (out / MODEL).unlink(missing_ok=True)  # An earlier winner's is still under models/.
        summary["notes"] = [
            *summary["notes"],
            f"No {MODEL} was written: the chosen transformer is not jaxufl's.",
        ]
    names = pd.DataFrame({"row": np.arange(len(dataset.x))} | ({} if dataset.ids is None else {"id": dataset.ids}))
    parts = np.full(len(dataset.x), "unused", object)
    parts[split.learn], parts[split.labeled], parts[split.test] = "unlabeled", "train", "test"
    write_csv(names.assign(part=parts), out / "split.csv")
    if predictions is not None:
        labels = {"label": dataset.classes[trial.y_test], "prediction": dataset.classes[predictions]}
        write_csv(names.iloc[split.test].assign(**labels), out / "test_predictions.csv")
    with atomic_path(out / VIEWS) as temporary:
        np.savez(temporary, **make_views(pipeline, trial))  # type: ignore[arg-type]
    write_json(out / SUMMARY, summary)
    draw_report(out)
