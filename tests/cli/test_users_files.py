"""No command loses a file, a row or a flag of the user's."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import jaxufl
from jaxufl.cli.main import main

QUICK = ["--methods=pca", "--ks=3", "--repeats=1"]


@pytest.fixture(autouse=True)
def frame(blobs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    frame = pd.DataFrame(blobs[0], columns=list("abcdef")).assign(species=np.array(["ash", "elm", "oak"])[blobs[1]])
    frame.to_csv("train.csv", index=False)
    return frame


def sweep(*flags):
    main(["sweep", "--data=train.csv", *QUICK, *flags])


def error_of(capsys, *arguments):
    capsys.readouterr()
    with pytest.raises(SystemExit):
        main(arguments)
    (line,) = capsys.readouterr().err.splitlines()
    return line


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def command(*arguments, **variables):
    variables = {name: value for name, value in (os.environ | variables).items() if value is not None}
    return subprocess.run([sys.executable, "-m", "jaxufl", *arguments], env=variables, capture_output=True, check=True)


@pytest.mark.parametrize("name", ["split.csv", "report.html", "accuracy.png", "test_predictions.csv", "run.json"])
def test_a_file_of_the_users_own_is_never_written_over(frame, capsys, name):
    frame.to_csv(name, index=False)
    before, source = files(), name if name.endswith(".csv") else "train.csv"
    assert "another --out" in error_of(capsys, "sweep", f"--data={source}", *QUICK, "--out=.")
    assert files() == before


def test_the_input_is_not_written_over_inside_a_runs_folder(frame, capsys):
    sweep("--out=run")
    frame.to_csv("run/split.csv", index=False)
    assert "write over the input" in error_of(capsys, "sweep", "--data=run/split.csv", *QUICK, "--out=run")


def test_every_path_is_expanded(capsys):
    sweep("--out=~/runs/x")
    main(["report", "~/runs/x"])
    main(["predict", "--model=~/runs/x", "--data=~/train.csv", "--out=~/predicted.csv"])
    jaxufl.save(jaxufl.load("~/runs/x/model.npz"), "~/copy.npz")
    jaxufl.sweep("~/train.csv", methods="raw", repeats=1, out="~/runs/y")
    assert sorted(map(str, Path().iterdir())) == ["copy.npz", "predicted.csv", "runs", "train.csv"]
    assert "would be lost" in error_of(capsys, "predict", "--model=runs/x", "--data=~/train.csv", "--out=train.csv")


def test_a_tilde_that_names_no_home_is_part_of_the_name(frame):
    frame.to_csv("~draft.csv", index=False)
    sweep("--out=~run")
    main(["report", "~run"])
    main(["predict", "--model=~run", "--data=~draft.csv", "--out=~answers.csv"])
    assert pd.read_csv("./~answers.csv")["prediction"].tolist() == jaxufl.load("~run").predict(["~draft.csv"]).tolist()


def test_predict_writes_a_row_for_each_input_row(frame):
    sweep("--out=run")
    new = frame[:6].drop(columns="species").assign(remark=[*"vwxyz", "sum"]).astype(object)
    new.iloc[0, 1:], new.iloc[3] = None, None
    new.to_csv("new.csv", index=False)
    main(["predict", "--model=run", "--data=new.csv"])
    assert pd.read_csv("predictions.csv")["row"].tolist() == list(range(6))


def test_runs_are_not_data(digits, tmp_path, monkeypatch, capsys):
    for index, row in enumerate(digits[0][:40]):
        (folder := tmp_path / "photos" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray((15 * row).reshape(8, 8).astype(np.uint8)).save(folder / f"{index}.png")
    monkeypatch.chdir("photos")
    for _ in range(2):
        main(["sweep", "--data=.", *QUICK])
    summaries = [json.loads(path.read_text()) for path in Path("runs").glob("*/summary.json")]
    assert [summary["data"]["classes"] for summary in summaries] == [["a", "b"]] * 2
    assert "holds the data itself" in error_of(capsys, "sweep", "--data=.", *QUICK, "--out=a")


def test_repeated_flags_add_up(frame):
    for name, rows in (("more.csv", slice(7)), ("yet_more.csv", slice(7, 12))):
        (frame[list("abcdef")][rows] + 9).to_csv(name, index=False)
    flags = "--ignore_columns=a --ignore_columns=b --methods=elm --ks=2 --set=whiten=true --set=whiten=false"
    sweep(*flags.split(), "--unlabeled=more.csv", "--unlabeled=yet_more.csv", "--out=run")
    summary = json.loads(Path("run/summary.json").read_text())
    assert (summary["data"]["shape"], summary["data"]["n_learn"]) == ([4], 84 + 12)
    assert list(summary["methods"]) == ["pca[whiten=True]", "pca[whiten=False]", "elm"]
    assert set(pd.read_csv("run/results.csv")["k"]) == {2, 3}


def test_a_sweep_goes_on_while_excel_holds_its_table(monkeypatch, capsys):
    replace = os.replace

    def as_on_windows(source, target):
        if Path(target).name == "results.csv":
            raise PermissionError(13, "The file is being used by another process")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", as_on_windows)
        sweep("--out=run")
    assert "results.csv is open in another program" in capsys.readouterr().out and Path("run/model.npz").exists()
    sweep("--out=run")
    assert len(pd.read_csv("run/results.csv")) == 1


def test_a_name_that_the_terminal_cannot_show_does_not_stop_a_sweep(frame):
    frame.rename(columns={"species": "\u54c1\u79cd"}).to_csv("train.csv", index=False)
    assert b"Best: pca" in command("sweep", "--data=train.csv", *QUICK, PYTHONIOENCODING="cp1252").stdout


@pytest.mark.parametrize("name", ["views.npz", "summary.json", "models/pca-3.npy", "models/pca-3.npz"])
def test_a_damaged_file_is_named_and_can_be_deleted(capsys, name):
    sweep("--out=run")
    path = Path("run", name)
    path.write_bytes(path.read_bytes()[: -100 if name.endswith("z") else 0])
    arguments = ["sweep", "--data=train.csv", *QUICK, "--out=run"] if "models" in name else ["report", "run"]
    assert f"{path} is damaged" in error_of(capsys, *arguments)
    path.unlink()
    main(arguments)


def test_any_flipped_bit_in_a_models_directory_is_harmless_or_named(blobs):
    jaxufl.save(model := jaxufl.PCA(2).fit(blobs[0]), "model.npz")
    whole = Path("model.npz").read_bytes()
    for position in range(whole.index(b"PK\x01\x02"), len(whole)):
        Path("flipped.npz").write_bytes(whole[:position] + bytes([whole[position] ^ 0x21]) + whole[position + 1 :])
        try:
            loaded = jaxufl.load("flipped.npz")
        except ValueError as error:
            assert "damaged" in str(error) and "\n" not in str(error)
        else:
            np.testing.assert_array_equal(loaded.components_, model.components_)


def test_a_model_that_holds_training_rows_says_so(capsys):
    main(["sweep", "--data=train.csv", "--methods=raw", "--classifier=rbf", "--repeats=1", "--out=run"])
    line = capsys.readouterr().out.splitlines()[-1]
    assert line.startswith("Model:") and "holds training rows" in line
    assert "holds training rows" in Path("run/report.html").read_text()


def test_a_compilation_cache_that_others_share_is_used_and_never_pruned(tmp_path):
    (cache := tmp_path / "cache").mkdir()
    with (cache / "theirs-cache").open("wb") as file:
        file.truncate(600_000_000)
    command("sweep", "--data=train.csv", *QUICK, JAX_COMPILATION_CACHE_DIR=str(cache))
    assert (cache / "theirs-cache").exists() and len(list(cache.glob("*-cache"))) > 1


@pytest.mark.skipif(sys.platform != "linux", reason="The cache's place is Linux's.")
def test_a_damaged_entry_in_our_own_cache_is_replaced(tmp_path):
    sweep("--out=run")
    own = dict.fromkeys(["JAX_COMPILATION_CACHE_DIR", "XDG_CACHE_HOME", "JAX_COMPILATION_CACHE_MAX_SIZE"])
    command("predict", "--model=run", "--data=train.csv", **own)
    entries = list(tmp_path.glob(".cache/jaxufl/*/*-cache"))
    for entry in entries:
        entry.write_bytes(b"cut")
    assert command("predict", "--model=run", "--data=train.csv", **own).stderr == b""
    assert entries and all(entry.stat().st_size > 100 for entry in entries)


def test_the_command_imports_a_users_models_to_sweep_and_to_predict():
    page = (Path(__file__).parents[2] / "docs/walk-throughs.md").read_text(encoding="utf-8")
    Path("mine.py").write_text(page.split("```python\n")[1].partition("```")[0])
    command("sweep", "--data=train.csv", "--import=mine.py", "--methods=Contrastive", "--ks=32", "--out=run")
    with pytest.raises(subprocess.CalledProcessError) as failure:
        command("predict", "--model=run", "--data=train.csv")
    assert b"--import=MODULE" in failure.value.stderr
    assert b"Wrote 120" in command("predict", "--model=run", "--data=train.csv", "--import=mine").stdout


def test_names_from_a_report_extend_their_curves(digits):
    np.savez("digits.npz", X=digits[0][:150].reshape(-1, 8, 8), y=digits[1][:150] % 2)
    run = ["sweep", "--data=digits.npz", "--repeats=1", "--out=run"]
    main(run)
    before = pd.read_csv("run/results.csv")
    main([*run, "--methods=omp[mirror=True],pca[rbf],ae[epochs=2, tied=True][knn]", "--ks=40"])
    after = pd.read_csv("run/results.csv")
    added = after.query("k == 40").set_index("method")["classifier"].to_dict()
    assert added == {"omp[mirror=True]": "ridge", "pca[rbf]": "rbf", "ae[epochs=2, tied=True][knn]": "knn"}
    assert after.query("k != 40").reset_index(drop=True)["test_score"].equals(before["test_score"])
