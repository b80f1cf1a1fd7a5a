"""What the benchmarks share: timing, tables and the lines that they print."""

import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

T = TypeVar("T")

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"


def timed(call: Callable[[], T], repeats: int = 5, budget: float = 3.0) -> tuple[float, T]:
    """The least wall time of up to `repeats` calls, stopping once `budget` seconds are spent."""
    times: list[float] = []
    while not times or (len(times) < repeats and sum(times) < budget):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def cpu_time(call: Callable[[], object], repeats: int = 3) -> float:
    """The least processor time of these many calls, in all threads."""
    return min(timeit.repeat(call, timer=time.process_time, repeat=repeats, number=1))


def peak_megabytes(code: str) -> float:
    """Run Python code in a new process, and return its peak resident memory (Linux)."""
    probe = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    done = subprocess.run(
        [sys.executable, "-c", code + probe],
        check=True,
        stdout=subprocess.PIPE,
        text=True,
        cwd=Path(__file__).parent,
    )
    return int(done.stdout.split()[-1]) / 1024


def count_tables(folder: Path | None) -> dict[str, np.ndarray]:
    """Every CSV table in a folder, by name; without a folder, the example table."""
    paths = sorted((folder or EXAMPLES).glob("*.csv"))
    return {
        path.stem: pd.read_csv(path, index_col=0, keep_default_na=False).to_numpy(float)
        for path in paths
    }


def agree(condition: bool, what: str) -> None:
    """Stop if lecam and a peer disagree: a ratio between different answers means nothing."""
    if not condition:
        raise SystemExit(f"The answers disagree: {what}")


def heading(text: str) -> None:
    print(f"\n## {text}", flush=True)
