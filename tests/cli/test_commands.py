import json
import multiprocessing
import os
import shlex
import signal
import subprocess
import sys
import time
import warnings

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import jaxufl
from jaxufl.cli.cache import use_compilation_cache
from jaxufl.cli.main import main

QUICK = ["--methods=pca", "--ks=2:6:2", "--repeats=1"]
# A process started in the background inherits "ignore Ctrl-C", so the handler is put back first.
INTERRUPTIBLE = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); import jaxufl.__main__"
JAXUFL = [sys.executable, "-c", INTERRUPTIBLE]


@pytest.fixture(autouse=True)
def frame(blobs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(blobs[0], columns=list("abcdef")).assign(species=np.array(["007", "=1+1", "<b>"])[blobs[1]])
    frame.to_csv("train.csv", index=False)
    return frame


def test_from_a_table_to_predictions(frame, tmp_path, capsys):
    main(["sweep", "--data=train.csv", *QUICK, "--out=run"])
    assert "species" in capsys.readouterr().out and "<b>" not in (tmp_path / "run/report.html").read_text()

    frame[[*"fed", "species", *"cba"]].to_csv("new.csv", index=False)
    main(["predict", "--model=run/model.npz", "--data=new.csv", "--probabilities"])
    written = pd.read_csv("predictions.csv", dtype={"prediction": str})
    labels = written["prediction"].str.lstrip("'")
    assert set(written["prediction"]) == {"007", "'=1+1", "<b>"}
    assert f"{(labels == frame['species']).mean():.2%}" in capsys.readouterr().out
    assert (written.filter(like="probability_").idxmax(axis=1) == "probability_" + labels).all()

    main(["transform", "--model=run", "--data=new.csv"])
    assert np.load("features.npy").shape == (
        120,
        json.loads((tmp_path / "run/summary.json").read_text())["best"]["k"],
    )

    (frame[list("abcdef")] * 100).to_csv("huge.csv", index=False)
    main(["predict", "--model=run", "--data=huge.csv"])
    assert "range" in capsys.readouterr().err


def test_predict_gives_the_models_answers_without_importing_scikit_learn(frame):
    main(["sweep", "--data=train.csv", "--methods=kmeans", "--ks=8", "--classifier=rbf", "--repeats=1", "--out=run"])
    program = "import sys, jaxufl.cli.main as cli; cli.main(); assert not {'sklearn', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program, "predict", "--model=run", "--data=train.csv"], check=True)
    written = pd.read_csv("predictions.csv", dtype=str)["prediction"].str.lstrip("'")
    assert written.tolist() == jaxufl.load("run").predict(frame).tolist()


def test_from_a_folder_of_images_to_predictions_by_file(digits, tmp_path):
    for index, (row, label) in enumerate(zip(digits[0][:200], digits[1] % 2, strict=False)):
        (tmp_path / f"photos/{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray((15 * row).reshape(8, 8).astype(np.uint8)).save(f"photos/{label}/{index}.png")
    main(["sweep", "--data=photos", "--methods=pca", "--ks=20", "--out=run"])
    main(["predict", "--model=run", "--data=photos"])
    written = pd.read_csv("predictions.csv")
    assert (written["id"].str.extract(r"(\d)/\d+\.png")[0].astype(int) == written["prediction"]).mean() > 0.85


def test_the_recorded_command_repeats_the_run(tmp_path):
    (tmp_path / "flags.txt").write_text("--data=train.csv\n--set=whiten=true,false\n--set=epsilon=0.1\n")
    main(["sweep", "--flagfile=flags.txt", *QUICK])
    (folder,) = (tmp_path / "runs").iterdir()
    first = json.loads((folder / "summary.json").read_text())
    main([*shlex.split(first["command"])[1:], "--out=again"])
    assert json.loads((tmp_path / "again/summary.json").read_text())["best"] == first["best"]
    assert list(first["methods"]) == ["pca[whiten=True]", "pca[whiten=False]"]


def test_without_out_an_interrupted_command_goes_on_and_a_finished_one_starts_afresh(tmp_path, monkeypatch):
    arguments = ["sweep", "--data=train.csv", *QUICK]
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("jaxufl.sweeps.job.conclude", lambda *_: sys.exit(1))
        main(arguments)
    for folders in (1, 2):
        main(arguments)
        assert len(list((tmp_path / "runs").iterdir())) == folders


def test_a_dry_run_prints_the_plan_and_writes_nothing(tmp_path, capsys):
    main(["sweep", "--dry_run", "--out=run"])
    assert "Estimated time" in capsys.readouterr().out and not (tmp_path / "run").exists()


def test_methods_lists_settings(capsys):
    main(["methods"])
    assert "noise_level=0.3" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sweep", "--kz=3"], "kz"),
        (["sweep", "--ks=ten"], "--ks takes a list"),
        (["sweep", "--ks=50:10:10"], "--ks takes a list"),
        (["sweep", "--ks=1:99999999999999999999"], "--ks takes a list"),
        (["sweep", "--data=a.csv", "--data=b.csv"], "more than once"),
        (["sweep", "train.csv"], "Unexpected argument"),
        (["sweep", "--data=absent.csv"], "absent.csv"),
        (["sweep", "--data=train.csv", "--label=a", "--task=classification"], "'a'"),
        (["sweep", "--methods=ae", "--set=epochs=many"], "epochs must be"),
        (
            ["sweep", "--data=train.csv", "--methods=ae", "--ks=2", "--set=learning_rate=1e5"],
            "Every method failed",
        ),
        (["sweep", "--memory_limit=4"], "such as 4GB"),
        (["sweep", "--scheduler="], "scheduler takes"),
        (["predict", "--data=train.csv"], "--model"),
        (["predict", "--model=train.csv", "--data=train.csv"], "not a jaxufl model"),
        (["predict", "--model=run", "--data=train.csv", "--out=train.csv"], "would be lost"),
        (["report", "."], "holds no jaxufl run"),
    ],
)
def test_mistakes_get_one_line_and_a_failing_status(arguments, message, capsys):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    error = capsys.readouterr().err
    assert stop.value.code and message in error and error.count("\n") == 1


def test_help_and_import_load_no_heavy_library():
    program = (
        "import sys, jaxufl; from jaxufl.cli.main import main; main(['--help']); main(['sweep', '--help'])\n"
        "assert not {'jax', 'sklearn', 'pandas', 'numpy'} & set(sys.modules)"
    )
    assert "--n_labeled" in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_importing_everything_starts_no_backend():
    program = (
        "import jax, jaxufl; before = dict(jax.config.values); [getattr(jaxufl, name) for name in jaxufl.__all__]\n"
        "jax.config.update('jax_num_cpu_devices', 3)\n"  # This is refused once a backend has started.
        "print([name for name, value in before.items() if jax.config.values[name] != value])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "['jax_num_cpu_devices']\n"


@pytest.mark.skipif(sys.platform != "linux", reason="The cache's place and mode are Linux's.")
def test_the_compilation_cache_is_private(tmp_path, monkeypatch):
    monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)
    monkeypatch.setattr(os, "environ", {"XDG_CACHE_HOME": str(tmp_path)})
    use_compilation_cache()
    (folder,) = (tmp_path / "jaxufl").iterdir()
    assert os.environ["JAX_COMPILATION_CACHE_DIR"] == str(folder) and folder.stat().st_mode & 0o777 == 0o700


@pytest.mark.skipif(os.name != "posix", reason="It sends POSIX signals.")
def test_a_sweep_killed_at_ten_moments_resumes_to_the_same_scores(tmp_path, rng):
    arguments = [
        "sweep",
        "--data=train.csv",
        "--methods=pca,dae",
        "--ks=2:6:2",
        "--repeats=14",
        "--set=epochs=20",
    ]
    main([*arguments, "--out=whole"])

    def finished():
        state = tmp_path / "cut/run.json"
        return len(json.loads(state.read_text())["rows"]) if state.exists() else 0

    # Importing takes longer than a sweep lives here, so each process is forked from one that has done it.
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(["jaxufl.sweeps.job", "jaxufl.report.terminal", "sklearn.svm"])

    def stop_after_a_new_row(pid, is_alive, signal_number):
        before = finished()
        while finished() == before and is_alive():
            time.sleep(0.02)
        time.sleep(0.1 * rng.random())
        os.kill(pid, signal_number)
        assert finished() > before

    with subprocess.Popen([*JAXUFL, *arguments, "--out=cut"], stdout=subprocess.DEVNULL) as interrupted:
        stop_after_a_new_row(interrupted.pid, lambda: interrupted.poll() is None, signal.SIGINT)
    assert interrupted.returncode == 130
    for _ in range(9):
        killed = forks.Process(target=main, args=([*arguments, "--out=cut"],))
        killed.start()
        stop_after_a_new_row(killed.pid, killed.is_alive, signal.SIGKILL)
        killed.join()
        assert killed.exitcode == -signal.SIGKILL
    main(["report", "cut"])
    assert "unfinished" in (tmp_path / "cut/report.html").read_text()

    main([*arguments, "--out=cut"])
    scores = ["method", "k", "repeat", "val_accuracy", "test_accuracy", "c"]
    pd.testing.assert_frame_equal(*(pd.read_csv(f"{name}/results.csv")[scores] for name in ("cut", "whole")))
