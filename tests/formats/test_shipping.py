"""Python, a stored file, `lecam apply`, SQLite and DuckDB give one answer."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from sqlglot import Generator

from lecam import InputError
from lecam.learn import FeatureGrouper, learn_grouping, load_grouping, save_grouping

pytestmark = pytest.mark.filterwarnings("ignore:.*differ only in case")

NAME, TABLE = 'shop "name"', "new; 'rows'"
TEXTS = ["O'Hare", 'a"b', "<b>&amp;</b>", "=1+1", "a|b", "a\\", "--", "007", "7", "é", "a", "a "]


def sample(seed, n, texts=TEXTS):
    rng = np.random.default_rng(seed)
    shop, amount = rng.integers(len(texts), size=n), rng.normal(size=n).round(2)
    X = pd.DataFrame(
        {
            NAME: np.array(texts, dtype=object)[shop],
            "select": pd.array(rng.random(n) < 0.5, "boolean"),
            "amount": np.where(rng.random(n) < 0.1, -9, amount),
            "day": pd.Timestamp("2024-02-28") + pd.to_timedelta(shop % 3 * 12, "h"),
        }
    )
    return X.mask(rng.random(X.shape) < 0.1), shop + (amount > 0)


def in_databases(query, frame, table=TABLE):
    """The result in SQLite, and then in DuckDB, of a query or of a grouper's for each."""
    write = (
        (lambda _: query) if isinstance(query, str) else lambda d: query.to_sql(table, dialect=d)
    )
    with closing(sqlite3.connect(":memory:")) as db:
        frame.to_sql(table, db, index=False)
        yield pd.read_sql(write("sqlite"), db)
    with duckdb.connect() as db:
        yield db.register(table, frame).sql(write("duckdb")).df()


def check_every_route(lecam, fitted, X):
    expected = fitted.transform(X)
    save_grouping(fitted, "all.json")
    loaded = load_grouping("all.json")
    assert np.array_equal(loaded.transform(X[X.columns[::-1]]), expected)
    assert loaded.to_sql(TABLE, dialect="mysql") == fitted.to_sql(TABLE, dialect="mysql")
    results = list(in_databases(fitted, X))
    X.to_csv("new.csv")
    with duckdb.connect() as db:
        db.from_df(X).to_parquet("new.parquet")
    for data in "new.csv", "new.parquet":
        lecam(f"apply all.json {data} --out out.csv")
        results.append(pd.read_csv("out.csv"))
    added = list(results[0].columns[X.shape[1] :])
    assert len(added) == expected.shape[1]
    for result in results:
        assert np.allclose(result[added], expected, rtol=1e-13, atol=0)
    return added


@pytest.mark.parametrize(
    ("output", "loss", "n_classes"),
    [("group", "log", 2), ("woe", "log", 3), ("posterior", "squared", 9)],
)
def test_a_whole_grouper_gives_one_answer(lecam, output, loss, n_classes):
    X, y = sample(0, 300)
    options = {"cross": [(NAME, "select")], "special": {"amount": [-9, -8]}, "output": output}
    fitted = FeatureGrouper(4, loss, **options).fit(X, y % n_classes)
    new = sample(1, 200, [*TEXTS, "'; DROP TABLE t; --", "7.0"])[0]
    edges = fitted.groupings_[2].edges
    amounts = [-8, -9.5, np.inf, -np.inf, *edges, *np.nextafter(edges, -np.inf)]
    new.loc[: len(amounts) - 1, "amount"] = amounts
    added = check_every_route(lecam, fitted, new)
    assert all(name.endswith(output) for name in added)


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_intervals_of_times_give_one_answer(lecam, zone):
    times = pd.Series(pd.date_range("2024-03-01", periods=300, freq="97min", tz=zone))
    X = times.mask(times.index % 7 == 0).to_frame("when")
    fitted = FeatureGrouper(3, output="woe").fit(X[50:250:5], np.repeat([0, 1, 0, 0], 10))
    assert len(fitted.groupings_[0].edges) > 0
    check_every_route(lecam, fitted, X)
    save_grouping(fitted.groupings_[0], "map.csv")
    lecam("apply map.csv new.csv --out out.csv")
    assert (
        pd.read_csv("out.csv")["group"].tolist() == fitted.groupings_[0].assign(X["when"]).tolist()
    )


def test_laying_out_a_query_changes_no_text():
    for odd in "a\n  b", "a\r\nb", Generator.SENTINEL_LINE_BREAK:
        X = pd.DataFrame({odd: [odd, "a\nb", "c"] * 9})
        fitted = FeatureGrouper(3, "log").fit(X, [0, 1, 2] * 9)
        for result in in_databases(fitted.to_sql(TABLE), X):
            assert result[f"{odd}_group"].tolist() == fitted.transform(X).ravel().tolist()


def test_a_table_in_a_schema_and_negative_floats():
    X = pd.DataFrame({"x": [-0.3, -0.1] * 9})
    query = FeatureGrouper(2, "log").fit(X, [0, 1] * 9).to_sql(("memory", "a.b", "c"))
    assert "< -0.2E0" in query
    with duckdb.connect() as db:
        db.register("X", X).execute('CREATE SCHEMA "a.b"; CREATE TABLE "a.b".c AS FROM X')
        assert db.sql(query).df()["x_group"].tolist() == [0, 1] * 9


def test_ten_thousand_categories(lecam):
    X = pd.DataFrame({NAME: [f"<i>{i}'s</i>" for i in range(10_002)]})
    y = np.arange(10_000) % 2
    fitted = FeatureGrouper(2, "log", None).fit(X[:10_000], y)
    assert np.array_equal(fitted.transform(X[:10_000]).ravel(), y)
    check_every_route(lecam, fitted, X)


def test_parquet_and_sql_tell_empty_text_from_missing(lecam):
    X = pd.DataFrame({"x": ["", None, "a"] * 9})
    fitted = FeatureGrouper(3, "log").fit(X, [0, 1, 2] * 9)
    save_grouping(fitted, "all.json")
    duckdb.from_df(X).to_parquet("new.parquet")
    lecam("apply all.json new.parquet --out out.csv")
    for result in pd.read_csv("out.csv"), *in_databases(fitted.to_sql(TABLE), X):
        assert result["x_group"].tolist() == fitted.transform(X).ravel().tolist() == [0, 1, 2] * 9


def test_an_added_column_never_takes_an_inputs_name(lecam):
    X = pd.DataFrame({"age": list("ab") * 9, "Age_group": list("abc") * 6})
    fitted = FeatureGrouper(2, "log").fit(X, [0, 1] * 9)
    assert check_every_route(lecam, fitted, X) == ["age_group_", "Age_group_group"]
    assert lecam("apply all.json new.csv --name z").split()[0].endswith("age_z,Age_group_z")


def test_intervals_from_the_command_place_new_numbers(lecam):
    rows = [f"{x},{y}" for x, y in zip([1, 2, 5, 6, "?", -9, ""], "uuvvuvv", strict=True)]
    Path("t.csv").write_text("\n".join(["x,y", *rows * 20]))
    new = pd.DataFrame({"x": ["0.5", "3.49", "3.5", "1e9", "-9.0", "?", None, "other"]})
    new.to_csv("new.csv")
    for suffix in "json", "csv", "sql":
        lecam(f"features t.csv --x x --y y -k 2 --special -9 --loss log --out map.{suffix}")
    assert json.loads(Path("map.json").read_text())["version"] == 1
    assert Path("map.csv").read_text().split()[0] == "x,group,at_least,below"
    expected = [0, 0, 1, 1, 1, 0, 1, load_grouping("map.json").fallback]
    assert load_grouping("map.json").assign(new["x"]).tolist() == expected
    for result in in_databases(Path("map.sql").read_text(), new, "data"):
        assert result["group"].tolist() == expected
    for suffix, last in ("json", expected[-1]), ("csv", ""):
        found = [row.split(",")[-1] for row in lecam(f"apply map.{suffix} new.csv").split()[1:]]
        assert found == list(map(str, [*expected[:-1], last]))


def test_a_map_learnt_from_a_file_fits_a_databases_own_types(lecam):
    Path("t.csv").write_text("n,flag,y\n" + "7.0,True,u\n8.0,False,v\n,True,v\n" * 9)
    new = pd.DataFrame({"n": pd.array([7, 8, None], "Int64"), "flag": [True, False, True]})
    lecam("features t.csv --x n --x flag --y y -k 2 --loss log --out map.sql")
    for result in in_databases(Path("map.sql").read_text(), new, "data"):
        assert pd.factorize(result["group"])[0].tolist() == [0, 1, 1]


def test_ranges_with_a_gap_are_refused(lecam):
    Path("map.csv").write_text("x,group,at_least,below\n1,0,-inf,2\n5,1,3,inf\n")
    lecam("apply map.csv map.csv --name z", 2)
    assert "no gap" in lecam.err


def test_durations_go_through_files_but_not_sql(lecam):
    X = pd.DataFrame({"wait": pd.to_timedelta([0, 12, 48] * 9, "h")})
    fitted = FeatureGrouper(3, "log").fit(X, [0, 1, 2] * 9)
    save_grouping(fitted, "all.json")
    X.to_csv("new.csv")
    lecam("apply all.json new.csv --out out.csv")
    assert pd.read_csv("out.csv")["wait_group"].tolist() == [0, 1, 2] * 9
    with pytest.raises(InputError, match="durations"):
        fitted.to_sql(TABLE)


def test_what_sql_cannot_say_is_refused(tmp_path):
    def fit(columns):
        return FeatureGrouper(2, "log").fit(pd.DataFrame(columns), [0, 1])

    crossed = pd.DataFrame([[9, 1], [1, 9]], pd.MultiIndex.from_tuples([("a", 1), ("b", 2)]))
    for call, cause in (
        (lambda: fit({"x": ["a\0", "b"]}).to_sql("t"), "NUL"),
        (lambda: fit({"x": ["a", "b"], "X": ["a", "b"]}).to_sql("t"), "only in case"),
        (lambda: fit({"x": ["a", "b"]}).to_sql(""), "table must be a name"),
        (lambda: save_grouping(learn_grouping(crossed, 2), tmp_path / "m.sql"), "crossed columns"),
        (lambda: save_grouping(fit({"x": ["a", "b"]}), tmp_path / "m.csv"), "for one column"),
    ):
        with pytest.raises(InputError, match=cause):
            call()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "damage",
    [
        {"sources": [3]},
        {"sources": []},
        {"fallback": True},
        {"masses": "a"},
        {"means": [1.0]},
        {"groups": [0]},
        {"values": [[1.0]]},
        {"categories": [{"code": "1"}, "b"]},
    ],
)
def test_a_damaged_grouper_is_refused(tmp_path, damage):
    path = tmp_path / "all.json"
    save_grouping(FeatureGrouper(2, "log").fit([["a"], ["b"]] * 9, [0, 1] * 9), path)
    record = json.loads(path.read_text())
    record["outputs"][0] |= damage
    path.write_text(json.dumps(record))
    with pytest.raises(InputError, match="is damaged"):
        load_grouping(path)
