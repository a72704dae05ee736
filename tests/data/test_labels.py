import numpy as np
import pandas as pd
import pytest

from jaxufl.data import ReadOptions, from_arrays, limits, load


def labelled(y, **options):
    return from_arrays(np.arange(2.0 * len(y)).reshape(-1, 2), y, options=ReadOptions(**options))


def table(labels):
    return "a,label\n" + "".join(f"{row}.5,{label}\n" for row, label in enumerate(labels))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["None", "007", "=1+1", "<b>"], ["007", "<b>", "=1+1", "None"]),
        (["007", "7"], ["007", "7"]),
        (["10", "2", "2.0"], [2, 10]),
        (["0.5", "1.5"], [0.5, 1.5]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["5", str(2**32 + 5)], [5, 2**32 + 5]),
        (["\u00e9", "e\u0301", " e\xa0f", "e f"], ["e f", "\u00e9"]),
    ],
)
def test_labels_keep_the_users_spelling(write, labels, classes):
    assert load(write(table(labels * 2))).classes.tolist() == classes


@pytest.mark.parametrize(
    ("y", "kind"), [([True, False], "b"), ([1.0, 2.0], "f"), (np.uint8([3, 4]), "i"), (["a", 1], "U")]
)
def test_labels_keep_their_type(y, kind):
    assert labelled(y).classes.dtype.kind == kind


def test_text_labels_in_memory_stay_text():
    assert labelled(["1", "2"]).classes.tolist() == ["1", "2"]


def test_empty_labels_are_unlabelled(write):
    assert labelled(["a", None, np.nan, "", "b", pd.NA]).y.tolist() == [0, -1, -1, -1, 1, -1]
    assert load(write(table(["a", "", "b", " "]))).y.tolist() == [0, -1, 1, -1]


@pytest.mark.parametrize("mark", ["NA", "?", "-1"])
@pytest.mark.parametrize("classes", [[0, 1], [1, 2, 3]])
def test_marks_for_no_label_are_not_a_class(write, said, mark, classes):
    dataset = load(write(table([mark] * 196 + classes * 2)))
    assert dataset.classes.tolist() == classes
    assert said(dataset, "196 rows", mark, "unlabelled")


@pytest.mark.parametrize("classes", [[-1, 1], [-1, 0, 1], [-2, -1, 0, 1, 2]])
def test_minus_one_can_be_a_class(classes):
    assert labelled(classes * 3).classes.tolist() == classes


def test_listing_a_mark_makes_it_a_class():
    assert labelled(["NA", "EU", "AS"] * 2, classes=("NA", "EU", "AS")).classes.tolist() == ["AS", "EU", "NA"]


def test_a_subset_of_classes_keeps_the_unlabelled_rows():
    dataset = labelled([0.0, 1.0, 2.0, np.nan, 2.0], classes=("2", "0"))
    assert dataset.x[:, 0].tolist() == [0, 4, 6, 8]
    assert dataset.y.tolist() == [0, 1, -1, 1]
    with pytest.raises(ValueError, match="--classes names '7'"):
        labelled([0, 1], classes=("0", "7"))


def test_labels_that_differ_in_case_are_pointed_out(said):
    assert said(labelled(["cat", "Cat", "dog"]), "'Cat', 'cat'", "letter case")


def test_labels_that_are_not_classes_are_refused(write, monkeypatch):
    with pytest.raises(ValueError, match="'label' has 49 different values in 50 rows"):
        load(write(table([*range(49), 0])))
    with pytest.raises(ValueError, match="only one class"):
        labelled([1, 1, 1])
    monkeypatch.setattr(limits, "MAX_CLASSES", 2)
    with pytest.raises(ValueError, match="the limit is 2"):
        labelled([0, 1, 2] * 2)


def test_lengths_must_agree():
    with pytest.raises(ValueError, match="3 rows but 2 labels"):
        from_arrays(np.eye(3), [0, 1])


@pytest.mark.parametrize("labels", [["NA", "EU", "AS"], ["Na", "K", "Ca"], ["-1", "0", "1", "2"], ["-1", "1", "2"]])
def test_a_mark_that_could_be_a_class_stops_the_run(write, labels):
    path = write(table(labels * 3))
    with pytest.raises(ValueError, match=f"--classes={','.join(sorted(labels))}.*--missing_values={labels[0]}"):
        load(path)
    assert len(load(path, options=ReadOptions(classes=labels)).classes) == len(labels)
    assert np.sum(load(path, options=ReadOptions(missing_values=labels[0])).y < 0) == 3


def test_marks_that_cannot_be_a_class_need_no_option():
    assert labelled(["NA", "cat", "dog"] * 3).classes.tolist() == ["cat", "dog"]
    assert labelled([-1] * 7 + [0, 1, 2] * 2).classes.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "y",
    [
        pd.DataFrame({"kind": [*"abab"]}),
        pd.cut(pd.Series([1, 9, 2, 8]), 2),
        [" a", "b ", "a", "b"],
        np.array([1.0, 2, 1, 2]),
    ],
    ids=["frame", "intervals", "padded", "floats"],
)
def test_labels_are_read_again_as_they_were_first(y):
    dataset = labelled(y)
    values, is_labeled = dataset.recipe.labels_of(y)
    assert is_labeled.all()
    assert values.tolist() == dataset.classes[dataset.y].tolist()


def test_a_label_may_be_spelled_in_any_way():
    values, is_labeled = labelled([1, 2]).recipe.labels_of(["1", 2.0, None])
    assert (values[:2].tolist(), is_labeled.tolist()) == ([1, 2], [True, True, False])
