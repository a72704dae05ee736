import io
import subprocess
import sys

import numpy as np
import pandas as pd
from rich.console import Console

from jaxufl.report.terminal import answer, results_table


def printed(table, summary):
    output = io.StringIO()
    Console(file=output, width=80).print(results_table(table, summary))
    return [" ".join(line.split()) for line in output.getvalue().splitlines()]


def test_repeats_are_pooled_and_the_choice_is_marked(table, summary):
    lines = printed(table, summary)
    assert lines[0] == "Method K Validation % Test % Seconds"
    assert lines[3] == "pca 10 84.00 ± 1.41 84.00 ± 1.41 0.60"
    assert lines[-2:] == ["* dae 40 94.00 ± 1.41 94.00 ± 1.41 0.90", "* chosen"]


def test_a_failed_repeat_is_named_beside_the_other_ones_score(table, summary):
    table.loc[1, ["val_score", "test_score", "status"]] = [np.nan, np.nan, "failed"]
    assert "pca 10 85.00 85.00 0.60 failed" in printed(table, summary)


def test_long_names_wrap_as_typed_and_leave_numbers_whole(table, summary):
    table = table.replace({"method": {"pca": "[/b][red]" + "x" * 90}}).assign(status="not converged")
    text = "\n".join(printed(table, summary))
    assert text.count("[/b][red]") == 3
    assert text.count("x") == 3 * 90
    assert "10 84.00 ± 1.41 84.00 ± 1.41 0.60" in text


def test_the_answer_holds_every_finding(summary):
    assert answer(summary) == [
        "Best: dae with K = 40.",
        "Test accuracy is 94.0% (95% interval 92.5% to 95.5%), the mean over 2 repeats of each one's own choice.",
        "Compare 91.0% for raw features and 50.0% for always guessing the commonest class.",
        "K = 20 is the smallest within one standard error of it on validation.",
        "The best K is at the edge of the grid, so a wider grid may do better.",
        "After scoring, the saved model was fitted again on every label, test rows included.",
    ]


def test_raw_features_have_no_k_to_advise_on(summary):
    summary["best"]["method"] = "raw"
    assert not any("K" in sentence for sentence in answer(summary))


def test_without_labels_the_objective_stands_in(unlabelled):
    table, summary = unlabelled
    assert "objective, 0.025" in answer(summary)[1]
    assert "* dae 40 0.025 reconstruction error 0.40" in printed(table, summary)


def test_an_unfinished_sweep_says_so(summary):
    summary["complete"] = False
    assert answer(summary)[0] == "Best so far: dae with K = 40."
    summary["best"] = None
    assert "resume" in answer(summary)[-1]
    assert not any(character.isalnum() for character in "".join(printed(pd.DataFrame(), summary)))


def test_matplotlib_is_not_imported():
    check = "import sys, jaxufl.report.terminal; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
