"""One deficiency solve: against HiGHS and dit, and as the table grows."""

from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from common import agree, heading, peak_megabytes, timed
from dit.channelorder import weighted_le_cam_deficiency
from generated import KINDS, k_means_groups, table
from peers import highs_deficiency

import lecam

K = 8


def _solve(kind: str, n: int, m: int) -> tuple[np.ndarray, np.ndarray, float, float]:
    joint = table(kind, n, m)
    groups = k_means_groups(joint, K)
    seconds, result = timed(partial(lecam.feature_deficiency, joint, groups), 7, 6.0)
    agree(result.converged and result.solver == "native", f"{kind} {n} x {m}: {result}")
    return joint, np.eye(K)[groups], seconds, result.value


def run(tables: Path | None) -> None:
    heading("feature_deficiency at 10,000 x 5, k = 8, against HiGHS (scaled dual, interior point)")
    for kind in KINDS:
        joint, encoder, seconds, value = _solve(kind, 10_000, 5)
        theirs, answer = timed(partial(highs_deficiency, joint, encoder), 2)
        agree(abs(answer - value) < 1e-6, f"{answer} and {value}")
        print(
            f"{kind:9} {seconds * 1e3:6.1f} ms, HiGHS {theirs:5.2f} s: {theirs / seconds:.0f} times"
        )

    heading("At 500 x 5, against dit")
    for kind in KINDS:
        joint, encoder, seconds, value = _solve(kind, 500, 5)
        prior = joint.sum(axis=0)
        target = (joint / prior).T
        theirs, half = timed(
            partial(weighted_le_cam_deficiency, target @ encoder, target, prior), 2
        )
        agree(abs(2 * half - value) < 1e-4, f"{2 * half} and {value}")
        print(
            f"{kind:9} {seconds * 1e3:6.1f} ms, dit {theirs:5.2f} s: {theirs / seconds:.0f} times"
        )

    heading("Time at 2,000, 20,000 and 200,000 rows")
    for kind in KINDS:
        for m in (5, 10):
            times = [_solve(kind, n, m)[2] for n in (2_000, 20_000, 200_000)]
            ratios = " and ".join(f"{b / a:.1f}" for a, b in pairwise(times))
            print(f"{kind:9} {m:2} labels:", *(f"{t:.3f} s" for t in times), f"({ratios} times)")

    heading("Peak memory at 200,000 x 10, k = 8")
    setup = "import lecam, generated as g; j = g.table('random', 200_000, 10); "
    for call in ("feature_deficiency(j, g.k_means_groups(j, 8))", "learn_features(j, 8)"):
        print(f"{call.split('(')[0]:19} {peak_megabytes(f'{setup}lecam.{call}'):.0f} MB")
