"""Heats, the clock and the estimates. No test here measures time: the clock is given its readings."""

import functools
import json
import time

import numpy as np
import pytest
from sklearn.datasets import make_circles, make_classification

import jaxufl
from jaxufl import data
from jaxufl.compute import devices
from jaxufl.engine import costs
from jaxufl.sweeps.clock import Clock
from jaxufl.sweeps.job import Sweep
from jaxufl.sweeps.options import SweepOptions
from jaxufl.tasks import heats
from jaxufl.tasks.classification import Classification


def plan_for(x, y, **options):
    return Sweep(data.from_arrays(x, y), SweepOptions(split="rows", **options), None).plan


def probes_of(plan):
    return {each.label: each.probe.name for each in plan.candidates}


@pytest.mark.usefixtures("optimised")
def test_heats_drop_hopeless_methods_and_keep_the_winner_and_the_baseline(tmp_path):
    x, y = make_circles(5000, noise=0.1, factor=0.5, random_state=0)
    result = jaxufl.sweep(x, y, out=tmp_path)
    tried = {each["method"]: each["val_score"] for each in result.summary["heats"]}
    assert tried["fda"] < 0.7 < 0.95 < tried["raw[rbf]"] and "fda" not in set(result.table["method"])
    assert result.summary["best"]["test_score"] > 0.97 and result.summary["baselines"]["raw"] < 0.7
    assert "were not run on all: " in repr(result) and (tmp_path / "heats.png").exists()
    before = (tmp_path / "results.csv").read_bytes()
    jaxufl.sweep(x, y, out=tmp_path)
    assert (tmp_path / "results.csv").read_bytes() == before


def test_the_first_repeats_winner_is_run_in_a_repeat_whose_heats_drop_it(monkeypatch):
    monkeypatch.setattr(heats, "LEAST_LABELS", 10)
    score = Classification.score_heat

    def by_repeat(task, features, probe, trial):
        scored = score(task, features, probe, trial)
        return scored._replace(columns=scored.columns | {"val_score": 1.0 * ((probe.name == "rbf") != trial.repeat)})

    monkeypatch.setattr(Classification, "score_heat", by_repeat)
    x, y = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    assert "[rbf]" in jaxufl.sweep(x, y, repeats=2).summary["best"]["method"]


def test_a_heat_keeps_to_its_folds_sides_and_keeps_a_rare_class():
    y, fold = (np.arange(30_000) % 1000 == 0) * 1, (np.arange(20_000), np.arange(20_000, 30_000))
    train, validation = heats.sample_of(fold, y, seed=0)
    assert train.max() < 20_000 <= validation.min() and len(train) < 1600
    assert y[train].sum() >= 15 and y[validation].sum() == 10


def test_overlapping_classes_make_libsvm_dear_and_bring_in_nystroem():
    apart, mixed = (
        plan_for(*make_classification(8000, 12, n_informative=6, class_sep=gap, flip_y=flips, random_state=0))
        for gap, flips in ((5, 0), (0.3, 0.4))
    )
    assert apart.sizes.overlap < 0.05 and mixed.sizes.overlap > 0.35
    assert probes_of(apart)["raw"] == "svc" and "raw[nystroem]" not in probes_of(apart)
    assert probes_of(mixed)["raw"] == "linear_svm" and "raw[nystroem]" in probes_of(mixed)


def test_a_larger_budget_or_a_faster_device_buys_a_larger_plan(rng):
    x, y = rng.integers(256, size=(2500, 32, 32, 3), dtype="u1"), np.arange(2500) % 5

    def first_round(profile, budget):
        with devices.using_profile(profile):
            plan = plan_for(x, y, time_budget=budget, pretrained=False)
            return len(plan.next({})), costs.total_seconds(plan.candidates, plan.sizes)

    assert first_round(devices.CPU, 5)[0] < first_round(devices.CPU, 500)[0]
    assert first_round(devices.ACCELERATOR, 500)[1] < 0.8 * first_round(devices.CPU, 500)[1]


@pytest.mark.parametrize(("given", "is_stopped"), [(None, False), (600, True)])
def test_a_slow_machine_finishes_its_plan_unless_the_user_set_the_budget(blobs, monkeypatch, given, is_stopped):
    monkeypatch.setattr("jaxufl.sweeps.run.Clock", functools.partial(Clock, began=time.monotonic() - 600))
    result = jaxufl.sweep(*blobs, repeats=1, time_budget=given)
    assert result.summary["stopped_by_clock"] == is_stopped


def test_the_clock_stops_a_run_a_resume_repeats_that_and_a_larger_budget_goes_on(blobs, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Clock, "is_late", lambda clock: clock.has_result)
        stopped = jaxufl.sweep(*blobs, repeats=2, out=tmp_path)
    assert stopped.summary["stopped_by_clock"] and "The time ran out" in stopped.summary["notes"][-1]
    assert stopped.summary["repeats"] == 2 and stopped.best.score(*blobs) > 0.7
    assert json.loads((tmp_path / "run.json").read_text())["stops"] == {"0": 600, "1": 600}

    resumed = jaxufl.sweep(*blobs, repeats=2, out=tmp_path)
    assert resumed.table.equals(stopped.table) and resumed.summary["stopped_by_clock"]
    longer = jaxufl.sweep(*blobs, repeats=2, time_budget=700, out=tmp_path)
    assert len(longer.table) > len(stopped.table) and not longer.summary["stopped_by_clock"]


@pytest.mark.parametrize(("age", "has_result", "is_late"), [(5, True, False), (9, True, True), (99, False, False)])
def test_the_clock_leaves_time_for_the_end_and_waits_for_a_result(age, has_result, is_late):
    clock = Clock(10, has_result=has_result)
    clock.began -= age
    assert clock.is_late() == is_late and not Clock(None, clock.began, True).is_late()


def test_an_rbf_model_of_many_classes_is_small(rng, tmp_path):
    y = np.arange(1200) % 60
    x = rng.normal(size=(60, 8))[y] + 0.3 * rng.normal(size=(1200, 8))
    result = jaxufl.sweep(x, y, methods="raw", classifier="rbf", c=[10], out=tmp_path)
    assert result.summary["best"]["test_score"] > 0.9
    assert (tmp_path / "model.npz").stat().st_size < 1e6  # A row for each pair of classes would take 17 MB.
