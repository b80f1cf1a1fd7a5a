"""Typed cells stay what they are, a guess holds for the whole file, and a copy is a copy."""

import csv
import gzip
import zipfile
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from lecam import InputError
from lecam.formats import sources
from lecam.formats.observations import list_cells
from lecam.formats.options import FileOptions
from lecam.learn import read_table

XY = {"x": "x", "y": "y"}
HEAD = 25_000


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook(*rows, merge=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merge:
        book.active.merge_cells(cells)
    book.save("book.xlsx")
    return "book.xlsx"


def saved(content, name="t.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def numbers(path, **options):
    return read_table(path, **options).to_numpy().tolist()


def test_a_stored_number_ignores_the_decimal_mark():
    assert numbers(workbook([*"xuv"], ["a", 2.125, "1,5"])) == [[2.125, 1.5]]
    book = workbook([*"xyw"], ["a", "u", 2.125], ["a", "v", "2.125"])
    assert numbers(book, **XY, weight="w", decimal=",") == [[2.125, 2125]]
    pl.DataFrame({"x": "a", "u": [2.125], "v": "2.125"}).write_parquet("t.parquet")
    assert numbers("t.parquet", decimal=",") == [[2.125, 2125]]


def test_a_merged_cell_has_its_value_throughout_and_a_title_stays_one():
    rows = ["Report"], [*"xyn"], ["N", "u", 5], [None, "v", 7], ["S", "u", 1], [None, "v", 9]
    with pytest.warns(UserWarning, match="1 row of titles"):
        table = read_table(workbook(*rows, merge=["A1:C1", "A3:A4", "A5:A6"]), **XY, weight="n")
    assert table.to_dict("index") == {"N": {"u": 5, "v": 7}, "S": {"u": 1, "v": 9}}


def test_a_formula_without_a_value_is_refused():
    with pytest.raises(InputError, match=r"formula in A3 has no saved value.*save it"):
        read_table(workbook([*"xy"], ["a", "u"], ['="b"', "v"]), **XY)


def test_parquet_columns_that_differ_in_case(lecam):
    columns = {"x": "p", "s": [{"x": 1, "l": [2]}], "X": "a", "X_1": "b", "y": "u"}
    pl.DataFrame(columns).write_parquet("t.parquet")
    found = [read_table("t.parquet", x=x, y="y").index[0] for x in ("x", "X", "X_1")]
    assert found == ["p", "a", "b"]
    saved("X,group\na,0\nb,1\n", "map.csv")
    assert lecam("apply map.csv t.parquet").startswith("x,s,X,X_1,y,group\n")
    lecam("apply map.csv t.parquet --out out.parquet", 2)
    assert "differ only in case" in lecam.err


@pytest.mark.parametrize(
    ("late", "flag"),
    [
        ("b;v;1,250\n", "--decimal"),
        ("b;v;1,5\nb;v;2.5\n", "--decimal"),
        ("b,v,1\n", "--sep"),
        ('b;v;"1" x"\nb;v;1\n', "--quote"),
    ],
)
def test_the_end_of_a_file_must_agree_with_its_head(late, flag):
    with pytest.raises(InputError, match=flag):
        read_table(saved("x;y;w\n" + "a;u;1\n" * HEAD + late), **XY, weight="w")


def test_the_decimal_mark_may_first_appear_late():
    path = saved("x;y;w\n" + "a;u;1\n" * HEAD + "a;v;1,5\n")
    assert numbers(path, **XY, weight="w") == [[HEAD, 1.5]]


def test_a_stray_quotation_mark_does_not_unquote_the_rest():
    path = saved('x,y,note\n"a",u,ok\na,v,ok\n"b",v,"5" pipe"\n')
    with pytest.raises(InputError, match=r"row 2 has a quoted cell.*--quote none"):
        read_table(path, **XY)
    with pytest.warns(UserWarning, match="differ only"):
        assert read_table(path, **XY, quote="").index.tolist() == ['"a"', '"b"', "a"]


def test_every_other_column_against_a_numeric_target():
    path = saved("b;y;a\np;1,5;10\nq;;9\np;1,5;9\n")
    with pytest.warns(UserWarning, match="no number in 1 of the rows. They are left out"):
        b, a = list_cells(path, None, "y", None, FileOptions(), numeric=True)
    assert (b.attrs["columns"], b[["x", "y", "mass", "used"]].to_numpy().tolist()) == (
        ["b"],
        [["p", 1.5, 2, 2]],
    )
    assert set(a["x"]) == {"9", "10"}
    with pytest.raises(InputError, match=r"'b' holds '[pq]', not a finite number"):
        list(list_cells(path, ["a"], "b", None, FileOptions(), numeric=True))


def test_weights_in_per_cent():
    assert numbers(saved("x;y;w\na;u;12,5 %\na;v;1.250%\n"), **XY, weight="w") == [[0.125, 12.5]]


@pytest.mark.parametrize(("x", "message"), [("x", "'x' is empty"), ("", "no empty name")])
def test_an_empty_column_is_refused(x, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(",x,y\n0,,u\n1, ,v\n"), x=x, y="y")


def test_names_that_look_alike_are_reported():
    with pytest.warns(UserWarning, match="labels 'yes' and 'yes.' differ only"):
        assert numbers(saved("x,y\na,yes\na,yes.\n"), **XY) == [[1, 1]]


def test_a_message_names_the_real_cause(monkeypatch):
    text = "x,y\n" + "".join(f"{i}é,u\n" for i in range(5000))
    packed = gzip.compress(text.encode())
    assert len(read_table(saved(packed, "t.csv.gz"), **XY)) == 5000
    latin = saved(gzip.compress(text.encode("cp1252")), "latin.csv.gz")
    assert len(read_table(latin, **XY, encoding="cp1252")) == 5000
    with zipfile.ZipFile("zipped.csv", "w") as archive:
        archive.writestr("t.csv", text)
    causes = {saved(packed[: len(packed) // 2], "half.csv.gz"): "whole gzip", "zipped.csv": "a zip"}
    for path, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_table(path, **XY)
    connect = duckdb.connect
    monkeypatch.setattr(
        sources.duckdb, "connect", lambda config: connect(config={**config, "memory_limit": "1MB"})
    )
    with pytest.raises(InputError, match="not enough memory") as refusal:
        read_table(saved(text), **XY)
    assert "quot" not in str(refusal.value)


def test_a_wide_table():
    frame = pd.DataFrame(np.arange(3000.0).reshape(3, -1) % 7, [*"abc"]).add_prefix("y")
    frame.to_csv("t.csv")
    assert read_table("t.csv").equals(frame)


def test_apply_copies_cells_and_escapes_formulas_once(lecam):
    kept = [
        "-5%",
        "-1,234.50",
        "+1e-3",
        "-",
        "one\rtwo",
        "a\r\nb",
        " spaced ",
        '"',
        "'=A1",
        "",
        "#",
    ]
    run = ["=A1", "-A1", "+1+1", "@x", "-2+cmd|x", "\t=1"]
    with open("in.csv", "w", newline="") as file:
        csv.writer(file).writerows([[" note", "x"], *([cell, "=b"] for cell in kept + run)])
    saved("x,group\na,0\n'=b,1\n", "map.csv")
    lecam("apply map.csv in.csv --out once.csv")
    lecam("apply map.csv once.csv --name again --out twice.csv")
    with open("twice.csv", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == [" note", "x", "group", "again"]
    assert rows == [[cell, "'=b", "1", "1"] for cell in kept + ["'" + cell for cell in run]]


@pytest.mark.parametrize("late", ['"big" box,v\nb,v\n', '"b,v'])
def test_a_late_stray_quotation_mark_garbles_nothing(late):
    path = saved("x,y\n" + "a,u\n" * HEAD + late)
    with pytest.raises(InputError, match=rf"{HEAD + 2} has a stray quotation mark.*--quote none"):
        read_table(path, **XY)
    assert late.split(",")[0] in read_table(path, **XY, quote="").index


@pytest.mark.parametrize(("first", "flag"), [("0,999", ""), ("1,099", "--decimal ,")])
def test_intervals_follow_the_files_decimal_mark(lecam, first, flag):
    saved(f"x;y\n{first};u\n1,125;u\n1,875;v\n1.250;v\n")
    saved("x\n1.4\n1.6\n1125\n", "new.csv")
    lecam(f"features t.csv --x x --y y -k 2 --ordered --loss log --out map.csv {flag}")
    assert lecam("apply map.csv new.csv").split()[1:] == ["1.4,0", "1.6,1", "1125,1"]
    assert [row[-1] for row in lecam(f"apply map.csv t.csv {flag}").split()[1:]] == [*"0011"]


def test_categories_that_could_be_either_of_two_numbers_stay_text():
    assert read_table(saved("x;y\n1.250;u\n"), **XY).index.tolist() == ["1.250"]
    assert read_table("t.csv", **XY, decimal=",").index.tolist() == ["1.250"]


def test_one_bad_cell_does_not_turn_a_feature_into_names(lecam):
    saved("f,g\n0.5,1\nn/a,2\n0.25,4\n0.7,1\n")
    saved("label\ncat\ndog\nCat\ndog\n", "labels.csv")
    lecam("hscore t.csv --labels labels.csv", 2)
    assert "numbers and 'n/a'" in lecam.err
    lecam("hscore t.csv --labels labels.csv --row-names")
    assert "'cat' and 'Cat' differ only" in lecam.err
