"""The feature search: against known maps, the paper's alternation and HiGHS."""

from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from common import agree, count_tables, heading, timed
from generated import table
from peers import highs_deficiency, plain_alternation

import lecam


def _time_to_beat(joint: np.ndarray, k: int, value: float) -> float:
    """The time of the first call, among ever longer time limits, that certifies a better map."""
    for limit in 0.005 * 1.5 ** np.arange(20):
        search = partial(lecam.learn_features, joint, k, hard=False, time_limit=limit)
        seconds, found = timed(search, 1)
        if found.deficiency.upper < value:
            return seconds
    return np.inf


def run(tables: Path | None, best_known: Path | None = None) -> None:
    counts = count_tables(tables) | ({} if tables else {"generated": table("counts", 4000, 6)})
    joints = {name: values / values.sum() for name, values in counts.items()}
    lecam.learn_features(table("random", 50, 3), 3)  # loads the compiled code

    if best_known is not None:
        heading("Excess over the best known deficiency, with default settings")
        for row in pd.read_csv(best_known).itertuples():
            cells = []
            for kind, known in (("soft", row.soft), ("hard", row.hard)):
                search = partial(
                    lecam.learn_features, joints[row.table], row.k, hard=kind == "hard"
                )
                seconds, found = timed(search, 1)
                value = found.deficiency.value
                cells.append(
                    f"{kind} {value:.7f} {100 * (value / known - 1):+.3f}% {seconds:.2f} s"
                )
            floor = lecam.learn_features(joints[row.table], row.k, loss="log", floor=True).floor
            cells.append(f"floor {floor.value / row.soft:.0%} ({floor.method})")
            print(f"{row.table:22} k = {row.k}", *cells, sep="   ")

    heading("The whole search at k = 8, against one HiGHS solve of its result")
    for name, joint in joints.items():
        if 3000 < len(joint) < 5000:
            seconds, found = timed(partial(lecam.learn_features, joint, 8), 3)
            theirs, value = timed(partial(highs_deficiency, joint, found.encoder), 3)
            agree(abs(value - found.deficiency.value) < 1e-6, f"{value} and {found}")
            print(
                f"{name:22} {seconds:.2f} s, HiGHS {theirs:.2f} s: {theirs / seconds:.1f} times "
                f"faster ({seconds / theirs:.2f} of its time)"
            )

    heading("The whole search at 2,000 x 20, k = 256")
    search = partial(lecam.learn_features, table("random", 2000, 20), 256)
    seconds, found = timed(search, 1)
    print(f"{found.deficiency.value:.6f} in {seconds:.1f} s")
    seconds, found = timed(partial(search, time_limit=seconds / 3), 1)
    print(
        f"stopped at {seconds:.1f} s: [{found.deficiency.lower:.6f}, {found.deficiency.upper:.6f}]"
    )

    heading("The whole search at 2,000, 20,000 and 200,000 rows x 10, k = 8")
    sizes = (2_000, 20_000, 200_000)
    times = [timed(partial(lecam.learn_features, table("random", n, 10), 8), 1)[0] for n in sizes]
    ratios = " and ".join(f"{b / a:.1f}" for a, b in pairwise(times))
    print(*(f"{t:.1f} s" for t in times), f"({ratios} times)")

    heading("Tables of about 200 rows of counts, against the alternation in cvxpy")
    for name, joint in joints.items():
        if 150 < len(joint) < 300 and counts[name].sum() > 2:
            for k in (4, 8):
                theirs, (value, rounds) = timed(partial(plain_alternation, joint, k), 1)
                seconds, found = timed(partial(lecam.learn_features, joint, k, hard=False), 1)
                beaten = _time_to_beat(joint, k, value)
                print(
                    f"{name:22} k = {k}: {value:.5f} in {theirs:.0f} s ({rounds} rounds); "
                    f"beaten in {beaten * 1e3:.0f} ms (1/{theirs / beaten:.0f}); whole search "
                    f"{found.deficiency.value:.5f} in {seconds:.2f} s (1/{theirs / seconds:.0f})",
                    flush=True,
                )
