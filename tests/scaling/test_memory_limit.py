import sys
import threading
import time
import weakref

import numpy as np
import pandas as pd
import psutil
import pytest
from PIL import Image

import jaxufl
from jaxufl import data
from jaxufl.compute import memory
from jaxufl.engine import evaluate
from jaxufl.sweeps import run


@pytest.mark.skipif(sys.platform != "linux", reason="Pages are handed back on Linux only.")
@pytest.mark.usefixtures("optimised")
def test_data_four_times_the_limit_stays_within_it_and_gives_the_same_scores(start, finish, rng, tmp_path):
    y = np.arange(250_000) % 4
    x = rng.standard_normal((len(y), 400), "f4")
    x[np.arange(len(y)), y] += 4
    np.savez(tmp_path / "large.npz", X=x, y=y)
    np.savez(tmp_path / "small.npz", X=x[:20_000], y=y[:20_000])
    limit = x.nbytes // 4
    del x

    def peak_bytes(name, out, *flags):
        """Of memory that the system cannot take back. How many pages of files are mapped depends on timing."""
        sweep = ["sweep", f"--data={name}.npz", "--methods=pca,ae,kmeans", "--ks=8", "--c=1", f"--out={out}", *flags]
        process, peak = start("-m", "jaxufl", *sweep, "--set=epochs=1", "--set=max_passes=2"), 0
        while process.poll() is None:
            used = psutil.Process(process.pid).memory_info()
            peak = max(peak, used.rss - used.shared)
            time.sleep(0.005)
        finish(process)
        return peak

    runtime = peak_bytes("small", "runtime", "--memory_limit=1GB")  # On so few rows, the data hardly counts.
    assert peak_bytes("large", "limited", f"--memory_limit={limit}") < runtime + limit
    assert peak_bytes("large", "free") > runtime + 4 * limit
    limited, free = (pd.read_csv(tmp_path / out / "results.csv").filter(like="accuracy") for out in ("limited", "free"))
    pd.testing.assert_frame_equal(limited, free)


def test_a_large_candidates_features_are_gone_while_the_next_ones_are_computed(blobs, monkeypatch):
    monkeypatch.setattr(evaluate, "_OVERLAPPING_BYTES", 0)  # So that every candidate counts as large.
    monkeypatch.setattr(run, "_KEPT_BYTES", 0)
    compute, deaths, were_gone = evaluate._training_features, [], []

    def watched(trial, probe, step, node):
        were_gone.extend(death.wait(2) for death in deaths[-1:])
        features = compute(trial, probe, step, node)
        if step.learners:  # Raw features are the data itself.
            deaths.append(threading.Event())
            weakref.finalize(features, deaths[-1].set)
        return features

    monkeypatch.setattr(evaluate, "_training_features", watched)
    jaxufl.sweep(*blobs, methods=["kmeans", "omp"], ks=[3, 4], repeats=1)
    assert len(were_gone) >= 3 and all(were_gone)


def test_every_kind_of_large_input_reads_the_same_from_disk(rng, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(memory, "_SMALL_BYTES", 1)
    monkeypatch.setattr(memory, "_HELD_SHARE", 0)
    table, images = rng.normal(size=(40, 12)), rng.integers(256, size=(300, 4, 4), dtype=np.uint8)
    np.save(tmp_path / "table.npy", np.asfortranarray(table))
    np.savez_compressed(tmp_path / "table.npz", X=np.asfortranarray(table.astype(">f8")), y=np.arange(40) % 2)
    (tmp_path / "images").mkdir()
    for index, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / f"images/{index}.png")
    for name, expected in {"table.npy": table, "table.npz": table, "images": images[..., None]}.items():
        np.testing.assert_array_equal(data.load(tmp_path / name).x, expected, strict=True)


def test_what_cannot_go_to_disk_is_refused_at_once(rng):
    with pytest.raises(ValueError, match=r"pca at K = 4 needs about 0\.4 GB of memory at once"):
        jaxufl.sweep(rng.random((1500, 10_000), "f4"), methods=["pca"], ks=[4], memory_limit="200MB")
