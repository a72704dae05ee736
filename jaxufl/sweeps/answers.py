"""rows.csv: what a finished sweep can say of each row of its input."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxufl.atlas.labelling import rows_to_label
from jaxufl.atlas.layout import lay_out
from jaxufl.atlas.survey import Atlas
from jaxufl.compute.blocks import LazyRows
from jaxufl.estimators.pipeline import Pipeline
from jaxufl.tasks.base import Judge, Task
from jaxufl.tasks.trial import Trial

COLUMNS = "row id part label prediction confidence doubt label_next cluster outlier map_x map_y".split()  # noqa: SIM905


class Answers(NamedTuple):
    table: pd.DataFrame
    atlas: Atlas


def parts_of(trial: Trial) -> pd.DataFrame:
    """Each row's number, its id if it has one, and its part of the split."""
    dataset, split = trial.dataset, trial.split
    parts = np.full(len(dataset.x), "unused", object)
    parts[split.learn], parts[split.labeled], parts[split.test] = "unlabeled", "train", "test"
    ids = {} if dataset.ids is None else {"id": dataset.ids}
    return pd.DataFrame({"row": np.arange(len(dataset.x))} | ids | {"part": parts})


def answer_rows(
    task: Task,
    trial: Trial,
    seen: Trial,
    model: Pipeline,
    features_of: Callable[[np.ndarray], np.ndarray],
    judge: Judge | None,
    n_clusters: int | None,
) -> Answers:
    """`seen` is the trial as the model sees it. Training rows that a pretrained network had no time for stay blank."""
    dataset, table = trial.dataset, parts_of(trial)
    answered = np.setdiff1d(table["row"], np.setdiff1d(trial.split.learn, seen.split.learn))
    verdicts = np.full((len(answered), 3), np.nan)

    def visit(positions: np.ndarray, features: np.ndarray) -> None:
        if judge is not None:
            verdicts[positions] = judge(answered[positions], features)

    x = LazyRows((len(answered), *seen.recipe.shape), lambda positions: seen.rows(answered[positions]))
    surveyor = model.surveyor(seen.sizes.is_table, n_clusters or len(dataset.classes) or None)
    atlas, points, outliers = surveyor.survey(
        x, lambda positions: features_of(answered[positions]), np.searchsorted(answered, seen.split.learn), visit
    )
    predictions, confidences, doubts = verdicts.T

    # Rows whose labels --n_labeled hid count as unlabelled, and so do the held-out rows where none has a label.
    parts = table["part"].to_numpy()[answered]
    is_open = (parts == "unlabeled") | ((dataset.y[answered] < 0) & (trial.split.held_out | (parts != "test")))
    ranks, is_known = np.full(len(answered), np.nan), ~is_open & (parts != "test")
    if is_open.any():
        chosen = rows_to_label(points[is_open], points[is_known], 1 - np.nan_to_num(confidences[is_open]))
        ranks[np.flatnonzero(is_open)[chosen]] = 1 + np.arange(len(chosen))

    def spread(values: np.ndarray, convert: Callable[[np.ndarray], Any] = lambda values: values) -> Any:
        """A column with these values at the answered rows."""
        column = np.full(len(table), np.nan)
        column[answered] = values
        return convert(column)

    map_x, map_y = lay_out(points).T
    columns = {
        "label": task.as_given(np.where(dataset.y < 0, np.nan, trial.labels(table["row"].to_numpy())), trial),
        "prediction": task.as_given(spread(predictions), trial),
        "label_next": spread(ranks, _whole_numbers),
        "cluster": spread(atlas.cluster_of(points), _whole_numbers),
    }
    measures = {"confidence": confidences, "doubt": doubts, "outlier": outliers, "map_x": map_x, "map_y": map_y}
    columns |= {name: spread(values).astype(np.float32) for name, values in measures.items()}
    return Answers(table.assign(**columns).reindex(columns=COLUMNS), atlas)


def _whole_numbers(values: np.ndarray) -> Any:
    return pd.array(values, "Int64")
