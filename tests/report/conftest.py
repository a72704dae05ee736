import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table():
    """Two repeats, one point either side of each mean; the best mean is dae's 94% at K = 40."""
    means = {"raw": {784: 0.91}, "pca": {10: 0.84, 20: 0.89, 40: 0.92}, "dae": {10: 0.8, 20: 0.9, 40: 0.94}}
    return pd.DataFrame(
        {
            "method": method,
            "k": k,
            "repeat": repeat,
            **dict.fromkeys(["val_accuracy", "test_accuracy", "val_score", "test_score"], mean + offset),
            "feature_seconds": k / 100,
            "classify_seconds": 0.5,
            "status": "ok",
            "classifier": "svc",
            "c": 1.0,
            "dimension": k,
            "objective": np.nan if method == "raw" else 1 / k,
            "objective_name": "" if method == "raw" else "reconstruction error",
            "note": "",
        }
        for repeat, offset in enumerate([-0.01, 0.01])
        for method, scores in means.items()
        for k, mean in scores.items()
    )


@pytest.fixture
def summary():
    return {
        "complete": True,
        "best": {
            "method": "dae",
            "k": 40,
            "test_score": 0.94,
            "test_interval": [0.925, 0.955],
            "smallest_k": 20,
            "at_edge": True,
            "objective": 0.025,
        },
        "metric": "accuracy",
        "baselines": {"raw": 0.91, "majority": 0.5},
        "repeats": 2,
        "seed": 0,
        "data": {
            "name": "pets",
            "fingerprint": "0123abcd",
            "shape": [28, 28, 1],
            "n_learn": 700,
            "n_labeled": 700,
            "n_test": 100,
            "classes": ["cat", "dog"],
        },
        "test": {
            "balanced_accuracy": 0.94,
            "confusion": [[48, 2], [4, 46]],
            "per_class": [
                {"label": "cat", "precision": 0.923, "recall": 0.96, "f1": 0.941, "support": 50},
                {"label": "dog", "precision": 0.958, "recall": 0.92, "f1": 0.939, "support": 50},
            ],
        },
        "refit_on_all_labels": True,
        "notes": ["Two rows had no label."],
        "command": "jaxufl sweep --data=pets",
        "settings": {"ks": [10, 20, 40]},
        "versions": {"jaxufl": "0.1.0"},
        "device": "cpu",
    }


@pytest.fixture
def views():
    rng = np.random.default_rng(0)
    return {
        "inputs": rng.random((9, 8, 8, 1)),
        "reconstructions": rng.random((9, 8, 8, 1)),
        "filters": rng.normal(size=(10, 6, 6, 3)),
        "embedding": rng.normal(size=(60, 2)),
        "embedding_labels": rng.integers(-1, 2, 60),
    }


@pytest.fixture
def unlabelled(table, summary):
    """The table and summary of the same sweep without labels."""
    table[["val_accuracy", "test_accuracy", "val_score", "test_score", "classify_seconds"]] = np.nan
    summary["best"].update(test_score=None, test_interval=None, smallest_k=None)
    summary["data"]["classes"] = []
    summary.update(test=None, baselines={"raw": None, "majority": None}, refit_on_all_labels=False)
    return table, summary
