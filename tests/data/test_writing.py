import pandas as pd
import pytest

from jaxufl.data import atomic_path, write_csv


def test_only_formulas_are_quoted(tmp_path):
    formulas, plain = (
        ["=1+1", "+A1", "-1+1", "@SUM(1)", " =1"],
        ["-1", "-2.5e3", "007", "<b>", "None", "-", "+"],
    )
    write_csv(pd.DataFrame({"=name": formulas + plain, "number": -1}), tmp_path / "out.csv")
    cells = [f"'{formula}" for formula in formulas] + plain
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "'=name,number",
        *(f"{cell},-1" for cell in cells),
    ]


def test_an_interrupted_write_leaves_the_old_file(write):
    path = write("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
