"""The curve against labels, paired differences, and exports."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxufl
from jaxufl.cli.main import main
from jaxufl.models import batched
from jaxufl.report.exports import as_latex, as_markdown
from jaxufl.tasks.differences import paired_differences

SWEEP = {"methods": ["kmeans", "fda"], "ks": [2, 6], "classifier": "ridge", "repeats": 1}


def test_a_list_of_label_counts_gives_each_counts_own_rows_and_learns_features_once(blobs, tmp_path, monkeypatch):
    fitted, fit = [], batched.fit_batch
    monkeypatch.setattr(
        batched, "fit_batch", lambda models, *rest, **named: fitted.append(models) or fit(models, *rest, **named)
    )
    curve = jaxufl.sweep(*blobs, **SWEEP, n_labeled=[60, 15], out=tmp_path)
    assert [type(each).__name__ for each in fitted].count("KMeans") == 1
    written = pd.read_csv(tmp_path / "results.csv")
    assert written["n_labeled"].tolist() == [15] * 3 + [60] * 3
    for count, rows in written.groupby("n_labeled"):
        alone = jaxufl.sweep(*blobs, **SWEEP, n_labeled=count)
        np.testing.assert_allclose(rows[["val_score", "test_score"]], alone.table[["val_score", "test_score"]])
    assert curve.summary["best"] == alone.summary["best"] and len(curve.summary["by_labels"]) == 4
    assert (tmp_path / "labels.png").exists() and "15 labels" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert jaxufl.load_result(tmp_path).table.equals(curve.table)

    main(["report", str(tmp_path), "--export=md,tex,pdf,svg"])
    exports = tmp_path / "exports"
    assert (exports / "labels.pdf").read_bytes().startswith(b"%PDF") and b"<svg" in (
        exports / "labels.svg"
    ).read_bytes()
    assert (exports / "labels.md").read_text().splitlines()[0] == "| Method | 15 labels | 60 labels |"
    assert "\\toprule" in (exports / "differences.tex").read_text()
    ((other, difference),) = ((each["method"], each["difference"]) for each in curve.summary["differences"])
    scores = {each["method"]: each["test_score"] for each in curve.summary["by_labels"][2:]}
    assert difference == pytest.approx(scores[other] - curve.summary["best"]["test_score"])


def test_a_paired_interval_is_the_t_tests_and_widens_for_related_rows(rng):
    y = rng.integers(3, size=2000)
    winner, other = (np.where(rng.random(len(y)) < share, y, (y + 1) % 3) for share in (0.9, 0.85))
    expected = stats.ttest_rel(1.0 * (other == y), 1.0 * (winner == y)).confidence_interval()
    ((difference, interval),) = paired_differences("accuracy", y, np.arange(len(y)), winner, [other])
    assert difference == pytest.approx(np.mean(expected)) and interval == pytest.approx(list(expected), abs=0.004)

    y, units, winner, other = (each.repeat(4) for each in (y, np.arange(len(y)), winner, other))
    assert paired_differences("accuracy", y, units, winner, [other])[0][1] == pytest.approx(interval)


def test_names_stay_text_in_markdown_and_latex():
    cells = pd.DataFrame({"Method": ["a|b_c <i>", r"\input{x} 5%"], "Test %": ["1 ± 2", ""]})
    assert as_markdown(cells).splitlines()[2] == r"| a\|b\_c \<i\> | 1 ± 2 |"
    assert r"\textbackslash input\{x\} 5\%" in as_latex(cells) and r"1 $\pm$ 2" in as_latex(cells)
