"""Files as Excel, pandas, R and databases export them."""

import io
import re
import sys
import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter

from lecam import InputError
from lecam.cli import main
from lecam.learn import FeatureGrouper, load_grouping, read_table, save_grouping

XY = {"x": "x", "y": "y"}
COUNTS = {"a": {"no": 5, "yes": 7}, "b": {"no": 3, "yes": 1}}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook(**sheets):
    """A cell that is a pair is a formula and its saved value."""
    with xlsxwriter.Workbook("book.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                for j, cell in enumerate(row):
                    arguments = (cell[0], None, cell[1]) if isinstance(cell, tuple) else (cell,)
                    sheet.write(i, j, *arguments)
    return "book.xlsx"


def counts(seven):
    return [["x", "no", "yes"], ["a", 5, seven], ["b", 3, 1]]


def rewritten(path, *changes):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile("new.xlsx", "w") as new:
        for name in old.namelist():
            xml = old.read(name).decode()
            for pattern, replacement in changes:
                xml = re.sub(pattern, replacement, xml)
            new.writestr(name, xml)
    return "new.xlsx"


def test_a_placeholder_for_a_formula_is_refused_and_a_calculated_zero_is_not():
    with pytest.raises(InputError, match=r"formula in C2 has no saved value.*recalculate"):
        read_table(workbook(counts=counts("=2+5")))
    calculated = rewritten("book.xlsx", (' fullCalcOnLoad="1"', ""), (r"2\+5", "2-2"))
    assert read_table(calculated).loc["a", "yes"] == 0
    assert read_table(workbook(counts=counts(("=2+5", 7)))).to_dict("index") == COUNTS


def test_only_the_formulas_of_the_sheet_that_is_read_matter():
    book = workbook(summary=counts("=2+5"), counts=counts(7))
    assert read_table(book, sheet="counts").to_dict("index") == COUNTS


def test_an_error_in_a_cell_is_not_a_blank():
    with pytest.raises(InputError, match="'#DIV/0!', not a number"):
        read_table(workbook(counts=counts(("=1/0", "#DIV/0!"))), blank_is_zero=True)


def test_escapes_and_times_in_a_workbook():
    cells = ["Lyon", "Lyon\r", "_x000D_", datetime(2024, 2, 29), datetime(2024, 2, 29, 6), True]
    table = read_table(workbook(rows=[["x", "y"], *([cell, "u"] for cell in cells)]), **XY)
    times = {"2024-02-29": 1, "2024-02-29 06:00:00": 1}
    assert table["u"].to_dict() == {"Lyon": 2, "_x000D_": 1, "true": 1, **times}


@pytest.mark.parametrize(("text", "decimal"), [("1.205", ","), ("1,205", ".")])
def test_text_in_a_workbook_may_have_either_decimal_mark(text, decimal):
    with pytest.raises(InputError, match=r"could be.*--decimal"):
        read_table(workbook(counts=counts(text)))
    assert read_table("book.xlsx", decimal=decimal).loc["a", "yes"] == 1205
    for plain in 1.205, "1.2050", "1,2050":
        assert read_table(workbook(counts=counts(plain))).loc["a", "yes"] == 1.205


def test_strict_open_xml():
    strict = [
        (
            r"schemas.openxmlformats.org/(\w+)/2006/(main|relationships\b)",
            r"purl.oclc.org/ooxml/\1/\2",
        ),
        ("purl.oclc.org/ooxml/package/", "schemas.openxmlformats.org/package/2006/"),
        ("<workbook ", '<workbook conformance="strict" '),
    ]
    assert read_table(rewritten(workbook(counts=counts(7)), *strict)).to_dict("index") == COUNTS
    with pytest.raises(InputError, match="no saved value"):
        read_table(rewritten(workbook(counts=counts("=2+5")), *strict))


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(18, 26, 2, name="age"), pd.RangeIndex(4, 0, -1), pd.Index([9, 3, 4, 1])]
)
def test_the_index_of_a_frame_names_the_rows(index):
    frame = pd.DataFrame({"a": [1, 3, 6, 7], "b": [9, 2, 7, 4]}, index)
    frame.to_parquet("t.parquet")
    assert read_table("t.parquet").to_dict("index") == frame.rename(str).to_dict("index")


def test_row_numbers_in_parquet_give_way_to_names():
    frame = pd.DataFrame([["skip", 0, 0], *counts(7)[1:]], columns=counts(7)[0])
    for rows in frame.iloc[1:], frame.iloc[1:].set_axis([7, 2]), frame.iloc[1:].set_axis(range(2)):
        rows.to_parquet("t.parquet")
        assert read_table("t.parquet").to_dict("index") == COUNTS


def test_a_named_range_is_a_column_of_observations():
    pd.DataFrame({"y": list("uvu")}, pd.RangeIndex(5, 8, name="x")).to_parquet("t.parquet")
    assert read_table("t.parquet", **XY)["u"].to_dict() == {"5": 1, "6": 0, "7": 1}


@pytest.mark.parametrize("sep", [" ", "\t", ",", ";"])
def test_write_table_from_r(lecam, sep):
    def write(*rows):
        Path("r.txt").write_text("".join(sep.join(row) + "\n" for row in rows))
        return "r.txt"

    pizza, path = r'"12\" pizza"', r'"C:\temp, 2"'
    table = read_table(write(['"no"', '"yes"'], [pizza, "5", "7"], [path, "3", "1"]))
    assert table.to_dict("index") == {'12" pizza': COUNTS["a"], r"C:\temp, 2": COUNTS["b"]}
    rows = ['"x"', '"y"'], ['"1"', pizza, "0"], ['"2"', '"b"', "1"], ['"3"', '"b"', "1"]
    assert read_table(write(*rows), **XY).T.to_dict("list") == {'12" pizza': [1, 0], "b": [0, 2]}
    Path("map.csv").write_text('x,group\n"12"" pizza",0\nb,1\n')
    copied = [",x,y,group", '1,"12"" pizza",0,0', "2,b,1,1", "3,b,1,1"]
    assert lecam("apply map.csv r.txt").splitlines() == copied


def test_short_headers_from_r_above_numbers_and_row_numbers():
    Path("r.txt").write_text('"0" "1"\n"a" 5 7\n"b" 3 1\n')
    assert read_table("r.txt").to_dict("index") == {"a": {"0": 5, "1": 7}, "b": {"0": 3, "1": 1}}
    Path("r.txt").write_text('"x" "no" "yes"\n"1" "a" 5 7\n"2" "b" 3 1\n')
    assert read_table("r.txt").to_dict("index") == COUNTS


def test_a_backslash_is_an_escape_only_where_the_file_needs_it():
    Path("t.csv").write_text("x,y\n" + '"a",u\n' * 200_000 + r'"say \"hi\" \\",v')
    assert read_table("t.csv", **XY).index.tolist() == ["a", 'say "hi" \\']
    Path("t.csv").write_text("\n".join(["x,y", r'"C:\",u', r'"x\""y\\",v']))
    assert read_table("t.csv", **XY).index.tolist() == ["C:\\", r"x\"y\\"]


def test_a_column_of_notes_is_left_out_aloud():
    Path("t.csv").write_text("x,no,yes,Remarks\na,5,7,checked\nb,3,1,\n")
    with pytest.warns(UserWarning, match="notes in the column 'Remarks'"):
        assert read_table("t.csv").to_dict("index") == COUNTS


@pytest.mark.parametrize("twin", ["\uff4f\uff4b", "ok\0"])
def test_wide_letters_and_padding_are_reported(twin):
    Path("t.csv").write_text(f"x,y\nok,u\n{twin},v\n", encoding="utf-8")
    with pytest.warns(UserWarning, match="differ only"):
        read_table("t.csv", **XY)


def test_decimal_commas_are_not_taken_for_row_names():
    Path("t.csv").write_text("x,y,w\n1,u,1,5\n2,v,2,5\n")
    with pytest.raises(InputError, match="beyond the header"):
        read_table("t.csv", **XY, weight="w")


@pytest.mark.parametrize("missing", ["NA", "NULL", ".", "\\N", "#N/A"])
@pytest.mark.parametrize("intervals", [True, False])
def test_missing_numbers_as_programs_spell_them(lecam, missing, intervals):
    X = pd.DataFrame({"x": [1, 1, 2, np.nan] * 9, "row": range(36)})
    fitted = FeatureGrouper(3, "log", intervals=intervals).fit(X[["x"]], [0, 1, 2, 3] * 9)
    save_grouping(fitted, "map.json")
    X.to_csv("t.csv", index=False, na_rep=missing)
    found = pd.read_csv(io.StringIO(lecam("apply map.json t.csv")))["x_group"]
    assert found.tolist() == fitted.transform(X[["x"]]).ravel().tolist()
    assert not lecam.err


def test_a_code_in_32_bits(lecam):
    X = pd.DataFrame({"x": [-9.9, 1, 2, 3, 4] * 9})
    fitted = FeatureGrouper(2, "log", None, intervals=True, special=[-9.9])
    expected = fitted.fit(X, [1, 0, 0, 1, 1] * 9).transform(X).ravel().tolist()
    assert expected[0] == expected[4] != expected[1]
    assert fitted.transform(X.astype("float32")).ravel().tolist() == expected
    save_grouping(fitted, "map.json")
    X.astype("float32").to_parquet("t.parquet")
    assert (
        pd.read_csv(io.StringIO(lecam("apply map.json t.parquet")))["x_group"].tolist() == expected
    )


def test_a_stored_grouper_takes_an_arrow_table():
    X = pd.DataFrame({"x": ["a", "b", None] * 9, "n": pd.array([2**53, 2**53 + 1, None] * 9)})
    fitted = FeatureGrouper(3, "log", intervals=False).fit(X, [0, 1, 2] * 9)
    save_grouping(fitted, "map.json")
    table = pa.table(X[["n", "x"]])
    assert np.array_equal(load_grouping("map.json").transform(table), fitted.transform(X))


def test_standard_output_adds_no_returns_on_windows(monkeypatch):
    Path("t.csv").write_bytes(b'x,note\na,"one\r\ntwo"\n')
    Path("map.csv").write_text("x,group\na,0\nb,1\n")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), newline="\r\n"))
    assert main(["apply", "map.csv", "t.csv"]) == 0
    assert sys.stdout.buffer.getvalue() == b'x,note,group\na,"one\r\ntwo",0\n'


@pytest.mark.parametrize(("write", "name"), [("to_feather", "Feather"), ("to_stata", "Stata")])
def test_a_format_that_is_not_read_is_named(write, name):
    path = {"Feather": "t.feather", "Stata": "t.dta"}[name]
    getattr(pd.DataFrame({"x": ["a"], "y": ["u"]}), write)(path)
    with pytest.raises(InputError, match=f"it is a {name}.*Save it as .csv"):
        read_table(path, **XY)
