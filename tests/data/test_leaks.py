"""Columns that would give the label away: ids that repeat, row numbers, and the label itself."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from jaxufl.data import ReadOptions, from_arrays, load, make_split

N = 120
PERSON = np.arange(N) // 6
CLASS = np.random.default_rng(1).permutation(np.arange(N) % 3)
TREES = np.array(["ash", "elm", "oak"])


def noise(**columns):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(N, 2)), columns=["a", "b"]).assign(**columns)


@pytest.fixture
def read(write):
    return lambda frame, **options: load(write(frame.to_csv(index=False)), options=ReadOptions(**options))


@pytest.mark.parametrize("name", ["id", "subject_id", "PatientID", "subject", "Participant", "speaker", "subject#"])
@pytest.mark.parametrize("ids", [PERSON, [f"p{person}" for person in PERSON]], ids=["numbers", "text"])
def test_an_id_that_repeats_is_the_group(read, said, name, ids):
    frame = noise(**{name: ids}, label=PERSON % 2)
    for dataset in (read(frame), from_arrays(frame.drop(columns="label"), frame["label"])):
        split = make_split(dataset, seed=0)
        assert not set(PERSON[split.learn]) & set(PERSON[split.test])
        assert dataset.recipe.feature_names == ("a", "b")
        assert said(dataset, "Groups: 20", f"'{name}'", "--group=none")
    assert read(frame, group="none").groups is None


def test_codes_that_each_have_one_class_are_the_group_under_any_name(read):
    dataset = read(noise(tag=[f"S{person:02}" for person in PERSON], label=PERSON % 2))
    assert_array_equal(dataset.groups, PERSON)


def test_among_several_ids_the_group_is_the_one_that_holds_the_others(read):
    nested = noise(scan_id=np.arange(N) // 2, family_id=PERSON, label=CLASS)
    assert read(nested).recipe.layout.group == "family_id"
    assert read(noise(visit_id=np.arange(N) % 6, patient=PERSON, label=CLASS)).recipe.layout.group == "patient"
    with pytest.raises(ValueError, match=r"'shop_id', 'item_id'.*--group=shop_id.*--group=none"):
        read(noise(shop_id=np.arange(N) % 6, item_id=PERSON, label=CLASS))


@pytest.mark.parametrize("ids", [np.arange(N) % 2, np.arange(N) % 3, CLASS + 10], ids=["two", "three", "the class"])
def test_an_id_that_the_rows_cannot_be_split_by_is_only_left_out(read, ids):
    dataset = read(noise(site_id=ids, label=CLASS))
    assert (dataset.groups, dataset.recipe.feature_names) == (None, ("a", "b"))


def test_too_few_subjects_of_one_class_each_stop_the_run(read):
    with pytest.raises(ValueError, match=r"--group=subject.*--group=none"):
        read(noise(subject=np.arange(N) % 4, label=np.arange(N) % 2))


def test_given_groups_win():
    dataset = from_arrays(noise(subject_id=PERSON), CLASS, groups=np.arange(N) // 12)
    assert_array_equal(dataset.groups, np.arange(N) // 12)
    assert (dataset.recipe.feature_names, dataset.group_is_guess) == (("a", "b"), False)


def test_a_test_file_shares_the_guessed_groups(write):
    frame = noise(subject_id=PERSON, label=CLASS)
    train = write(frame[:100].to_csv(index=False))
    assert_array_equal(load(train, write(frame[100:].to_csv(index=False), "test.csv")).groups, PERSON)
    with pytest.raises(ValueError, match=r"share their 'subject_id'.*--group=none"):
        load(train, write(frame[::5].to_csv(index=False), "test.csv"))


SERIALS = {
    "from 1": np.arange(N) + 1,
    "from 1001": np.arange(N) + 1001,
    "down": 500 - np.arange(N),
    "gaps": np.sort(np.random.default_rng(0).choice(3 * N, N, replace=False)),
    "shuffled": np.random.default_rng(0).permutation(N) + 70,
    "in tens": 10 * np.arange(N),
}


@pytest.mark.parametrize("serial", SERIALS.values(), ids=SERIALS)
def test_a_column_that_counts_the_rows_is_left_out(read, said, serial):
    frame = noise(sample=serial, label=np.sort(CLASS))
    assert read(frame).recipe.feature_names == ("a", "b")
    assert said(read(frame), "row numbers", "'sample'")
    assert read(frame, keep_columns="sample").recipe.feature_names == ("a", "b", "sample")
    array = frame.to_numpy()[:, :3]
    assert_array_equal(from_arrays(array, frame["label"]).recipe.apply(array), array[:, :2])


def test_whole_measurements_are_not_row_numbers(read):
    rng = np.random.default_rng(0)
    frame = noise(price=np.sort(rng.choice(10**6, N, replace=False)), age=rng.integers(18, 90, N), label=CLASS)
    assert read(frame).recipe.feature_names == ("a", "b", "price", "age")


@pytest.mark.parametrize(
    "take", [lambda y: y, pd.Series.to_frame, pd.Series.tolist, lambda y: y == "oak"], ids=range(4)
)
def test_the_labels_own_column_is_left_out(said, take):
    frame = noise(species=TREES[CLASS])
    dataset = from_arrays(frame, take(frame["species"]))
    assert dataset.recipe.feature_names == ("a", "b")
    assert said(dataset, "own column", "'species'")
    assert_array_equal(dataset.recipe.apply(frame[["b", "a"]]), dataset.x)


def test_the_labels_own_column_is_left_out_of_an_array():
    array = noise(label=CLASS).to_numpy()
    dataset = from_arrays(array, array[:, -1])
    for x in (dataset.x, dataset.recipe.apply(array), dataset.recipe.apply(array[:, :2])):
        assert_array_equal(x, array[:, :2])


RECODINGS = {
    "a copy": {"kind": TREES[CLASS]},
    "other words": {"kind": np.array(["x", "z", "w"])[CLASS]},
    "other codes": {"code": 7.5 - CLASS},
    "with gaps": {"code": np.where(np.arange(N) % 9, CLASS, np.nan)},
    "indicators": {"is_ash": CLASS == 0, "is_elm": 1 * (CLASS == 1)},
}


@pytest.mark.parametrize("columns", RECODINGS.values(), ids=RECODINGS)
def test_the_label_in_another_form_stops_the_run(read, columns):
    frame = noise(**columns, label=TREES[CLASS])
    with pytest.raises(ValueError, match=f"--keep_columns={','.join(columns)}"):
        read(frame)
    assert len(read(frame, keep_columns=tuple(columns)).recipe.layout.features) == 2 + len(columns)


def test_the_siblings_of_a_one_hot_label_stop_the_run(read):
    with pytest.raises(ValueError, match="--keep_columns=ash,elm"):
        read(noise(**{name: 1 * (code == CLASS) for code, name in enumerate(TREES)}), label="oak")


def test_honest_columns_that_separate_the_classes_are_features(read):
    frame = noise(size=10 * CLASS + noise()["a"], feathers=CLASS == 0, level=2 * CLASS + PERSON % 2, label=CLASS)
    assert len(read(frame).recipe.layout.features) == 5
    assert read(pd.DataFrame({"a": [0, 1, 0, 1, 1, 0], "label": [*"xyxyyx"]})).x.shape == (6, 1)
