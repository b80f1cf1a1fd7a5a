"""A whole command, reading CSV tables, and a Parquet file far larger than the memory it takes."""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from common import EXAMPLES, agree, heading, peak_megabytes, timed

from lecam.learn import read_table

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


def whole_command() -> None:
    heading("lecam features on the example table, warm, with imports")
    table = str(EXAMPLES / "flights_route_delay.csv")
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}  # a warm start has bytecode
    for flags in ("-k 4", "-k 4 --loss log"):
        command = [sys.executable, "-m", "lecam.cli", "features", table, *flags.split()]
        call = partial(subprocess.check_output, command, env=environment, cwd=EXAMPLES)
        call()  # compiles
        print(f"{flags:<16}{timed(call, 3, 30.0)[0]:6.2f} s", flush=True)


def csv_tables() -> None:
    heading("Reading a CSV table of counts (target at 20 x 5,000: 0.2 of pandas's speed)")
    print("| rows x labels | seconds | pandas | times faster |")
    print("|---" * 4 + "|")
    for shape in (20, 5000), (5000, 20):
        counts = pd.DataFrame(np.random.default_rng(0).integers(100, size=shape))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            counts.add_prefix("x", axis=0).add_prefix("y").to_csv(path)
            took, table = timed(partial(read_table, path))
            peer_took, peer = timed(partial(pd.read_csv, path, index_col=0))
        agree(table.equals(peer.astype(float)), "the tables differ")
        size = f"{shape[0]:,} x {shape[1]:,}"
        print(f"| {size} | {took:.3f} | {peer_took:.3f} | {peer_took / took:.2f} |", flush=True)


def large_file() -> None:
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


def run(tables: Path | None) -> None:
    whole_command()
    csv_tables()
    large_file()


if __name__ == "__main__":
    run(None)
