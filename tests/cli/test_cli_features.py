"""`lecam features` and `lecam apply`, as a user types them."""

import csv
import io
import math
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from lecam import feature_deficiency
from lecam.core.inputs import as_array

TABLE = "code,no,$yes$\n007,90,10\n7,10,90\n=1+1,80,20\nNA,20,80\n$x^$,50,50\n"
COUNTS = [[90, 10], [10, 90], [80, 20], [20, 80], [50, 50]]


@pytest.fixture
def lecam(lecam):
    Path("t.csv").write_text(TABLE)
    return lecam


def sparse_table():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(8, rng.dirichlet([20, 10, 10], 120))
    pd.DataFrame(counts, columns=list("abc")).to_csv("sparse.csv")
    return counts


def test_the_report_has_profiles_a_bracket_and_a_guarantee(lecam):
    report = " ".join(lecam("features t.csv -k 3 --smoothing none").split())
    half = feature_deficiency(COUNTS, [0, 1, 0, 1, 2]).value / 2
    assert "0 200 30 40.0% 85.0% 15.0% -1.735 007, =1+1" in report
    assert float(report.split("at most ")[1].split()[0]) == pytest.approx(half, rel=1e-3)
    assert "any bounded loss" in report
    assert "solver:" in report


def test_json_names_every_row(lecam):
    found = lecam("features t.csv -k 3 --json --floor --path")
    assert found["groups"] == {"007": 0, "7": 2, "=1+1": 0, "NA": 2, "$x^$": 1}
    assert found["floor"]["value"] <= found["deficiency"]["upper"] + 1e-9
    assert found["path"]["deficiencies"][2] == pytest.approx(found["deficiency"]["value"], abs=1e-7)


def test_deficiency_is_the_observed_tables_even_with_smoothing(lecam):
    counts = sparse_table()
    found = lecam("features sparse.csv -k 3 --no-ordered --json")
    expected = feature_deficiency(counts, list(found["groups"].values())).value
    assert found["smoothing"] > 5
    assert found["deficiency"]["value"] == pytest.approx(expected, abs=1e-7)


def test_bits_scale_information_and_not_deficiency(lecam):
    nats, bits = (
        lecam(f"features t.csv -k 2 --loss log --held-out --json {b}") for b in ("", "--bits")
    )
    assert bits["gap"] == pytest.approx(nats["gap"] / math.log(2))
    assert nats["gap"] == pytest.approx(nats["information"]["rows"] - nats["information"]["groups"])
    assert bits["held_out"]["prior_risk"] == pytest.approx(1, abs=0.02)
    assert bits["deficiency"] == nats["deficiency"]


def test_choosing_k_for_a_cost_matrix_and_drawing_it(lecam):
    line = "features t.csv -k 4 --loss log --score 0,1;1,0 --choose-k --smoothing auto --path"
    assert "Chose 2" in lecam(f"{line} --plot all.svg")
    assert "$yes$" in Path("all.svg").read_text()


def test_ordered_groups_have_cuts_and_ratios(lecam):
    Path("o.csv").write_text("v,minus,plus\n-1.5,60,5\n-0.5,24,2\n0.5,2,24\n1.5,5,60\n")
    found = lecam("features o.csv -k 2 --smoothing none --loss log --json --out o.json")
    assert (found["cuts"], found["edges"]) == (["0.5"], [0])
    assert found["log_likelihood_ratios"][1] == pytest.approx([0, math.log(12)])
    assert "+2.485  [0, inf)" in lecam("features o.csv -k 2 --smoothing none")
    Path("new.csv").write_text('v\n-0.01\n""\n7\n')
    assert lecam("apply o.json new.csv").split() == ["v,group", "-0.01,0", ",0", "7,1"]


@pytest.mark.parametrize("kind", ["json", "csv"])
@pytest.mark.parametrize("soft", ["", "--soft"])
def test_a_stored_map_evaluates_to_its_own_deficiency(lecam, kind, soft):
    learnt = lecam(f"features t.csv -k 2 {soft} --out map.{kind} --json")
    found = lecam(f"features t.csv --evaluate map.{kind} --json")
    assert found["deficiency"]["value"] == pytest.approx(learnt["deficiency"]["value"], abs=1e-7)


def test_evaluating_a_map_typed_by_hand(lecam):
    Path("mine.csv").write_text("NA;high\n007;low\n7;high\n=1+1;low\n$x^$;low\n")
    assert lecam("features t.csv --evaluate mine.csv --json")["risk"] == pytest.approx(110 / 500)
    Path("mine.csv").write_text("code,band\n007,low\n")
    lecam("features t.csv --evaluate mine.csv", 2)
    assert "lacks 4" in lecam.err


def test_apply_keeps_every_row_in_order(lecam):
    lecam("features t.csv -k 3 --smoothing none --out map.json")
    Path("new.csv").write_text('id;code\n-1;7\n=A1;007\n"a;b";new\n4;\n5;=1+1\n')
    rows = list(csv.reader(io.StringIO(lecam("apply map.json new.csv --posteriors"))))
    assert rows[0] == ["id", "code", "group", "group_p_no", "group_p_$yes$"]
    assert [row[0] for row in rows[1:]] == ["-1", "'=A1", "a;b", "4", "5"]
    assert [row[2] for row in rows[1:]] == ["2", "0", "1", "1", "0"]
    assert float(rows[1][3]) == pytest.approx(0.15)
    assert "2 of 5 rows" in lecam.err


def test_crossed_columns_from_parquet_to_parquet(lecam):
    frame = pl.DataFrame({"a": [1, 1, 2, 2] * 9, "b": [0.5, None] * 18, "y": list("uvvu") * 9})
    frame.write_parquet("rows.parquet")
    lecam("features rows.parquet --x a --x b --y y -k 2 --out map.json")
    summary = lecam("apply map.json rows.parquet --out out.parquet --json")
    assert summary == {"rows": 36, "unseen_rows": 0, "unseen_categories": 0}
    assert pl.read_parquet("out.parquet").equals(
        frame.with_columns(group=pl.Series([0, 1, 1, 0] * 9))
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("features none.csv", "No such file"),
        ("features t.csv --out missing/map.json", "Cannot write"),
        ("features t.csv --out map.txt", ".json"),
        ("features t.csv --out t.csv", "one of the inputs"),
        ("features t.csv --soft --ordered", "not both"),
        ("features t.csv --evaluate m.json -k 3", "takes no -k"),
        ("features t.csv --loss 0,1", "loss has 1 rows"),
        ("apply t.csv t.csv --json", "--out"),
        ("apply t.csv t.csv", "a map has the category and then its group"),
        ("apply t.csv t.csv --out out.xlsx", ".parquet"),
    ],
)
def test_bad_input_exits_with_one_message_and_no_file(lecam, line, message):
    assert lecam(line, 2) == ""
    assert message in lecam.err
    assert lecam.err.count("\n") == 1
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


@pytest.mark.parametrize(
    "text",
    [
        "Our groups\n\ncode,group\n007,a\n7,b\n",
        ",code,group\n0,=1+1,a\n1,NA,b\n",
        "code,group,notes\n007,a,checked\n7,b,new\n",
    ],
)
def test_a_lookup_table_as_people_save_it(lecam, text):
    Path("map.csv").write_text(text)
    groups = [row["group"] for row in csv.DictReader(io.StringIO(lecam("apply map.csv t.csv")))]
    assert len(groups) == 5
    assert "".join(groups) == "ab"


def test_a_lookup_table_with_an_unclear_group_column_is_refused(lecam):
    Path("map.csv").write_text("code,name,group\n007,Bond,a\n7,Seven,b\n")
    lecam("apply map.csv t.csv", 2)
    assert "3 columns (code, name, group)" in lecam.err


@pytest.mark.parametrize(("name", "message"), [("no", "already has a column"), ("", "is empty")])
def test_the_new_column_needs_a_name_of_its_own(lecam, name, message):
    Path("map.csv").write_text("code,group\n007,a\n7,b\n")
    assert lecam(f"apply map.csv t.csv --name={name}", 2) == ""
    assert message in lecam.err


def test_row_numbers_before_the_names_are_passed_over(lecam):
    Path("plain.csv").write_text("shop,no,yes\na,9,1\nb,2,8\nc,7,4\n")
    pd.read_csv("plain.csv").to_csv("numbered.csv")
    assert lecam("modes numbered.csv --json") == lecam("modes plain.csv --json")


@pytest.mark.parametrize("k", [1, 2, 3])
def test_printed_bounds_are_rounded_to_their_safe_side(lecam, k):
    Path("odd.csv").write_text("x,a,b\np,91,13\nq,17,89\nr,83,29\ns,23,71\nt,53,47\n")

    def printed(line, words):
        return float(lecam(line).split(words)[1].split()[0]), lecam(f"{line} --json")

    shown, exact = printed(f"features odd.csv -k {k} --floor --out m.json", "deficiency below")
    assert exact["floor"]["value"] - 1e-5 < shown <= exact["floor"]["value"]
    shown, exact = printed("features odd.csv --evaluate m.json", "deficiency ceiling")
    assert exact["deficiency_ceiling"] <= shown < exact["deficiency_ceiling"] + 1e-5


@pytest.mark.parametrize(
    "flags", ["-k 2", "-k 2 --loss log --choose-k --path", "--ordered", "--evaluate map.csv"]
)
def test_a_table_is_checked_once(lecam, flags):
    """Every check passes through `as_array`. Folds, shuffles and draws have the table's shape."""
    counts = np.random.default_rng(0).integers(1, 30, (7, 3))
    pd.DataFrame(counts, list("abcdefg"), list("uvw")).to_csv("t.csv")
    Path("map.csv").write_text("".join(f"{x},{i % 2}\n" for i, x in enumerate("abcdefg")))
    shapes = []

    def watch(frame, event, table):
        if event == "return" and frame.f_code is as_array.__code__:
            shapes.append(table.values.shape)

    sys.setprofile(watch)
    try:
        lecam(f"features t.csv {flags}")
    finally:
        sys.setprofile(None)
    assert shapes.count(counts.shape) == 1
