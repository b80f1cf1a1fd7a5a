"""`lecam features DATA --y COLUMN`, and the plain words of the report on one column."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from lecam.learn import load_grouping, save_grouping


@pytest.fixture
def rows(lecam):
    rng = np.random.default_rng(0)
    shop, age, code = (
        rng.integers(4, size=2000),
        rng.integers(18, 80, 2000),
        rng.integers(30, size=2000),
    )
    score = 2.5 * (shop % 2) + 1.6 * (age >= 50) + (code % 2) - 2.5
    names = np.array(["O'Neil", "<b>", "$x$", None])[shop]
    frame = pd.DataFrame({"id": range(2000), "code": code, "age": age, "shop": names})
    frame = frame.assign(age=frame["age"].mask(rng.random(2000) < 0.05))
    frame.assign(y=rng.random(2000) < expit(score)).to_csv("rows.csv", index=False)
    frame.assign(y=score + rng.normal(size=2000)).to_csv("amounts.csv", index=False)
    return frame


def test_every_other_column_is_ranked_and_read_as_what_it_is(lecam, rows):
    found = lecam("features rows.csv --y y --json")["columns"]
    assert [(c["column"], c["kind"]) for c in found[:3]] == [
        ("shop", "categories"),
        ("age", "intervals"),
        ("code", "categories"),
    ]
    assert [c["helps"] for c in found] == [True, True, True, False]
    assert [group["members"] for group in found[0]["groups"]] == ["$x$, O'Neil", "<b>, (missing)"]


def test_the_stored_grouper_and_its_sql_agree(lecam, rows):
    report = lecam("features rows.csv --y y -k 3 --out all.json --plot all.svg")
    assert report.startswith("3 of 4 columns clearly help to forecast y. The best is shop")
    assert "Groups of shop" in Path("all.svg").read_text()
    save_grouping(load_grouping("all.json"), "all.sql")
    with closing(sqlite3.connect(":memory:")) as db:
        rows.to_sql("data", db, index=False)
        from_sql = pd.read_sql(Path("all.sql").read_text(), db).iloc[:, -4:]
    lecam("apply all.json rows.csv --out grouped.csv")
    assert from_sql.equals(pd.read_csv("grouped.csv").iloc[:, -4:])
    assert np.array_equal(load_grouping("all.json").transform(rows), from_sql)


def test_a_numeric_target_and_constraints(lecam, rows):
    flags = "--loss squared -k 4 --monotone increasing --min-share 0.1 --json"
    shop, age, *_ = lecam(f"features amounts.csv --y y {flags}")["columns"]
    assert shop["gain"] == pytest.approx(2.5**2 / 4, rel=0.1)
    means = [group["mean"] for group in age["groups"] if group["below"] is not None]
    assert means == sorted(means) and min(group["share"] for group in age["groups"]) >= 0.1


@pytest.mark.parametrize("flags", ["", "--x x --ordered", "--x x --ordered --loss squared"])
def test_a_columns_numbers_are_read_with_one_decimal_mark(lecam, flags):
    cells = ["0,5;0", "0,50;0", "1,234;0", "2,5;1", "3,125;1", "4;1"] * 10
    Path("t.csv").write_text("\n".join(["x;y", *cells]))
    assert "[1.867, inf)" in lecam(f"features t.csv --y y -k 2 {flags} --out map.json")
    rows = [line.split(",") for line in lecam("apply map.json t.csv").split()[1:]]
    assert len(rows) == 60 and all(row[-1] == row[-2] for row in rows)


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("a,y\n1,u\n2,v\n", "--soft", "--soft is for one column"),
        ("a,y\n1,u\n2,v\n", "--out map.csv", "holds one column"),
        ("a,y\np,u\nq,v\n", "--monotone auto", "columns of numbers"),
        ("a,a,y\n1,1,u\n2,2,v\n", "", "2 columns named 'a'"),
        ("a,y\n1,u\n2,u\n", "", "fewer than two labels"),
        ("y\nu\nv\n", "", "no other column"),
    ],
)
def test_what_cannot_be_ranked_is_refused(lecam, text, flags, cause):
    Path("t.csv").write_text(text)
    assert lecam(f"features t.csv --y y {flags}", 2) == ""
    assert cause in lecam.err


def test_a_useful_column_is_not_called_noise(lecam):
    rng = np.random.default_rng(0)
    for name, rates in {"useful": np.tile([0.1, 0.9], 30), "idle": np.full(60, 0.5)}.items():
        yes = rng.binomial(30, rates)
        table = pd.DataFrame({"no": 30 - yes, "yes": yes}, [f"s{i}" for i in range(60)])
        table.to_csv(f"{name}.csv", index_label="shop")
    line = "features useful.csv -k 2 --loss log --estimate 0"
    information, report = lecam(f"{line} --json")["information"], lecam(line)
    percent = int(100 * information["groups"] / information["rows"])
    assert report.startswith(f"2 groups keep {percent}% of the information that shop has about")
    assert "60 categories" in report and "no more than chance" not in " ".join(report.split())
    assert "no more than chance" in " ".join(lecam(line.replace("useful", "idle")).split())
