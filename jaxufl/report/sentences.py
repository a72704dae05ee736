"""A sweep's answer in plain words."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

# The metrics that are shares, and so are shown in percent.
_SHARE_NAMES = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "f1_macro": "macro F1"}
_BASELINE_NAMES = {
    "raw": "raw features",
    "majority": "always guessing the commonest class",
    "mean": "always guessing the mean",
}
_OTHER_NAMES = {
    "r2": "R²",
    "hidden_cells": "share of hidden cells' variance explained",
    "stable_neighbors": "share of neighbours kept",
}
_WITHOUT_LABELS = {
    "hidden_cells": "the neighbours that it finds predict a row's hidden cells: they explain {:.0%} of their variance",
    "stable_neighbors": "a row keeps its nearest neighbours when its place and contrast change: it keeps {:.0%}",
}
_WITHOUT_K = ("raw", "spectra")
_LEVEL_SHOWN = 3


def metric_name(summary: Mapping[str, Any]) -> str:
    return (_SHARE_NAMES | _OTHER_NAMES).get(summary["metric"], summary["metric"])


def is_share(summary: Mapping[str, Any]) -> bool:
    return summary["metric"] in _SHARE_NAMES


def is_raw(method: str) -> bool:
    """Whether the label names the unlearned features, for which K is no choice."""
    return method.partition("[")[0] == "raw"


def answer(summary: Mapping[str, Any]) -> list[str]:
    """The sentences that the terminal, the page and a notebook all show; the first is the headline."""
    best = summary["best"]
    if best is None:
        if summary["complete"]:
            return ["No method gave a result."]
        return ["The sweep stopped before it chose a method.", "Run it again to resume."]

    size = "" if best["method"].partition("[")[0] in _WITHOUT_K else f" with K = {best['k']}"
    sentences = [f"Best{'' if summary['complete'] else ' so far'}: {best['method']}{size}."]
    if best.get("test_score") is not None:
        sentences += [_test_score(summary), _baselines(summary), *_errors(summary), _two_classes(summary)]
    elif summary["metric"] in _WITHOUT_LABELS and best["val_score"] is not None:
        measure = _WITHOUT_LABELS[summary["metric"]].format(best["val_score"])
        sentences.append(f"With no labels, it was chosen by how well {measure}.")
        if count := summary.get("n_clusters"):
            sentences.append(f"The rows are divided into {count} clusters; --n_clusters changes that.")
    elif best.get("objective") is not None:
        sentences.append(
            f"With no labels to score on, it was chosen by its own objective, {best['objective']:.4g}, "
            "which tends to fall as K grows."
        )
    sentences += [*_doubts(summary), _dropped(summary)]
    if size:
        sentences += _advice_on_k(best)
    if summary.get("refit_on_all_labels"):
        sentences.append("After scoring, the saved model was fitted again on every label, test rows included.")
    if not summary["complete"]:
        sentences.append("The sweep is unfinished: run it again to resume.")
    return [sentence for sentence in sentences if sentence]


def usage(summary: Mapping[str, Any]) -> str:
    """The command that applies the saved model, if there is one."""
    if "folder" not in summary:
        return ""
    source = "new_images" if len(summary["data"]["shape"]) == 3 else "new_rows.csv"
    return shlex.join(
        ["jaxufl", "predict", f"--model={summary['folder']}", f"--data={source}", "--out=predictions.csv"]
    )


def rows_in_model(summary: Mapping[str, Any]) -> str:
    """What the saved model gives away of the training rows; empty if nothing of single rows."""
    held = {"rows": "training rows, or parts of them", "features": "the features of training rows"}
    holds = summary.get("model_holds")
    return f"It holds {held[holds]}: share it as you would the data." if holds else ""


def _score(value: float, summary: Mapping[str, Any]) -> str:
    return format(value, ".1%" if is_share(summary) else "z.3f")


def _test_score(summary: Mapping[str, Any]) -> str:
    best = summary["best"]
    sentence = f"Test {metric_name(summary)} is {_score(best['test_score'], summary)}"
    if best.get("test_interval"):
        low, high = best["test_interval"]
        sentence += f" (95% interval {_score(low, summary)} to {_score(high, summary)})"
    if summary["repeats"] > 1:
        sentence += f", the mean over {summary['repeats']} repeats of each one's own choice"
    return sentence + "."


def _baselines(summary: Mapping[str, Any]) -> str:
    scores = [
        f"{_score(score, summary)} for {name}"
        for key, name in _BASELINE_NAMES.items()
        if (score := summary["baselines"].get(key)) is not None
    ]
    return f"Compare {' and '.join(scores)}." if scores else ""


def _two_classes(summary: Mapping[str, Any]) -> str:
    if (auc := summary["best"].get("test_auc")) is None or not summary.get("test"):
        return ""
    recalls = (
        f"{each['recall']:.1%} of the test rows labelled {each['label']}" for each in summary["test"]["per_class"]
    )
    return f"AUC is {auc:.3f}. It finds {' and '.join(recalls)}."


def _errors(summary: Mapping[str, Any]) -> Iterator[str]:
    """A regression's RMSE and MAE."""
    best, baselines = summary["best"], summary["baselines"]
    for name in (name for name in ("rmse", "mae") if f"test_{name}" in best):
        low, high = best[f"test_{name}_interval"]
        others = {key: value for key in ("raw", "mean") if (value := baselines.get(f"{key}_{name}")) is not None}
        beside = " and ".join(f"{value:.4g} for {_BASELINE_NAMES[key]}" for key, value in others.items())
        yield f"{name.upper()} is {best[f'test_{name}']:.4g} ({low:.4g} to {high:.4g}), against {beside}."


def _doubts(summary: Mapping[str, Any]) -> list[str]:
    """What the choice does not show."""
    best, baselines, doubts = summary["best"], summary["baselines"], []
    chance = baselines.get("mean", baselines.get("majority"))
    level = best.get("level_with")
    if level is None:
        return []
    if best["val_score"] is None:
        doubts.append("With one label a class nothing can be validated, so this is the method that usually does best.")
    if best["test_interval"] and chance is not None and best["test_interval"][0] <= chance:
        noise = " To these features, the target looks like noise." * ("mean" in baselines)
        doubts.append(f"Nothing clearly beat chance: the interval reaches the score of guessing.{noise}")
    elif best["val_score"] is not None and not all(map(is_raw, summary["methods"])):
        if is_raw(best["method"]):
            doubts.append("No learned feature clearly beat the raw columns on validation.")
        elif raw := next(filter(is_raw, level), None):
            doubts.append(f"No learned feature clearly beat the raw columns: {raw} is level with it on validation.")
    if others := [method for method in level if is_raw(best["method"]) or not is_raw(method)]:
        more = f" and {len(others) - _LEVEL_SHOWN} more" if len(others) > _LEVEL_SHOWN else ""
        doubts.append(f"Validation cannot tell it from {', '.join(others[:_LEVEL_SHOWN])}{more}: they are level.")
    return doubts


def _dropped(summary: Mapping[str, Any]) -> str:
    names = dict.fromkeys(each["method"] for each in summary.get("heats", ()) if each["method"] not in summary["ran"])
    return f"These fell behind on a sample of the labels, and were not run on all: {', '.join(names)}." * bool(names)


def _advice_on_k(best: Mapping[str, Any]) -> list[str]:
    advice = []
    if best.get("n_ks") == 1:
        return []
    if best.get("smallest_k") == best["k"]:
        advice.append("No smaller K in the grid comes within one standard error of it on validation.")
    elif best.get("smallest_k") is not None:
        advice.append(f"K = {best['smallest_k']} is the smallest within one standard error of it on validation.")
    if best.get("at_edge"):
        advice.append("The best K is at the edge of the grid, so a wider grid may do better.")
    return advice
