"""One deficiency solve: against HiGHS and dit, and as the problem grows."""

from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from common import agree, heading, peak_megabytes, timed
from dit.channelorder import weighted_le_cam_deficiency
from generated import KINDS, k_means_groups, table
from peers import highs_deficiency
from scipy.stats import binom

import lecam

K, MANY = 8, 256


def _solve(kind: str, n: int, m: int, k: int = K) -> tuple[np.ndarray, np.ndarray, float, float]:
    joint = table(kind, n, m)
    groups = k_means_groups(joint, k)
    seconds, result = timed(partial(lecam.feature_deficiency, joint, groups), 7, 6.0)
    agree(result.converged and result.solver == "native", f"{kind} {n} x {m}: {result}")
    return joint, groups, seconds, result.value


def _against_peers() -> None:
    heading("feature_deficiency at 10,000 x 5, k = 8, against HiGHS (scaled dual, HiPO)")
    for kind in KINDS:
        joint, groups, seconds, value = _solve(kind, 10_000, 5)
        theirs, answer = timed(partial(highs_deficiency, joint, np.eye(K)[groups]), 2)
        agree(abs(answer - value) < 1e-6, f"{answer} and {value}")
        print(
            f"{kind:9} {seconds * 1e3:6.1f} ms, HiGHS {theirs:5.2f} s: {theirs / seconds:.0f} times"
        )

    heading("At 500 x 5, against dit")
    for kind in KINDS:
        joint, groups, seconds, value = _solve(kind, 500, 5)
        prior = joint.sum(axis=0)
        target = (joint / prior).T
        theirs, half = timed(
            partial(weighted_le_cam_deficiency, target @ np.eye(K)[groups], target, prior), 2
        )
        agree(abs(2 * half - value) < 1e-4, f"{2 * half} and {value}")
        print(
            f"{kind:9} {seconds * 1e3:6.1f} ms, dit {theirs:5.2f} s: {theirs / seconds:.0f} times"
        )


def _many_features() -> None:
    heading(f"One deficiency of 2,000 rows at k = {MANY}")
    for m in (20, 100):
        print(f"{m:3} labels: {_solve('random', 2000, m, MANY)[2]:.2f} s")


def _worst_prior() -> None:
    heading("Binomial(100) against Binomial(101) on 25 parameters")
    rates = np.linspace(0.02, 0.98, 25)[:, None]
    pair = [binom.pmf(np.arange(n + 1), n, rates) for n in (100, 101)]
    weighted = timed(partial(lecam.deficiency, *pair))[0]
    seconds, found = timed(partial(lecam.deficiency, *pair, "worst"))
    agree(found.converged and found.solver == "native", str(found))
    print(f"worst prior {seconds:.3f} s: {seconds / weighted:.1f} times one weighted solve")


def _two_threads() -> None:
    heading("One deficiency at 200,000 x 6, k = 8, on two threads against one")
    for kind in KINDS:
        joint, groups, alone, value = _solve(kind, 200_000, 6)
        seconds, found = timed(partial(lecam.feature_deficiency, joint, groups, n_jobs=2), 7, 6.0)
        agree(found.value == value, f"{value} and {found}")
        print(f"{kind:9} {seconds:.2f} s to {alone:.2f} s: {alone / seconds:.2f} times faster")


def _growth() -> None:
    heading("Time at 2,000, 20,000 and 200,000 rows")
    for kind in KINDS:
        for m in (5, 10):
            times = [_solve(kind, n, m)[2] for n in (2_000, 20_000, 200_000)]
            ratios = " and ".join(f"{b / a:.1f}" for a, b in pairwise(times))
            print(f"{kind:9} {m:2} labels:", *(f"{t:.3f} s" for t in times), f"({ratios} times)")

    heading("Time at 100,000 and 1,000,000 rows x 5, k = 8")
    for kind in KINDS:
        small, large = (_solve(kind, n, 5)[2] for n in (100_000, 1_000_000))
        print(f"{kind:9} {small:.2f} s {large:.1f} s ({large / small:.1f} times)")


def _memory() -> None:
    heading("Peak memory at k = 8")
    solve, search = "feature_deficiency(j, g.k_means_groups(j, 8))", "learn_features(j, 8)"
    for call, n, m in ((solve, 200_000, 10), (search, 200_000, 10), (solve, 1_000_000, 5)):
        code = f"import lecam, generated as g; j = g.table('random', {n}, {m}); lecam.{call}"
        print(f"{call.split('(')[0]:19} {n:9,} x {m:2}: {peak_megabytes(code):.0f} MB")


def run(tables: Path | None) -> None:
    for k in (K, MANY):
        _solve("random", 600, 20, k)  # compiles both methods
    for part in (_against_peers, _many_features, _worst_prior, _two_threads, _growth, _memory):
        part()
