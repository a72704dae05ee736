import jax
import numpy as np
import pandas as pd
import pytest
from scipy.signal import savgol_filter
from sklearn.datasets import load_breast_cancer, load_digits

import jaxufl
from jaxufl import data
from jaxufl.data.encoding import signals
from jaxufl.steps import Derivative, OnWindows, Pool, StandardizeRows
from jaxufl.steps.windows import dilated_windows, sample_windows
from jaxufl.sweeps.job import Sweep
from jaxufl.sweeps.options import SweepOptions


def bursts(n_rows, length=64, seed=0):
    """A slow or a fast burst, anywhere and of either sign, which no column gives away."""
    generator, y = np.random.default_rng(seed), np.arange(n_rows) % 2
    time = np.arange(length) - generator.uniform(12, length - 12, (n_rows, 1))
    waves = np.exp(-((time / 7) ** 2)) * np.sin(time * (0.4 + 0.5 * y[:, None]) + generator.uniform(0, 7, (n_rows, 1)))
    return waves + 0.03 * generator.normal(size=waves.shape), y


def by_hand(row, size, dilation):
    padded = np.pad(row, [(100, 100), (0, 0)], "edge")
    return np.array([padded[100 + at + dilation * (np.arange(size) - size // 2)].ravel() for at in range(len(row))])


def test_dilated_windows_are_the_same_in_training_and_in_encoding(rng):
    x = rng.normal(size=(1, 30, 2)).astype("f4")
    np.testing.assert_allclose(dilated_windows(jax.device_put(x[0]), (5,), 2, 3), by_hand(x[0], 5, 3)[::2], atol=1e-6)
    every = np.concatenate([by_hand(x[0], 5, dilation) for dilation in (1, 5)])
    distances = np.abs(sample_windows(0, x, (5,), 900, 1, np.array([1, 5]))[:][:, None] - every).max(2)
    assert distances.min(1).max() < 1e-6 and len(set(distances.argmin(1))) == 60

    pooled = [[windows.mean(0), windows.max(0)] for windows in np.split(every, 2)]
    step = OnWindows((5,), jaxufl.Chain(), Pool(1, "mean", peaks=True), n_dilations=2)
    np.testing.assert_allclose(jax.jit(step.apply)(x)[0], np.ravel(pooled), atol=1e-5)


@pytest.mark.parametrize("order", [1, 2])
def test_the_corrections_agree_with_scipy(rng, order):
    x = rng.normal(size=(4, 40)).cumsum(1) + 1e6
    expected = savgol_filter((x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True), 9, 2, deriv=order)[:, 4:-4]
    np.testing.assert_allclose(jaxufl.Chain(StandardizeRows(), Derivative(order, 9)).transform(x)[:][..., 0], expected)


def test_only_ordered_columns_count_as_a_signal(rng):
    survey = rng.normal(size=(200, 1)) + 0.5 * rng.normal(size=(200, 40))
    for table in (load_breast_cancer().data, load_digits().data, rng.normal(size=(200, 40)), survey):
        assert signals.roughness(table) > signals.ORDERED
    assert signals.SMOOTH < signals.roughness(bursts(100)[0]) < signals.ORDERED
    assert signals.roughness(np.sin(rng.uniform(1, 5, (50, 1)) * np.linspace(0, 3, 100))) < signals.SMOOTH


def test_an_ordinary_table_gets_no_signal_features():
    job = Sweep(data.from_arrays(*load_breast_cancer(return_X_y=True)), SweepOptions(), None)
    assert not any("signal" in each.label or "spectra" in each.label for each in job.plan.candidates)


@pytest.mark.filterwarnings("ignore:The input is out of the training range")
def test_the_default_plan_finds_a_shape_anywhere_and_draws_its_filters(tmp_path):
    (x, y), (x_test, y_test) = bursts(30), bursts(200, seed=1)
    result = jaxufl.sweep(x, y, X_test=x_test, y_test=y_test, out=tmp_path)
    assert result.summary["best"]["method"].startswith("omp[signal") and result.summary["baselines"]["raw"] < 0.8
    assert jaxufl.load(tmp_path).score(x_test, y_test) == result.summary["best"]["test_score"] > 0.95
    assert np.load(tmp_path / "views.npz")["windows"].shape == (8, 15, 1) and (tmp_path / "filters.png").exists()


def test_patch_works_on_channels_in_any_units(rng):
    x, y = bursts(100)
    x = np.stack([1e4 * rng.normal(size=x.shape), 50 + 1e-2 * x], axis=1)
    result = jaxufl.sweep(x, y, methods=["kmeans"], patch=7, ks=[16], settings={"n_dilations": 2}, repeats=1)
    assert "signals of 64 steps in 2 channels" in repr(result) and result.summary["best"]["test_score"] > 0.8
    np.testing.assert_array_equal(result.best.steps[0].transform(x), result.best.transform(x))
    assert result.best.predict(x[3]) == result.best.predict(x)[3]
    with pytest.raises(ValueError, match=r"\(channels, length\) = \(2, 64\), not \(2, 60\)"):
        result.best.predict(x[..., :60])


@pytest.mark.parametrize("form", ["list", "csv", "ucr", "ts"])
def test_series_of_unequal_length_read_alike_in_every_form(tmp_path, form):
    x, y = bursts(40)
    series = [row[: 64 - index % 9].round(4) for index, row in enumerate(x)]
    frame, path = (
        pd.DataFrame(signals.padded(series)).add_prefix("t"),
        tmp_path / f"Burst_TRAIN.{form.replace('ucr', 'tsv')}",
    )
    if form == "csv":
        frame.assign(label=y).to_csv(path, index=False)
    elif form == "ucr":
        frame.set_index(y).to_csv(path, sep="\t", header=False, na_rep="NaN")
    elif form == "ts":
        lines = [f"{','.join(map(str, values))}:{label}" for values, label in zip(series, y, strict=True)]
        path.write_text("\n".join(["# A comment", "@classLabel true 0 1", "@data", *lines]))
    dataset = data.from_arrays(series, y) if form == "list" else data.load(path)
    np.testing.assert_allclose(dataset.x[..., 0], [np.pad(each, (0, 64 - len(each)), "edge") for each in series])
    assert dataset.y.tolist() == y.tolist() and dataset.recipe.apply(np.ones((2, 80))).shape == (2, 64, 1)


def test_a_ts_file_may_have_channels_gaps_and_a_target(tmp_path):
    lines = [f"1,?,3:4,5,{index}:{index % 3}" for index in range(9)]
    (tmp_path / "a.ts").write_text("\n".join(["@targetLabel true", "@data", *lines]))
    dataset = data.load(tmp_path / "a.ts")
    assert dataset.x[7].T.tolist() == [[1, 2, 3], [4, 5, 7]] and dataset.targets[:4].tolist() == [0, 1, 2, 0]
    (tmp_path / "a.ts").write_text("@data\n1,2\n1,x")
    with pytest.raises(ValueError, match="line 3 does not hold series of numbers"):
        data.load(tmp_path / "a.ts")


@pytest.mark.parametrize(("kind", "shape"), [(None, (40, 3)), ("table", (120,)), ("image", (3, 40, 1))])
def test_input_says_what_a_row_is(rng, kind, shape):
    assert data.from_arrays(rng.random((9, 3, 40)), options=data.ReadOptions(input=kind)).x.shape[1:] == shape


def test_corrections_remove_scatter_and_loadings_are_drawn_over_the_headers_axis(rng, tmp_path):
    axis, amount = np.linspace(850, 1050, 51), rng.uniform(0.2, 1, 120)
    bands = amount[:, None] * np.exp(-(((axis - 920) / 20) ** 2)) + np.exp(-(((axis - 990) / 25) ** 2))
    spectra = rng.uniform(0.3, 3, (120, 1)) * bands + rng.normal(size=(120, 1)) + 1e-3 * rng.normal(size=bands.shape)
    frame = pd.DataFrame(spectra, columns=[f"{value:g} nm" for value in axis])
    plain = jaxufl.sweep(frame, amount, methods=["pls"], ks=[3], repeats=1, out=tmp_path)
    corrected = jaxufl.sweep(frame, amount, methods=["spectra[derivative=1][kernel_ridge]"], repeats=1)
    assert corrected.summary["best"]["test_rmse"] < plain.summary["best"]["test_rmse"] / 4
    np.testing.assert_allclose(np.load(tmp_path / "views.npz")["axis"], axis)
    assert (tmp_path / "loadings.png").exists()
