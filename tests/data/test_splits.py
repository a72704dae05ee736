import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.signal import lfilter
from sklearn.datasets import load_iris, load_wine
from sklearn.neighbors import KNeighborsClassifier

from jaxufl.data import ReadOptions, from_arrays, load, make_split


def noise(n_rows, n_columns=5, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_columns))


def sides(split):
    """Every (training, held-out) pair of rows in a split."""
    return [(split.learn, split.test), *((split.labeled[a], split.labeled[b]) for a, b in split.folds)]


def assert_apart(split, keys):
    for train, held_out in sides(split):
        assert len(held_out)
        assert not set(keys[train]) & set(keys[held_out])


def test_ten_rows_a_class_split_seven_to_three():
    y = np.repeat(np.arange(40), 10)
    dataset = from_arrays(noise(400), y)
    split = make_split(dataset, seed=0)
    assert np.bincount(y[split.test]).tolist() == [3] * 40
    assert np.bincount(y[split.labeled]).tolist() == [7] * 40
    assert sorted(np.concatenate([val for _, val in split.folds])) == list(range(280))
    assert (split.held_out, split.notes) == (True, ())
    assert_apart(split, np.arange(400))
    assert_array_equal(make_split(dataset, seed=0).test, split.test)
    assert set(make_split(dataset, seed=1).test) != set(split.test)


@pytest.mark.parametrize(
    ("n_rows", "sizes"),
    [(4, [2, 2] * 3), (2_000, [400] * 5), (2_004, [668] * 3), (12_000, [2_400]), (60_000, [10_000])],
)
def test_validation_depends_on_the_number_of_labels(n_rows, sizes):
    dataset = from_arrays(noise(n_rows), np.arange(n_rows) % 2, X_test=noise(2, seed=1), y_test=[0, 1])
    split = make_split(dataset, seed=0)
    assert [len(val) for _, val in split.folds] == sizes
    assert (split.held_out, split.test.tolist()) == (False, [n_rows, n_rows + 1])


def test_few_labels_are_drawn_in_proportion():
    y = np.tile([0, 0, 0, 1, None], 200)
    dataset = from_arrays(noise(1_000), y)
    split = make_split(dataset, seed=0, n_labeled=40, validate=False)
    assert np.bincount(dataset.y[split.labeled]).tolist() == [30, 10]
    assert (len(split.learn), len(split.test), split.folds) == (760, 240, ())
    with pytest.raises(ValueError, match="at least the number of classes"):
        make_split(dataset, seed=0, n_labeled=1)
    assert make_split(dataset, seed=0, n_labeled=2).folds == ()


def test_copies_stay_together_even_without_a_label(said):
    x, y = noise(60, 500), np.arange(60) % 2
    split = make_split(from_arrays(np.vstack([x, x]), np.tile(y, 2), X_unlabeled=x), seed=0)
    assert_apart(split, np.arange(180) % 60)
    assert (len(split.learn), len(split.test)) == (126, 36)
    assert said(split, "120 rows are copies")


def test_rows_of_a_few_categories_may_repeat(said):
    split = make_split(from_arrays(np.tile(np.eye(3), (20, 1)), np.arange(60) % 3), seed=0)
    assert len(split.test) == 18
    assert said(split, "only 3 different rows")


def test_tiny_classes_are_named(said):
    y = np.repeat(list("abcd"), [30, 30, 2, 1])
    split = make_split(from_arrays(noise(63), y), seed=0)
    assert said(split, "not scored: 'c', 'd'")
    assert said(make_split(from_arrays(noise(22), list("ab" * 10 + "cc")), seed=0), "not validated: 'c'")
    assert all(set(y[train]) == set("abcd") for train, _ in sides(split))


def test_one_row_a_class_and_nothing_else_is_refused():
    with pytest.raises(ValueError, match="too few independent rows"):
        make_split(from_arrays(noise(3), [0, 1, 2]), seed=0)


@pytest.mark.parametrize("label_of", [lambda row: row // 10 % 2, lambda row: row % 2], ids=["pure", "mixed"])
def test_groups_stay_together_with_their_unlabelled_rows(label_of):
    groups = np.arange(400) // 10
    y = [label_of(row) if row % 10 < 6 else None for row in range(400)]
    split = make_split(from_arrays(noise(400), y, groups=groups), seed=0)
    assert_apart(split, groups)
    assert (len(split.learn), len(split.test)) == (280, 72)


def test_a_given_test_part_bars_its_unlabelled_copies(said):
    x = noise(30)
    dataset = from_arrays(x[:21], np.arange(21) % 2, X_test=x[20:], y_test=np.arange(10) % 2, X_unlabeled=x[25:])
    split = make_split(dataset, seed=0)
    assert split.learn.tolist() == list(range(21))
    assert split.test.tolist() == list(range(27, 36)) and said(split, "1 test rows repeat training rows")


def test_no_labels():
    split = make_split(from_arrays(noise(100)), seed=0)
    assert (len(split.learn), len(split.test), len(split.labeled), split.folds) == (70, 30, 0, ())


@pytest.mark.parametrize("blocks", [False, True])
def test_neighbours_in_time_give_nothing_away(said, blocks):
    scores = []
    for seed in range(6):
        x = lfilter([1], [1, -0.99], noise(1_000, 10, seed), axis=0)
        y = np.random.default_rng(seed).integers(2, size=40).repeat(25)
        split = make_split(from_arrays(x, y), seed=seed, blocks=blocks or None)
        assert said(split, "time order") != blocks
        for train, held_out in sides(split):
            assert np.abs(train[:, None] - held_out).min() > 1
            scores.append(KNeighborsClassifier(1).fit(x[train], y[train]).score(x[held_out], y[held_out]))
    assert np.mean(scores) == pytest.approx(0.5, abs=0.08)


def test_blocks_keep_classes_that_were_recorded_once():
    y = np.repeat([0, 1, 2], 100)
    split = make_split(from_arrays(noise(300), y), seed=0, blocks=True)
    assert np.bincount(y[split.test]).tolist() == [30, 30, 30]
    assert all(set(y[train]) == {0, 1, 2} for train, _ in sides(split))


def test_blocks_overrule_a_guessed_group_but_not_a_named_one(tmp_path, said):
    table = pd.DataFrame(noise(300)).add_prefix("x").assign(patient_id=np.arange(300) % 50, label=["a", "b"] * 150)
    table.to_csv(path := tmp_path / "visits.csv", index=False)
    assert said(make_split(load(path), seed=0, blocks=True), "not by their ids")
    with pytest.raises(ValueError, match="cannot be combined"):
        make_split(load(path, options=ReadOptions(group="patient_id")), seed=0, blocks=True)


def test_sorted_rows_are_not_taken_for_time():
    people = noise(40, 50).repeat(10, axis=0) + 0.1 * noise(400, 50, seed=1)
    label_of_person = np.random.default_rng(0).integers(2, size=40).repeat(10)
    tables = [load_iris(return_X_y=True), load_wine(return_X_y=True), (people, label_of_person)]
    for dataset in [load("digits"), *(from_arrays(*table) for table in tables)]:
        assert not any("time" in note for note in make_split(dataset, seed=0).notes)


def test_faces_with_a_label_for_each_person_are_not_taken_for_time(real):
    real("orl/olivettifaces.mat")
    y = np.random.default_rng(0).integers(2, size=40).repeat(10)
    assert make_split(from_arrays(load("orl").x, y), seed=0).notes == ()
