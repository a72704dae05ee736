"""The rows that the report shows, and the columns that matter most."""

import numpy as np
import pandas as pd

from jaxufl.compute.blocks import sample_rows
from jaxufl.data.encoding import images, quantities
from jaxufl.estimators.pipeline import Pipeline
from jaxufl.tasks.trial import Trial

_A_GALLERY = 12
_MAPPED_ROWS, _MAPPED_PICTURES = 1500, 600
_THUMBNAIL_SIDE, _CURVE_POINTS = 64, 96
_MEASURED_ROWS, _SCREENED_COLUMNS, _RANKED_COLUMNS, _SHOWN_COLUMNS = 256, 30, 12, 4


def exhibits(rows: pd.DataFrame, pipeline: Pipeline, trial: Trial) -> dict[str, np.ndarray]:
    """Arrays for the page. Those called `shown_...` have a value for each row on the map; a gallery indexes them."""
    rows, is_table = rows[rows["cluster"].notna()], trial.sizes.is_table
    galleries = {name: chosen["row"].to_numpy()[:_A_GALLERY] for name, chosen in _galleries(rows, trial).items()}
    sample = rows["row"].to_numpy()[sample_rows(len(rows), _MAPPED_ROWS if is_table else _MAPPED_PICTURES)]
    numbers = np.unique(np.concatenate([sample, *galleries.values()]))
    shown, x = rows.loc[numbers], trial.rows(numbers)

    views = {f"gallery_{name}": np.searchsorted(numbers, chosen) for name, chosen in galleries.items()}
    views |= {f"shown_{name}": _texts(shown[name]) for name in ("label", "prediction", "cluster")}
    views |= {f"shown_{name}": shown[name].to_numpy(float) for name in ("confidence", "outlier", "map_x", "map_y")}
    names = _texts(shown["id"])
    views["shown_name"] = np.where(names == "", [f"row {number}" for number in numbers], names)
    if x.ndim == 4:
        side = min(_THUMBNAIL_SIDE, max(x.shape[1:3]))
        return views | {"shown_image": images.conform(x, images.scaled_shape(x.shape[1:], side))}
    if not is_table:
        points = np.unique(np.linspace(0, x.shape[1] - 1, _CURVE_POINTS).round().astype(int))
        return views | {"shown_curve": x.reshape(*x.shape[:2], -1)[:, points, 0]}
    ranked, strengths = _important_columns(x, shown, pipeline)
    views |= {"important_columns": np.array(pipeline.recipe.feature_names)[ranked], "importances": strengths}
    return views | {"shown_cells": trial.dataset.x[numbers][:, ranked[:_SHOWN_COLUMNS]]}


def _galleries(rows: pd.DataFrame, trial: Trial) -> dict[str, pd.DataFrame]:
    judged = rows[rows["doubt"].notna()].sort_values("doubt", ascending=False, kind="stable")
    if len(trial.dataset.classes):
        judged = judged[judged["label"] != judged["prediction"]]
    return {
        "mistakes": judged[judged["part"] == "test"],
        "doubtful": judged[judged["part"] == "train"],
        "outliers": rows.nlargest(_A_GALLERY, "outlier"),
        "to_label": rows[rows["label_next"].notna()].sort_values("label_next"),
    }


def _texts(column: pd.Series) -> np.ndarray:
    return np.array(
        ["" if pd.isna(value) else f"{value:.5g}" if isinstance(value, float) else str(value) for value in column]
    )


def _important_columns(x: np.ndarray, shown: pd.DataFrame, pipeline: Pipeline) -> tuple[np.ndarray, np.ndarray]:
    """By how far shuffling each moves the predictions or, without labels, by how much of it the clusters explain."""
    is_quantity, predictor = pipeline.recipe.task == "regression", pipeline.classifier
    answers = shown["prediction" if predictor else "cluster"]
    groups = quantities.strata(answers.to_numpy(float)) if is_quantity else pd.factorize(answers)[0]
    columns = pd.DataFrame(x, dtype=float)
    explained = (columns.groupby(groups).transform("mean").var() / columns.var()).fillna(0).to_numpy()
    screened = np.argsort(-explained, kind="stable")[:_SCREENED_COLUMNS]
    if predictor is None:
        return screened[:_RANKED_COLUMNS], explained[screened[:_RANKED_COLUMNS]]

    x = x[sample_rows(len(x), _MEASURED_ROWS)]
    versions, order = np.tile(x, (1 + len(screened), 1, 1)), np.random.default_rng(0).permutation(len(x))
    for version, column in zip(versions[1:], screened, strict=True):
        version[:, column] = x[order, column]
    answer = predictor.predict if is_quantity else pipeline.trained_classifier().probabilities
    outputs = answer(pipeline.features(np.concatenate(list(versions)))).reshape(len(versions), len(x), -1)
    shifts = np.abs(outputs[1:] - outputs[0]).sum(2).mean(1)
    ranked = np.argsort(-shifts, kind="stable")[:_RANKED_COLUMNS]
    return screened[ranked], shifts[ranked] / (shifts.sum() or 1)
