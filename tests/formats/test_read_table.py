"""Files as people save them give the clean file's table, or a message that names the cause."""

import csv
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lecam import InputError
from lecam.learn import read_table

CLEAN = "code,no,yes\nab,1.5,20\ncd,3,0.25\nef,7,1250\n"
EXPECTED = {"index": ["ab", "cd", "ef"], "columns": ["no", "yes"]}
EXPECTED["data"] = [[1.5, 20], [3, 0.25], [7, 1250]]


@pytest.fixture
def read(tmp_path):
    def read(text, name="table.csv", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(tmp_path / name, **options).to_dict("split")

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace(",", ", "),
        "\n" + CLEAN.replace("\ncd", "\n\n  \n,,\ncd") + "\n\n",
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("1250", '"1,250"'),
        CLEAN.replace("code", ""),
        CLEAN.replace("code,", ""),
        "no,yes,code\n1.5,20,ab\n3,0.25,cd\n7,1250,ef\n",
    ],
)
def test_forms_of_one_table(read, text):
    assert read(text) == EXPECTED


@pytest.mark.parametrize("title", ["Report\n", "Report,,\n,,\n", "Made: today\nBy: us, here\n\n"])
def test_titles_are_skipped_aloud(read, title):
    with pytest.warns(UserWarning, match="titles above the table"):
        assert read(title + CLEAN) == EXPECTED


@pytest.mark.parametrize("name", ["t[1].csv", "it's *.CSV", "a=b.txt"])
def test_a_file_name_is_not_a_pattern(read, name):
    read("x,a\nother,1\n", "t1.csv")
    read("x,a\nother,1\n", "it's 2.CSV")
    assert read(CLEAN, name) == EXPECTED


def test_workbook_parquet_and_array(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Empty"
    sheet = book.create_sheet("Counts")
    for row in [[], [None, "code", "no", "yes"], [None, "ab", 1.5, 20], []]:
        sheet.append(row)
    sheet.append([None, "cd", 3, 0.25])
    sheet.append([None, "ef", 7, 1250])
    book.save(tmp_path / "t.xlsx")
    pl.read_csv(CLEAN.encode()).write_parquet(tmp_path / "t.parquet")
    np.save(tmp_path / "t.npy", EXPECTED["data"])
    assert read_table(tmp_path / "t.xlsx").to_dict("split") == EXPECTED
    assert read_table(tmp_path / "t.parquet").to_dict("split") == EXPECTED
    assert read_table(tmp_path / "t.npy").equals(pd.DataFrame(EXPECTED["data"]))
    with pytest.raises(InputError, match=r"no sheet 'Other'.*'Counts'"):
        read_table(tmp_path / "t.xlsx", sheet="Other")
    book["Empty"].append(["A cover note"])
    book.save(tmp_path / "t.xlsx")
    with pytest.warns(UserWarning, match="read the sheet 'Counts'"):
        assert read_table(tmp_path / "t.xlsx").to_dict("split") == EXPECTED


@pytest.mark.parametrize("mark", ['""""', '"'])
def test_names_stay_text(read, mark):
    table = read(f"x,a,b\n007,1,2\n7,3,5\nNA,5,6\n{mark},7,8\n#,1,1\n'a,2,2\nb',3,3\n")
    assert table["index"] == ["007", "7", "NA", '"', "#", "'a", "b'"]


def test_numbers_as_names(read):
    assert read(",2021,2022\n5,1,2\n3,3,4\n")["columns"] == ["2021", "2022"]
    assert read("x,0,1\n0,10,20\n1,30,45\n")["index"] == ["0", "1"]
    assert read("x,3,7\na,0.25,0.25\nb,0.1,0.4\n")["columns"] == ["3", "7"]
    with pytest.warns(UserWarning, match="--no-header"):
        assert read("x,0,1\na,5,6\nb,7,8\n")["columns"] == ["0", "1"]


def test_probabilities_need_no_names(read):
    assert read("0.25,0.25\n0.1,0.4\n")["data"] == [[0.25, 0.25], [0.1, 0.4]]
    assert read("a,b\n0.25,0.25\n0.1,0.4\n")["data"] == [[0.25, 0.25], [0.1, 0.4]]


@pytest.mark.parametrize(
    ("text", "message", "options", "data"),
    [
        ("x,a,b\nr,1,2\ns,3,4\nTotal,4,6", "totals row.*--totals", {"totals": "drop"}, None),
        ("x,a,b,All\nr,1,2,3\ns,3,4,7", "totals column", {"totals": "drop"}, None),
        ("x,a,b,All\nr,1,2,3\ns,3,4,7\nAll,4,6,10", "totals row", {"totals": "drop"}, None),
        ("x,a\nr,10\ns,30\nt,40", "--totals keep", {"totals": "keep"}, [[10], [30], [40]]),
        ("r,9,2\ns,3,4", "--no-header", {"header": False}, [[9, 2], [3, 4]]),
        ("1,2\n3,4", "--no-header", {"header": False}, None),
        ("a,b\n1,2\n3,4", "--no-row-names", {"row_names": False}, None),
        ("x,a,b\n90,1,2\n15,3,4", "--row-names", {"row_names": True}, None),
        ("x;a\nr;1.250\ns;3", "1.25 or 1250.*--decimal", {"decimal": ","}, [[1250], [3]]),
        ("x,a,b\nr,1,\ns,3,4", "'r', column 'b'.*--blank-is-zero", {"blank_is_zero": True},
         [[1, 0], [3, 4]]),
        ("x,a,b\nr,1,2\ns,3,4\nSource: us", "--skip-footer 1", {"skip_footer": 1}, None),
        ("u,v,w\nx,a,b\nr,1,2\ns,3,4", "--skip", {"skip": 1}, None),
        ("x a b\nr 1 2\ns 3 4", "--sep space", {"sep": " "}, None),
        ('x,a,b\n",1,2\nb",3,4', "--quote none", {"quote": ""}, None),
        ("x,a,b\né,1,2\n€,3,4".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, None),
        ("x\ta\tb\né\t1\t2\ns\t3\t4".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, None),
    ],
)  # fmt: skip
def test_an_ambiguous_file_names_the_flag_that_settles_it(read, text, message, options, data):
    with pytest.raises(InputError, match=message):
        read(text)
    assert read(text, **options)["data"] == (data or [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n\n", "is empty"),
        ("x,a,b\n", "no rows under it"),
        ("x,a,b\nr,0,0\n", "all zeros"),
        ("x,a,b\nr,1,2\ns,-3,4", "row 's', column 'a' is negative"),
        ("x,a,b\nr,1,inf\ns,3,4", "row 'r', column 'b' is infinite"),
        ("x,a,b\nr,NaN,2\ns,3,4", "row 'r', column 'a' is 'NaN'"),
        ("x,a,b\nr,1,2\ns,3,4,5\nt,1,1", "row 's'.*beyond the header"),
        ("x,a,b\nr,1,2\nr,3,4", "2 rows are named 'r'"),
        ("x,y\nr,u\ns,v", "--x and --y"),
    ],
)
def test_a_bad_table_points_at_its_cell(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npy", "xls"])
def test_a_file_that_is_not_what_its_suffix_says(read, suffix):
    with pytest.raises(InputError, match="Cannot read"):
        read(CLEAN, f"table.{suffix}")


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "none.csv")
    with pytest.raises(InputError, match="not a regular file"):
        read_table(tmp_path)


ROWS = "Size,Site,kind,w\n10,b,u,1.5\n9,a,v,2\n,a,u,1\n10,a,u,4\nNA,b,v,1\n10,b,u,0.5\n"


def test_observations_are_counted_in_natural_order(read):
    assert read(ROWS, x="size", y="kind") == {
        "index": ["9", "10", "NA", ""],
        "columns": ["u", "v"],
        "data": [[0, 1], [3, 0], [0, 1], [1, 0]],
    }


def test_observations_in_every_form(read, tmp_path):
    columns = {"x": ["Site", "Size"], "y": "kind", "weight": "w"}
    clean = read(ROWS, **columns)
    assert dict(zip(clean["index"], clean["data"], strict=True))["b | 10"] == [2, 0]
    assert (
        read(ROWS.replace(",", "; ").replace(".", ",").replace("\n", "\r\n\r\n"), **columns)
        == clean
    )
    assert read(ROWS.split("\n", 1)[1], x=[2, 1], y=3, weight=4, header=False) == clean
    assert read(ROWS + "the end\n", **columns, skip_footer=1) == clean
    assert read(ROWS + "Total,,,10\n", **columns, totals="drop") == clean
    with pytest.warns(UserWarning, match="titles"):
        assert read("Survey,,,\n\n" + ROWS, **columns) == clean
    with pytest.warns(UserWarning, match="titles"):
        headless = "Survey\n" + ROWS.split("\n", 1)[1]
        assert read(headless, x=[2, 1], y=3, weight=4, header=False) == clean
    frame = pl.read_csv(ROWS.encode())
    frame.write_parquet(tmp_path / "rows.parquet")
    book = openpyxl.Workbook()
    for row in [frame.columns, *frame.rows()]:
        book.active.append(row)
    book.save(tmp_path / "rows.xlsx")
    for name in ("rows.parquet", "rows.xlsx"):
        assert read_table(tmp_path / name, **columns).to_dict("split") == clean


def test_crossings_stay_apart(read):
    assert len(read("a,b,y\np | q,r,u\np,q | r,v\n", x=["a", "b"], y="y")["index"]) == 2


def test_rows_without_a_label_are_kept_and_reported(read):
    with pytest.warns(UserWarning, match="empty in 1 of the rows"):
        assert read("x,y\na,u\nb,\n", x="x", y="y")["columns"] == ["u", "(missing)"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (ROWS, {"x": "Sight"}, "no column 'Sight'"),
        (ROWS, {"x": "Sites"}, "Did you mean 'Site'"),
        (ROWS, {"x": 1, "y": 3}, "--no-header"),
        (ROWS, {"y": None}, "both --x"),
        (ROWS, {"x": "kind"}, "another column"),
        (ROWS + "Total,,,10\n", {}, "--totals drop"),
        (ROWS + ROWS, {}, "repeats its header"),
        (ROWS + "1,a,u,-2\n", {"weight": "w"}, r"'a' and 'u' is '-2' \(row 8"),
        (ROWS + "1,a,u,\n", {"weight": "w"}, "is empty"),
        (ROWS + '1,a,u,"2\n1,a,u,1\n1,a,u,2"\n', {}, "--quote none"),
        (ROWS + "1,a,u,1\n" * 25_000 + "1,a,b,u,1\n", {}, "row 25008 has more than 4 cells"),
        (ROWS + "1,a,b,u,1\n", {}, "row 8 has a cell beyond the header"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_bad_observations(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **{"x": "Site", "y": "kind", **options})


NAMES = st.text("ab7 0,;'\"#=\t.é|", min_size=1, max_size=4).map(str.strip).filter(bool)


@settings(
    derandomize=True,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(NAMES, max_size=5, unique=True), st.sampled_from(",;\t"), st.data())
def test_what_the_csv_module_writes_is_read_back(tmp_path, names, sep, data):
    names = ["first", *names]
    entry = st.sampled_from([1e-300, 0.25, 0.0, 3.0, 1e12])
    rows = [[1.0, data.draw(entry), data.draw(entry)] for _ in names]
    with open(tmp_path / "t.csv", "w", newline="", encoding="utf-8") as file:
        lines = [[name, *row] for name, row in zip(names, rows, strict=True)]
        csv.writer(file, delimiter=sep).writerows([["x", "a", "b", "c"], *lines])
    table = read_table(tmp_path / "t.csv", totals="keep")
    assert table.index.tolist() == names
    assert table.to_numpy().tolist() == rows


def test_reading_loads_no_heavy_library():
    code = "from lecam.learn import read_table; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "duckdb" in loaded.split()
    assert not {"sklearn", "matplotlib", "cvxpy", "numba"} & set(loaded.split())
