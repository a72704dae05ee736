import base64
import re

import numpy as np
import pandas as pd
import pytest

from jaxufl.report.page import write_report

pytestmark = pytest.mark.filterwarnings("error")


def figures_in(folder):
    return {path.stem for path in folder.glob("*.png")}


def test_the_page_opens_with_the_answer_and_embeds_every_figure(tmp_path, table, summary, views):
    page = write_report(tmp_path, table, summary, views).read_text("utf-8")
    names = ["accuracy", "time", "filters", "reconstructions", "embedding", "confusion"]
    assert figures_in(tmp_path) == set(names)
    images = [base64.b64encode((tmp_path / f"{name}.png").read_bytes()).decode() for name in names]
    parts = ["<h1>Best: dae with K = 40.", *images, "92.3%", "94.00 ± 1.41", "Two rows", summary["command"]]
    positions = [page.index(part) for part in parts]
    assert positions == sorted(positions)
    assert page.startswith("<!DOCTYPE html>")
    assert page.count('class="chosen"') == 1
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}


def test_without_labels_the_objective_is_drawn(tmp_path, unlabelled, views):
    views = {"filters": np.eye(2), "columns": np.array(["$^$", "重さ"]), "embedding": views["embedding"]}
    page = write_report(tmp_path, *unlabelled, views).read_text("utf-8")
    assert figures_in(tmp_path) == {"objective", "weights", "embedding"}
    assert "Test %" not in page


@pytest.mark.parametrize("has_columns", [True, False])
def test_a_sweep_stopped_before_any_result_has_a_page(tmp_path, table, summary, has_columns):
    summary.update(complete=False, best=None, test=None)
    empty = pd.DataFrame(columns=table.columns if has_columns else None)
    page = write_report(tmp_path, empty, summary, {}).read_text("utf-8")
    assert "stopped before it chose" in page
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_users_words_stay_text(tmp_path, table, summary):
    words = "<b>$^$ 猫 =1+1 {{ 7 }}"
    summary["best"]["method"] = summary["test"]["per_class"][0]["label"] = words
    summary["data"].update(name=words, classes=[words, "_a"])
    summary.update(notes=[words], command=words, settings={words: words})
    table = table.replace({"method": {"dae": words}}).assign(note=words)
    page = write_report(tmp_path, table, summary, {}).read_text("utf-8")
    assert "<b>" not in page
    assert "<h1>Best: &lt;b&gt;$^$ 猫 =1+1 {{ 7 }} with" in page
