"""A sweep's answer in plain words."""

from collections.abc import Mapping
from typing import Any

METRIC_NAMES = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "f1_macro": "macro F1"}
_BASELINE_NAMES = {"raw": "raw features", "majority": "always guessing the commonest class"}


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

    size = "" if is_raw(best["method"]) else f" with K = {best['k']}"
    sentences = [f"Best{'' if summary['complete'] else ' so far'}: {best['method']}{size}."]
    if best.get("test_score") is not None:
        sentences += [_test_score(summary), _baselines(summary)]
    elif best.get("objective") is not None:
        sentences.append(
            f"With no labels to score on, it was chosen by its own objective, {best['objective']:.4g}, "
            "which tends to fall as K grows."
        )
    if size:
        sentences += _advice_on_k(best)
    if summary.get("refit_on_all_labels"):
        sentences.append(
            "After scoring, the saved model's classifier was fitted again on every label, test rows included."
        )
    if not summary["complete"]:
        sentences.append("The sweep is unfinished: run it again to resume.")
    return [sentence for sentence in sentences if sentence]


def rows_in_model(summary: Mapping[str, Any]) -> str:
    """What the saved model gives away of the training rows; empty if nothing of single rows."""
    best = summary["best"] or {"method": ""}
    if best.get("classifier") == "rbf":
        held = "training rows" if is_raw(best["method"]) else "the features of training rows"
        return f"It holds {held}, as the RBF SVM's support vectors: share it as you would the data."
    if summary.get("methods", {}).get(best["method"], {}).get("Dictionary.atoms") == "random":
        return "It holds training rows or patches of them, as its atoms: share it as you would the data."
    return ""


def _test_score(summary: Mapping[str, Any]) -> str:
    best = summary["best"]
    sentence = f"Test {METRIC_NAMES[summary['metric']]} is {best['test_score']:.1%}"
    if best.get("test_interval"):
        low, high = best["test_interval"]
        sentence += f" (95% interval {low:.1%} to {high:.1%})"
    if summary["repeats"] > 1:
        sentence += f", the mean over {summary['repeats']} repeats of each one's own choice"
    return sentence + "."


def _baselines(summary: Mapping[str, Any]) -> str:
    scores = [
        f"{score:.1%} for {name}"
        for key, name in _BASELINE_NAMES.items()
        if (score := summary["baselines"].get(key)) is not None
    ]
    return f"Compare {' and '.join(scores)}." if scores else ""


def _advice_on_k(best: Mapping[str, Any]) -> list[str]:
    advice = []
    if best.get("smallest_k") == best["k"]:
        advice.append("No smaller K in the grid comes within one standard error of it on validation.")
    elif best.get("smallest_k") is not None:
        advice.append(f"K = {best['smallest_k']} is the smallest within one standard error of it on validation.")
    if best.get("at_edge"):
        advice.append("The best K is at the edge of the grid, so a wider grid may do better.")
    return advice
