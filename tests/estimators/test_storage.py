import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import jaxufl

FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.fixture
def saved(blobs, tmp_path):
    jaxufl.save(jaxufl.PCA(2).fit(blobs[0]), tmp_path / "model.npz")
    return tmp_path / "model.npz"


def test_settings_names_and_labels_survive(blobs, tmp_path):
    frame, labels = (
        pd.DataFrame(blobs[0], columns=list("abcdef")),
        np.array(["x", "é", "007"], object)[blobs[1]],
    )
    model = jaxufl.LinearSVM(0.5, class_weight={"x": 2.0}).fit(frame, labels)
    jaxufl.save(model, tmp_path / "no suffix")
    loaded = jaxufl.load(tmp_path / "no suffix")
    assert loaded.get_params() == model.get_params() and loaded.feature_names_in_.tolist() == list("abcdef")
    np.testing.assert_array_equal(loaded.predict(frame), model.predict(frame))


def test_a_loaded_estimator_can_be_fitted_again(saved, blobs):
    loaded = jaxufl.load(saved)
    np.testing.assert_array_equal(clone(loaded).fit_transform(blobs[0]), loaded.transform(blobs[0]))


@pytest.mark.parametrize("kept", [0, 10, 500, -30])
def test_a_truncated_file_is_named(saved, kept):
    saved.write_bytes(saved.read_bytes()[:kept])
    with pytest.raises(ValueError, match=r"model\.npz is not a jaxufl model file, or it is damaged"):
        jaxufl.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    np.savez(saved, description=np.frombuffer(json.dumps({"version": 99}).encode(), np.uint8))
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        jaxufl.load(saved)


def test_pickled_objects_are_never_run(saved, tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.savez(saved, **dict(np.load(saved)) | {"array_0": np.array([Marker()], object)})
    with pytest.raises(ValueError, match="not a jaxufl model"):
        jaxufl.load(saved)
    assert not (tmp_path / "ran").exists()


def test_a_failed_save_leaves_the_old_file(saved):
    before = saved.read_bytes()
    with pytest.raises(NotFittedError):
        jaxufl.save(jaxufl.PCA(), saved)
    assert saved.read_bytes() == before


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.model.npz")), ids=lambda path: path.name)
def test_files_in_format_1_still_give_what_they_gave(path):
    """These files must never be written again: they stand for users' models."""
    model, expected = jaxufl.load(path), np.load(path.with_name(path.name.replace("model", "expected")))
    x = pd.read_csv(FORMAT_1 / "table.csv") if path.name.startswith("table") else expected["x"]
    for verb in set(expected) - {"x"}:
        compare = np.testing.assert_array_equal if verb == "predict" else partial(np.testing.assert_allclose, atol=1e-3)
        compare(getattr(model, verb)(x), expected[verb])
