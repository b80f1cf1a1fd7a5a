"""A query gives Python's groups in each real database, whatever the column's type or collation."""

import math
from contextlib import closing
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlglot
from databases import AVAILABLE

from lecam import InputError
from lecam.learn import FeatureGrouper, load_grouping

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*differ only in case", "ignore:The default date.* adapter"
)

NAMES = ["paris", "Paris", "PARIS", "cote", "côte", "Straße", "Strasse", "🙂", "🙃", "a", "a ", ""]
NAMES += ["O'Hare", 'a"b', "`", "%s", "{0}", "?", "--", "a\r\nb", "a\nb", "007", "7", "NA", None]
STRANGERS = ["paris\t", "\r\nParis ", "\xa0cote", "co\u0302te", "coté", "😀", "a\t", " ", "7.0"]
STRANGERS += ["'; DROP TABLE data; --", "paris \u2028", "\u2003paris", "true", "null"]
BACKSLASHES = ["C:\\", "C:\\\\", "\\", "\\N", "a\\nb", "\\') OR 1 = 1 --"]


@pytest.fixture(params=AVAILABLE, ids=lambda kind: kind.__name__)
def database(request):
    database = request.param()
    with closing(database.connection):
        yield database


def dialects(database):
    return [database.dialect, *([] if database.mark == "`" else [None])]


def apart(*categories, name="x"):
    """A grouper with a group for each category. The first has the prior, and so is the fallback."""
    n = len(categories)
    X = pd.DataFrame({name: pd.Series([categories[0]] * (n - 1) + [*categories[1:]], dtype=object)})
    X, y = pd.concat([X] * 9), [*range(n - 1)] * 18
    fitted = FeatureGrouper(n, "log", None, intervals=False).fit(X, y)
    assert len(np.unique(fitted.transform(X))) == n
    return fitted


def check(database, fitted, kind, cells, dialects, name="x"):
    expected = fitted.transform(pd.DataFrame({name: pd.Series(cells, dtype=object)}))
    if database.dialect == "sqlite":
        cells = [str(cell) if isinstance(cell, Decimal) else cell for cell in cells]
    for dialect in dialects:
        found = database.run(fitted.to_sql("data", dialect=dialect), "data", {name: (kind, cells)})
        assert list(zip(cells, found, strict=True)) == list(
            zip(cells, expected.tolist(), strict=True)
        ), dialect


def test_text_under_any_collation(database):
    fitted = apart("first", *NAMES)
    check(database, fitted, "TEXT", NAMES + STRANGERS, dialects(database))
    check(database, fitted, "LOOSE", NAMES + STRANGERS, [database.dialect])


def test_backslashes_under_either_setting(database):
    fitted = apart("first", *BACKSLASHES, name="a\\")
    check(database, fitted, "TEXT", [*BACKSLASHES, "a\nb", "\\\t"], [database.dialect], "a\\")
    database.settings = {
        "postgres": ["SET standard_conforming_strings = off"],
        "mysql": ["SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'"],
    }.get(database.dialect.replace("mariadb", "mysql"), ())
    check(database, fitted, "TEXT", [*BACKSLASHES, "a\nb", "\\\t"], [database.dialect], "a\\")


@pytest.mark.parametrize("known", [(False, True), (0, 1), (0.0, 1.0), ("False", "True")])
def test_flags_however_they_are_stored(database, known):
    fitted = apart(None, *known)
    check(database, fitted, "BOOLEAN", [True, False, None], dialects(database))
    check(database, fitted, "INTEGER", [1, 0, 2, None], dialects(database))
    check(database, fitted, "TEXT", ["True", "false", "1", "?", None], [database.dialect])


@pytest.mark.parametrize("words", [("no", "yes"), ("N", "Y"), ("f", "t")])
def test_words_that_a_database_made_flags(database, words):
    fitted = apart(None, *words)
    expected = fitted.transform(pd.DataFrame({"x": [*words, None]})).tolist()
    for dialect in dialects(database):
        query = fitted.to_sql("data", dialect=dialect)
        assert database.run(query, "data", {"x": ("BOOLEAN", [False, True, None])}) == expected


def test_numbers_as_categories(database):
    fitted = apart(99, 0, 7, -9.9, 0.1, 1e20, 2.5, None)
    numbers = [0.0, 7.0, -9.9, 0.1, 0.10000001, 1e20, 2.5, 3.0, None]
    check(database, fitted, "DOUBLE", numbers, dialects(database))
    singles = [float(np.float32(number)) for number in (7, -9.9, 0.1, 0.2)]
    check(database, fitted, "FLOAT", singles, dialects(database))
    check(database, apart(99, *singles[:3]), "DOUBLE", numbers, dialects(database))
    decimals = [Decimal("7.00"), Decimal("2.50"), Decimal("-9.90")]
    check(database, fitted, "DECIMAL(9, 2)", decimals, dialects(database))
    texts = ["7", "7.0", " 2.50", "7 days", "zero", "", "NA", "NULL", ".", "\\N", "nan"]
    check(database, fitted, "LOOSE", texts, [database.dialect])


def test_codes_that_are_text_in_python_and_numbers_in_the_database(database):
    fitted = apart("first", "7", "2.5", "007")
    check(database, fitted, "INTEGER", [7, 8], dialects(database))
    check(database, fitted, "DECIMAL(9, 2)", [Decimal("7.00"), Decimal("2.50")], [database.dialect])


def test_integers_that_a_double_would_round(database):
    long = [2**53, 2**53 + 1, 2**62 + 1]
    check(database, apart(1, *long), "BIGINT", [*long, 2**62, 1], dialects(database))


def test_times_as_categories(database):
    moments = [datetime(2024, 2, 28), datetime(2024, 2, 28, 12), datetime(2024, 2, 29, 0, 0, 0, 5)]
    fitted = apart(datetime(2000, 1, 1), *moments, None)
    check(database, fitted, "DATETIME", [*moments, datetime(2024, 3, 1), None], dialects(database))
    days = [date(2024, 2, 28), date(2024, 2, 29)]
    check(database, apart(date(2000, 1, 1), *days), "DATE", [*days, None], dialects(database))


def test_intervals_with_codes(database):
    X = pd.DataFrame({"x": [0.6, 0.8, 2, 4, -9.9, math.nan] * 9})
    fitted = FeatureGrouper(6, "log", None, intervals=True, special=[-9.9]).fit(X, [*range(6)] * 9)
    edges = fitted.groupings_[0].edges.tolist()
    numbers = [-9.9, -9.8, 1e30, *edges, *np.nextafter(edges, -np.inf).tolist()]
    odd = [] if database.mark == "`" else [math.inf, -math.inf, math.nan]
    check(database, fitted, "DOUBLE", [*numbers, *odd, None], dialects(database))
    check(database, fitted, "FLOAT", np.float32(numbers).tolist(), dialects(database))
    check(database, fitted, "INTEGER", [-10, 0, 3, None], dialects(database))
    texts = ["0.75", " 1e1", "-9.90", "", "NA", ".", "-", "other", "12 Oak St", None]
    check(database, fitted, "TEXT", texts, dialects(database))
    check(database, fitted, "LOOSE", [*texts, "\t3\r\n", "\\N", "10-20"], [database.dialect])


def cut(*values):
    """A grouper with an interval for each value, and a group for what is missing."""
    n, X = len(values) + 1, pd.DataFrame({"x": [*values, None] * 9})
    fitted = FeatureGrouper(n, "log", None, output="posterior").fit(X, [*range(n)] * 9)
    assert len(fitted.groupings_[0].edges) == n - 2
    return fitted


def test_intervals_of_times(database):
    start, tick = datetime(2024, 2, 28), timedelta(milliseconds=1)
    fitted = cut(*(start + timedelta(seconds=s) for s in (-172800, 43200, 50400.25, 50400.75)))
    edges = [datetime(2024, 2, 27), datetime(2024, 2, 28, 13), start + timedelta(seconds=50400.5)]
    moments = [*edges, *(edge - tick for edge in edges), datetime(1999, 1, 1), datetime(2099, 1, 1)]
    assert fitted.groupings_[0].assign(moments).tolist() == [1, 2, 3, 0, 1, 2, 0, 3]
    check(database, fitted, "DATETIME", [*moments, None], dialects(database))
    days = [date(2024, 2, day) for day in range(26, 30)]
    check(database, fitted, "DATE", [*days, None], dialects(database))
    texts = [*map(datetime.isoformat, moments), "2024-02-27", "2024-02-28 13:00", "soon", None]
    check(database, fitted, "TEXT", [*texts, "2024-02-28T14:00:00Z"], dialects(database))
    zones = [timezone(timedelta(hours=hours)) for hours in (0, 5.5, -8)]
    zoned = [moment.replace(tzinfo=zones[0]).astimezone(z) for moment in moments for z in zones]
    check(database, fitted, "LOOSE", [*texts, *map(datetime.isoformat, zoned)], [database.dialect])
    if database.dialect in ("duckdb", "postgres"):
        database.settings = ["SET TIME ZONE 'Asia/Kolkata'"]
        check(database, fitted, "TIMESTAMPTZ", zoned, dialects(database))


def test_intervals_of_times_of_day(database):
    fitted = cut(time(8), time(10), time(10, 30))
    texts = ["00:00:00", "08:59:59", "09:00:00", "10:14:59.999", "10:15:00", "23:59:59", None]
    assert fitted.groupings_[0].assign(texts).tolist() == [0, 0, 1, 1, 2, 2, 3]
    for kind in "TEXT", "TIME(3)" if database.mark == "`" else "TIME":
        check(database, fitted, kind, texts, dialects(database))


@pytest.mark.parametrize("known", [("a", "b"), (1.5, 2.5), ("2024-01-01", "2024-02-01")])
def test_an_unseen_value_is_no_evidence(database, known):
    X, y = pd.DataFrame({"x": known * 50}), [0, 1] * 40 + [1, 1] * 10
    for output, expected in ("posterior", 0.6), ("woe", 0):
        fitted = FeatureGrouper(2, "log", output=output).fit(X, y)
        assert fitted.transform(pd.DataFrame({"x": ["?", None]})) == pytest.approx(expected)
        check(database, fitted, "TEXT", ["?", None, str(known[0])], dialects(database))


def test_crossings_forecasts_and_long_names(database):
    rng = np.random.default_rng(0)
    first, second = "é" * 30 + "a", "é" * 30 + "b"
    X = pd.DataFrame({first: rng.choice(["a", "A", "á"], 200), second: rng.random(200) < 0.5})
    y = (X[first] == "A") + 1 * X[second] * (rng.random(200) < 0.9)
    fitted = FeatureGrouper(3, "log", cross=[(first, second)], output="woe").fit(X, y)
    columns = {first: ("TEXT", X[first].tolist()), second: ("BOOLEAN", X[second].tolist())}
    for dialect in dialects(database):
        found = database.run(fitted.to_sql("it's", dialect=dialect), "it's", columns)
        assert np.allclose(np.array(found, float), fitted.transform(X), rtol=1e-15, atol=0)


def test_the_command_writes_for_a_dialect(database, lecam):
    Path("t.csv").write_text("n,shop,y\n" + "7.0,C:\\,u\n8.0,c:\\,v\nNA,c:\\,u\n" * 20)
    line = "features t.csv --x n --x shop --y y -k 2 --loss log --out"
    lecam(f"{line} map.json")
    lecam(f"{line} map.sql --dialect {database.dialect}")
    shops = ["C:\\", "c:\\", "c:\\"]
    expected = load_grouping("map.json").assign([*zip([7, 8, None], shops, strict=True)]).tolist()
    assert expected[0] == expected[2] != expected[1]
    for numbers in ("INTEGER", [7, 8, None]), ("TEXT", ["7.0", "8", "NA"]):
        columns = {"n": numbers, "shop": ("LOOSE", shops)}
        assert (
            np.ravel(database.run(Path("map.sql").read_text(), "data", columns)).tolist()
            == expected
        )


def test_with_no_dialect_a_backslash_is_refused():
    for fitted in apart("a", "b", "C:\\"), apart("a", "b", "c", name="x\\"):
        with pytest.raises(InputError, match="dialect="):
            fitted.to_sql("data")


def test_with_no_dialect_a_database_is_right_or_refuses(database):
    fitted = apart("first", "a", "A")
    if database.mark == "`":
        database.settings = ["SET sql_mode = 'ANSI'"]
        with pytest.raises(database.connection.ProgrammingError):
            check(database, fitted, "TEXT", ["a", "A"], [None])
    else:
        check(database, fitted, "TEXT", ["a", "A"], [None])


def test_inputs_that_postgres_would_confuse_are_refused():
    X = pd.DataFrame({"x" * 63 + end: ["a", "b"] for end in "12"})
    fitted = FeatureGrouper(2, "log").fit(X, [0, 1])
    assert "x" * 63 + "2_group" in fitted.to_sql("data", dialect="duckdb")
    with pytest.raises(InputError, match="first 63 bytes"):
        fitted.to_sql("data", dialect="postgres")


def test_a_wrong_dialect_is_refused_before_the_file_is_read(lecam):
    lecam("features absent.csv --out map.sql --dialect postgress", 2)
    assert "postgres, mysql" in lecam.err
    lecam("features absent.csv --out map.json --dialect postgres", 2)
    assert "ends in .sql" in lecam.err


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "spark", "trino"])
def test_text_stays_text_in_dialects_that_are_not_run(dialect):
    texts = ["O'Hare", "a\nb", *BACKSLASHES]
    with pytest.warns(UserWarning, match="not tested"):
        query = apart("first", *texts).to_sql("data", dialect=dialect)
    literals = sqlglot.parse_one(query, dialect).find_all(sqlglot.exp.Literal)
    assert set(texts) <= {literal.this for literal in literals}
