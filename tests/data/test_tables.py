import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from jaxufl.data import ReadOptions, from_arrays, load

ROWS = "1.5,1200,cat\n-2.25,30,dog\n3,4500,cat\n0.5,6,dog\n"
CLEAN = "a,b,label\n" + ROWS
X = [[1.5, 1200], [-2.25, 30], [3, 4500], [0.5, 6]]
LABELS = ["cat", "dog", "cat", "dog"]
FRAME = pd.DataFrame(X, columns=["a", "b"]).assign(label=LABELS)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED_AS = {
    "clean": CLEAN,
    "decimal commas": GERMAN,
    "decimal commas and thousands": GERMAN.replace("1200", "1.200").replace("4500", "4 500"),
    "quoted decimal commas": 'a,b,label\n"1,5",1200,cat\n"-2,25",30,dog\n3,4500,cat\n"0,5",6,dog\n',
    "quoted thousands": CLEAN.replace("1200", '"1,200"').replace("4500", '"4,500"'),
    "currency and minus sign": CLEAN.replace("1200", "$1200").replace("-", "\N{MINUS SIGN}"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": " " + CLEAN.replace(",", "   "),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Pets, 2024\n\n" + CLEAN,
    "padded title": "Pets,,\nExported,today,\n,,\n" + CLEAN,
    "title and no header": "Pets\n" + ROWS,
    "separator line": "sep=;\n" + GERMAN,
    "padded cells": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": "a,b,label\n" + ROWS.replace("\n", ",\n"),
    "no header": ROWS,
    "total row": CLEAN + "Total,5736,\n",
    "footnote under an id": FRAME.to_csv(index_label="id") + "Source: the vet\n",
    "capitals": "A,B,LABEL\n" + ROWS,
    "numbers as names": "0,1,label\n" + ROWS,
    "default names of pandas": "0,1,2\n" + ROWS,
    "index of pandas": FRAME.to_csv(),
    "row names of R": FRAME.to_csv(index_label=False),
    "a row of units": "a,b,label\ncm,kg,name\n" + ROWS,
    "label first": FRAME[["label", "a", "b"]].to_csv(index=False),
}


def assert_is_clean(dataset):
    assert_array_equal(dataset.x, np.array(X), strict=True)
    assert dataset.classes[dataset.y].tolist() == LABELS


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_text_files_give_the_clean_result(write, text):
    assert_is_clean(load(write(text)))


REFUSED = {
    "": "empty",
    "a,b,label\n": "no rows",
    CLEAN.replace("30", "3O"): "Column 'b'.* row 3 has '3O'",
    CLEAN + "Source: the vet\n": "row 6 has 'Source: the vet'",
    CLEAN.replace("-2.25", "-2,25"): "line 3",
    CLEAN.replace("1.5", "1,5"): "line 2",
    CLEAN.replace("30,", ""): "row 3 has 'dog'",
    CLEAN.replace("30", "inf"): "infinite",
    CLEAN.replace("a,b", "a,a"): "More than one column is called 'a'",
    "a;label\n1.200;x\n30;y\n": "could be 1.2 or 1200",
    'a,label\n"1,200",x\n30,y\n': "could be 1200 or 1.2",
    "a,label\n" + "".join(f"{i} kg,{i % 2}\n" for i in range(30)): "row 2 has '0 kg'",
    CLEAN.replace("cat", "été").encode("cp1252"): "not UTF-8",
    CLEAN.encode("utf-16"): "not UTF-8",
}


@pytest.mark.parametrize(("text", "cause"), REFUSED.items(), ids=REFUSED.values())
def test_doubtful_files_are_refused_with_the_cause(write, text, cause):
    with pytest.raises(ValueError, match=cause):
        load(write(text))


def test_workbook_with_a_title_a_margin_and_a_cover_sheet(tmp_path, said):
    with pd.ExcelWriter(tmp_path / "data.xlsx") as workbook:
        pd.DataFrame({"About": ["pets"]}).to_excel(workbook, sheet_name="Cover", index=False)
        FRAME.to_excel(workbook, sheet_name="Pets", index=False, startrow=3, startcol=1)
        workbook.sheets["Pets"]["A1"] = "Our pets"
    dataset = load(tmp_path / "data.xlsx")
    assert_is_clean(dataset)
    assert said(dataset, "sheet, 'Pets'")


def test_parquet(tmp_path):
    FRAME.to_parquet(tmp_path / "data.parquet")
    assert_is_clean(load(tmp_path / "data.parquet"))


def test_a_missing_reader_says_what_to_install(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ValueError, match=r'pip install ".\[formats\]"'):
        load(write("", "data.xlsx"))


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npz", "npy", "mat", "zip", "png", "xls", "idx"])
def test_damaged_files_are_named(write, suffix):
    with pytest.raises(ValueError, match=f"broken.{suffix}"):
        load(write(b"PK not what it claims to be" * 9, f"broken.{suffix}"))


def test_a_missing_file_lists_the_names(tmp_path):
    with pytest.raises(FileNotFoundError, match="mnist"):
        load(tmp_path / "absent.csv")


def test_dataframes_are_cleaned_like_files(write):
    frame = FRAME.assign(id=[7, 8, 9, 10], colour=["red", None, "blue", "red"], b=["1200", "30", "?", "6"])
    from_file = load(write(frame.to_csv(index=False)))
    assert from_arrays(frame, options=ReadOptions(label="label")).fingerprint == from_file.fingerprint
    assert from_arrays(frame.drop(columns="label"), LABELS).fingerprint == from_file.fingerprint


@pytest.mark.parametrize("name", ["", "id", "ID", "sample_id", "Unnamed: 0"])
def test_ids_are_left_out(write, said, name):
    dataset = load(write(FRAME.to_csv(index_label=name)))
    assert_is_clean(dataset)
    assert dataset.ids.tolist() == ["0", "1", "2", "3"]
    assert said(dataset, "Left out as ids")


def test_a_counter_without_a_header_is_left_out(write):
    assert_is_clean(load(write(FRAME.to_csv(header=False))))


def test_measurements_that_look_like_ids_are_kept():
    frame = pd.DataFrame({"time": 1.7e9 + np.arange(60), "NO": np.arange(60) / 7, "acid": np.arange(60) * 2})
    assert_array_equal(from_arrays(frame).x, frame.to_numpy())


def test_free_text_is_left_out_and_names_the_rows(write):
    dataset = load(write(FRAME.assign(name=["Tom", "Rex", "Kit", "Max"]).to_csv(index=False)))
    assert_is_clean(dataset)
    assert dataset.ids.tolist() == ["Tom", "Rex", "Kit", "Max"]


def test_gaps_and_categories(write, said):
    dataset = load(write("a,colour,label\n1,red,x\n,blue,y\n5,,x\nNA,red,y\n"))
    nan = np.nan
    assert_array_equal(dataset.x, [[1, 0, 1], [nan, 1, 0], [5, nan, nan], [nan, 0, 1]])
    assert said(dataset, "Missing cells in 'a', 'colour'")
    assert said(dataset, "category", "'colour'")


@pytest.mark.parametrize("twin", ["Red", "red.", "\N{FULLWIDTH LATIN SMALL LETTER R}ed"])
def test_categories_that_are_nearly_the_same_are_pointed_out(write, said, twin):
    assert said(load(write(f"colour,label\nred,x\n{twin},y\nred,y\nblue,x\n")), twin, "nearly the same")


def test_pandas_types_are_respected():
    gappy = pd.Series([1, None, 2], dtype="Int64")
    dataset = from_arrays(pd.DataFrame({"count": gappy, "code": pd.Categorical([10, 20, 10])}), gappy)
    assert_array_equal(dataset.x, [[1, 1, 0], [np.nan, 0, 1], [2, 1, 0]])
    assert_array_equal(dataset.classes, np.int64([1, 2]), strict=True)


def test_a_table_of_categories_without_a_header_loses_no_row(write):
    assert load(write("red,big,x\nblue,small,y\nred,small,x\nblue,big,y\n")).x.shape == (4, 4)


def test_a_spectrum_has_numbers_for_names(write):
    frame = pd.DataFrame(np.random.default_rng(0).random((4, 12)), columns=range(400, 520, 10))
    dataset = load(write(frame.assign(species=LABELS).to_csv(index=False)))
    np.testing.assert_allclose(dataset.x, frame)
    assert dataset.recipe.layout.label == "species"


def test_very_long_lines(write):
    cells = ",".join(["0." + "1" * 700] * 200)
    assert load(write(f"{cells},x\n{cells},y\n")).x.shape == (2, 200)


def test_a_far_missing_code_is_named_and_can_be_declared(write, said):
    path = write("a,depth,label\n" + "".join(f"{i % 7},{i if i % 40 else -9999},{i % 2}\n" for i in range(100)))
    assert said(load(path), "'depth'", "--missing_values=-9999")
    assert np.isnan(load(path, options=ReadOptions(missing_values=("-9999",))).x).sum() == 3


def test_options_name_columns_in_any_case(write):
    path = write(FRAME.assign(who=list("ppqq"), junk=1.5).rename(columns={"label": "kind"}).to_csv(index=False))
    dataset = load(path, options=ReadOptions(label="KIND", group="Who", ignore_columns=("junk",)))
    assert_is_clean(dataset)
    assert dataset.groups.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("option", ["label", "group", "ignore_columns"])
def test_an_unknown_column_lists_the_real_ones(write, option):
    with pytest.raises(ValueError, match=f"--{option} names 'z'.*'a', 'b', 'label'"):
        load(write(CLEAN), options=ReadOptions(**{option: "z"}))


def test_no_labels(write):
    dataset = load(write(FRAME[["a", "b"]].to_csv(index=False)), options=ReadOptions(label="none"))
    assert (dataset.x.tolist(), dataset.y.tolist(), len(dataset.classes)) == (X, [-1] * 4, 0)


def test_test_and_unlabeled_files_follow_the_training_file(write):
    test, unlabeled = write("label;B;a\ndog;1;2,5\n", "test.csv"), write("7,8\n", "more.csv")
    dataset = load(write(CLEAN), test, unlabeled)
    assert dataset.x[4:].tolist() == [[7, 8], [2.5, 1]]
    assert dataset.y.tolist() == [0, 1, 0, 1, -1, 1]
    assert dataset.is_test.tolist() == [False] * 5 + [True]
    with pytest.raises(ValueError, match="test rows have no labels"):
        load(write(CLEAN), unlabeled)


def test_pendigits_files_need_no_option(real):
    dataset = load(real("pendigits/pendigits.tra"), real("pendigits/pendigits.tes"))
    assert dataset.fingerprint == load("pendigits").fingerprint
    assert dataset.x[0, :3].tolist() == [47, 100, 27]
    batch = dataset.recipe.read(real("pendigits/pendigits.tes"))
    assert_array_equal(batch.labels, dataset.y[7_494:])
