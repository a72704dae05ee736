"""The results table as people read it: a row for each method and K, repeats pooled."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from jaxufl.report.sentences import is_share

_NUMBERS = ["val_score", "test_score", "objective", "feature_seconds", "classify_seconds", "dimension", "c"]
_WORDS = ["status", "classifier", "objective_name", "note", "setting"]

TEXT_HEADINGS = {"Method", "Status", "Objective kind", "Classifier", "Setting", "Note"}


def total_seconds(table: pd.DataFrame) -> pd.Series:
    return table.reindex(columns=["feature_seconds", "classify_seconds"]).sum(axis=1, min_count=1)


def with_most_labels(table: pd.DataFrame) -> pd.DataFrame:
    """Without the rows that a list of `n_labeled` adds."""
    is_curve = "n_labeled" in table and table["n_labeled"].nunique() > 1
    return table[table["n_labeled"] == table["n_labeled"].max()] if is_curve else table


def in_every_repeat(table: pd.DataFrame) -> pd.DataFrame:
    """Without the points that ran in fewer repeats than others, whose means are over other test rows."""
    table = with_most_labels(table)
    n_repeats = table.groupby(["method", "k"])["k"].transform("size")
    return table[n_repeats == n_repeats.max()]


def readable(table: pd.DataFrame, summary: Mapping[str, Any]) -> pd.DataFrame:
    """Cells of text under their headings, without empty columns; the index is True at the chosen row."""
    table = (
        with_most_labels(table)
        .reindex(columns=["method", "k", *_NUMBERS, *_WORDS])
        .astype(dict.fromkeys(_NUMBERS, float))
    )
    factor, spec, unit = (100, ".2f", " %") if is_share(summary) else (1, ".4f", "")
    table = table.assign(
        seconds=total_seconds(table),
        val_score=factor * table["val_score"],
        test_score=factor * table["test_score"],
        status=table["status"].mask(table["status"] == "ok"),
        order=pd.factorize(table["method"])[0],
    )
    groups = table.groupby(["order", "method", "k"])
    means = groups[[*_NUMBERS, "seconds"]].mean()
    spreads = groups[["val_score", "test_score"]].std()
    keys = [(method, k) for _, method, k in means.index]

    def numbers(column: str, spec: str) -> list[str]:
        return ["" if pd.isna(mean) else format(mean, spec) for mean in means[column]]

    def scores(column: str) -> list[str]:
        pairs = zip(numbers(column, spec), spreads[column], strict=True)
        return [mean if pd.isna(spread) else f"{mean} ± {spread:{spec}}" for mean, spread in pairs]

    def distinct(column: str, spec: str = "") -> list[str]:
        found = groups[column].unique() if keys else []
        return [", ".join(format(value, spec) for value in values if _is_given(value)) for values in found]

    n_repeats = groups.size().tolist()
    partial = ["" if count == max(n_repeats) else f"only {count} of {max(n_repeats)} repeats" for count in n_repeats]
    cells = {
        "Method": [str(method) for method, _ in keys],
        "K": [str(int(k)) for _, k in keys],
        f"Validation{unit}": scores("val_score"),
        f"Test{unit}": scores("test_score"),
        "Seconds": numbers("seconds", ".2f"),
        "Status": [", ".join(filter(None, pair)) for pair in zip(distinct("status"), partial, strict=True)],
        "Objective": numbers("objective", ".4g"),
        "Objective kind": distinct("objective_name"),
        "Dimension": numbers("dimension", ".0f"),
        "Classifier": distinct("classifier"),
        "C": distinct("c", "g"),
        "Setting": distinct("setting"),
        "Note": distinct("note"),
    }
    best = summary["best"]
    chosen = [bool(best) and key == (best["method"], best["k"]) for key in keys]
    return pd.DataFrame({heading: column for heading, column in cells.items() if any(column)}, index=chosen)


def by_labels(summary: Mapping[str, Any]) -> pd.DataFrame:
    """Each method's test score for each number of labels, as text; empty unless several were swept."""
    if not summary.get("by_labels"):
        return pd.DataFrame()
    scores = pd.DataFrame(summary["by_labels"]).pivot_table("test_score", "method", "n_labeled", sort=False)
    cells = scores.map(lambda score: _scored(score, summary)).rename(columns="{:,} labels".format)
    return cells.rename_axis(index="Method", columns=None).reset_index()


def differences(summary: Mapping[str, Any]) -> pd.DataFrame:
    """How far each other method lies from the winner on the same test rows, as text."""
    return pd.DataFrame(
        {
            "Method": each["method"],
            "K": str(each["k"]),
            "Difference": _scored(each["difference"], summary, "+"),
            "95% interval": " to ".join(_scored(end, summary, "+") for end in each["interval"]),
        }
        for each in summary.get("differences", ())
    )


def _scored(score: float, summary: Mapping[str, Any], sign: str = "") -> str:
    return (
        ""
        if pd.isna(score)
        else format(100 * score, f"{sign}z.2f")
        if is_share(summary)
        else format(score, f"{sign}z.4f")
    )


def _is_given(value: Any) -> bool:
    return pd.notna(value) and value != ""
