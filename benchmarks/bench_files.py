"""Counting and grouping a Parquet file far larger than the memory that it is allowed."""

import json
import tempfile
import time
from pathlib import Path

import duckdb
from common import agree, heading, peak_megabytes

ROWS, CATEGORIES, LABELS = 50_000_000, 20_000, 5

GROUP = """
import contextlib, sys
from lecam.cli import main
with open({report!r}, "w") as report, contextlib.redirect_stdout(report):
    code = main(["features", {data!r}, "--x", "shop", "--y", "outcome", "-k", "8", "--json"])
assert code == 0
"""
COUNT = """
from lecam.learn import read_table
assert read_table({data!r}, x="shop", y="outcome").to_numpy().sum() == {rows}
"""


def write_sample(path: Path) -> None:
    """Skewed categories, of which each favours one label by its own amount."""
    with duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false")
        db.execute(
            f"""COPY (
                SELECT 'shop ' || x AS shop, 'label ' || CASE
                    WHEN hash(i, 1) % 100 < hash(x) % 60 THEN x % {LABELS}
                    ELSE (hash(hash(i) // 7) % {LABELS})::INTEGER END AS outcome
                FROM (
                    SELECT i, floor(pow(hash(i) / pow(2, 64), 2) * {CATEGORIES})::INTEGER AS x
                    FROM range({ROWS}) t(i))
            ) TO '{path}'"""
        )


def run(tables: Path | None) -> None:
    heading(f"A Parquet file of {ROWS:,} rows, {CATEGORIES:,} categories and {LABELS} labels")
    with tempfile.TemporaryDirectory() as folder:
        data, report = Path(folder, "rows.parquet"), Path(folder, "report.json")
        write_sample(data)
        print(f"{'file':<32}{data.stat().st_size / 2**20:>16.0f} MB")
        for name, code in (("read_table", COUNT), ("lecam features -k 8", GROUP)):
            start = time.perf_counter()
            peak = peak_megabytes(code.format(data=str(data), report=str(report), rows=ROWS))
            print(f"{name:<32}{time.perf_counter() - start:>7.1f} s{peak:>7.0f} MB at the peak")
        found = json.loads(report.read_text())
    agree(found["total"] == ROWS and len(found["groups"]) == CATEGORIES, "rows went missing")


if __name__ == "__main__":
    run(None)
