"""A category keeps its identity in memory, through every file format and in every stored map."""

import warnings
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from lecam.formats.categories import find_rows, warn_of_lookalikes
from lecam.formats.grouper import columns_of
from lecam.learn import Grouping, load_grouping, read_table, save_grouping

START, TOKYO = datetime(1999, 12, 31), timezone(timedelta(hours=9))
TEXTS = ["007", "7", "7.0", "True", "true", "NA", "nan", "=1+1", "-5%", "a,b", 'a"b', "é|", "1e3"]
KINDS = {
    "flags": lambda rng: bool(rng.integers(2)),
    "integers": lambda rng: int(rng.integers(-9, 9) * 10 ** rng.integers(12)),
    "floats": lambda rng: float(f"{rng.integers(-999, 999)}e{rng.integers(-9, 20)}"),
    "singles": lambda rng: np.float32(rng.integers(999) / 100),
    "decimals": lambda rng: Decimal(int(rng.integers(50)) * 10).scaleb(-2),
    "days": lambda rng: date(2020, 1, 1) + timedelta(int(rng.integers(999))),
    "times": lambda rng: (
        START + timedelta(hours=12 * int(rng.integers(9)), seconds=rng.integers(3) / 4)
    ),
    "zoned": lambda rng: START.replace(tzinfo=UTC) + timedelta(hours=3 * int(rng.integers(99))),
    "clocks": lambda rng: time(int(rng.integers(24)), 30, 0, 250_000 * int(rng.integers(2))),
    "text": lambda rng: TEXTS[rng.integers(len(TEXTS))],
}


def one_each(categories):
    """A grouping that tells all these categories apart, and apart from unseen ones."""
    k = len(categories) + 1
    shares = np.ones((k, 1)), np.full(k, 1 / k)
    return Grouping(
        np.arange(k - 1), k - 1, *shares, 0.0, columns=("c",), x_labels=tuple(categories)
    )


def saved_forms(values):
    """The same column as pandas, Polars, DuckDB and a spreadsheet save it."""
    single = any(isinstance(value, np.float32) for value in values)
    columns = {"c": values, "y": ["u"] * len(values)}
    frame = pd.DataFrame(columns).astype({"c": "float32"} if single else {})
    polars = pl.DataFrame(columns, schema_overrides={"c": pl.Float32} if single else None)
    frame.to_csv("pandas.csv", index=False)
    polars.write_csv("polars.tsv", separator="\t")
    polars.write_parquet("polars.parquet")
    with duckdb.connect() as db:
        db.execute("SET TimeZone = 'Asia/Kolkata'; COPY (FROM 'polars.parquet') TO 'duck.csv'")
    book = openpyxl.Workbook()
    book.active.append(list(columns))
    for value in values:  # a workbook has neither time zones nor 32-bit numbers
        value = float(str(value)) if isinstance(value, np.float32) else value
        book.active.append(
            [value.replace(tzinfo=None) if isinstance(value, datetime) else value, "u"]
        )
        if isinstance(value, str):
            book.active.cell(book.active.max_row, 1).data_type = "s"
    book.save("book.xlsx")
    return frame, polars, ["pandas.csv", "polars.tsv", "polars.parquet", "duck.csv", "book.xlsx"]


@pytest.mark.filterwarnings("ignore:.*differ only in case")
@pytest.mark.parametrize("kind", KINDS)
def test_a_column_gets_the_same_groups_in_memory_and_through_every_file(lecam, kind):
    seed = list(KINDS).index(kind)
    rng = np.random.default_rng(seed)
    drawn = [KINDS[kind](rng) for _ in range(30)]
    for values in drawn, [*drawn[:15], None, *drawn[15:]]:
        frame, polars, files = saved_forms(values)
        distinct = list(dict.fromkeys(values))
        expected = [distinct.index(value) for value in values]
        fitted = one_each([v.item() if isinstance(v, np.number) else v for v in distinct])
        save_grouping(fitted, "map.json")
        save_grouping(fitted, "map.csv")
        for grouping in fitted, load_grouping("map.json"):
            for column in values, frame["c"], polars["c"], columns_of(polars)[0]:
                assert grouping.assign(column).tolist() == expected
        # Only pandas spells a column's values differently when it has no null.
        for file in files if None in values else ["pandas.csv"]:
            stored = "map.json" if None in values else "map.csv"
            lecam(f"apply {stored} {file} --out out.csv")
            assert pd.read_csv("out.csv")["group"].tolist() == expected, file
        # A map learnt from any file fits the frame.
        learnt = one_each(read_table(rng.choice(files), x="c", y="y").index)
        groups = learnt.assign(frame["c"])
        assert learnt.fallback not in groups
        assert pd.factorize(groups)[0].tolist() == expected


def test_text_stays_exact(lecam):
    assert find_rows(["007", "7.0", "true", 7.0, " 7"], ["7", "1"]).tolist() == [-1, -1, -1, 0, 0]
    assert find_rows(["007", "7.0", "TRUE", "NaN"], [7, 1, None]).tolist() == [-1, 0, 1, 2]
    assert find_rows(["NaN", "7.0"], ["a", "7", ""], untyped=True).tolist() == [-1, -1]
    assert find_rows([str(2**60 + 1), f"{2**60}.0"], [2**60]).tolist() == [-1, 0]
    save_grouping(one_each(["7", "8"]), "map.json")
    Path("new.csv").write_text("c\n7.0\n8\n")
    assert lecam("apply map.json new.csv").split() == ["c,group", "7.0,2", "8,1"]


def test_a_time_is_its_instant():
    known = ["2019-12-31 19:00:00-05", "2020-01-01 00:00:00.000000001"]
    wanted = [datetime(2020, 1, 1, 9, tzinfo=TOKYO), date(2020, 1, 1), pd.Timestamp(known[1])]
    assert find_rows([*wanted, datetime(2020, 1, 1, 9)], known).tolist() == [0, 0, 1, -1]


def test_the_machines_time_zone_plays_no_part(tmp_path, run_python, monkeypatch):
    pl.DataFrame({"t": [datetime(2020, 1, 1, tzinfo=UTC)], "y": "u"}).write_parquet(
        tmp_path / "t.pq"
    )
    monkeypatch.setenv("TZ", "America/New_York")
    code = "from lecam.learn import read_table; print(*read_table('t.pq', x='t', y='y').index)"
    assert run_python("-c", code).stdout == "2020-01-01 00:00:00+00\n"


@pytest.mark.parametrize(
    ("names", "alike"),
    [
        (["New York", "new york"], True),
        (["<=50K", "<=50K."], True),
        (["A-1", "A 1"], True),
        (["O'Hare", "OHare"], True),
        (["1.5", "15", "-15", ".5", "5", "007", "7"], False),
        (["<=50K", ">50K", "A+", "A-", "?", "-", ""], False),
        (["1/11/2020", "11/1/2020", "a | bc", "ab | c"], False),
    ],
)
def test_names_that_look_alike_draw_a_warning(names, alike):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        warn_of_lookalikes(names, "The names")
    assert len(said) == alike


def test_a_polars_enum_keeps_its_order():
    column = columns_of(pl.DataFrame({"c": ["low", None]}, {"c": pl.Enum(["low", "high"])}))[0]
    assert column.cat.ordered
    assert (column.cat.categories.tolist(), column.cat.codes.tolist()) == (["low", "high"], [0, -1])
