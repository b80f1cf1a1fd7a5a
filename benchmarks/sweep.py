"""Seeded hard problems of every kind, each checked by an independent route.

Prints, for each kind, how many brackets were false, and the share of the problems not stopped
early that reached their tolerance.
"""

import argparse
import os
import time
import traceback
import warnings
from collections.abc import Callable
from functools import partial

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import sweep_deficiency
import sweep_forecasts
import sweep_information as information
import sweep_minimax
from joblib import Parallel, delayed

import lecam

Check = Callable[[np.random.Generator], tuple[str, bool, bool]]

KINDS: dict[str, tuple[Check, float]] = {
    "rate": (information.check_rate, 0.25),
    "own-f": (information.check_own_f, 0.02),
    "side": (information.check_side, 0.02),
    "hamming": (information.check_hamming, 0.05),
    "constrained": (information.check_constrained, 0.1),
    "best-f": (information.check_best_f, 0.06),
    "proper": (information.check_proper, 0.04),
    "forecasts": (sweep_forecasts.check, 0.01),
    "many-labels": (partial(sweep_forecasts.check, most_labels=60), 0.0),
    "capacity": (information.check_capacity, 0.15),
    "deficiency": (sweep_deficiency.check, 0.22),
    "minimax": (sweep_minimax.check, 0.08),
}
"""Each check draws and solves one problem, and has this share of the sweep.

One with no share runs only if it alone is asked for.
"""


def check_one(kind: str, seed: int) -> tuple[str, bool, bool]:
    """What the problem was, whether it was stopped early, and whether it converged."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lecam.ConvergenceWarning)
        return KINDS[kind][0](np.random.default_rng(seed))


def _verdict(kind: str, seed: int) -> tuple[str, str]:
    try:
        what, early, converged = check_one(kind, seed)
    except Exception:
        return "false", traceback.format_exc().splitlines()[-1]
    return "early" if early else "narrow" if converged else "wide", what


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=30_000)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    whole, everything = sum(KINDS[kind][1] for kind in args.kinds), []
    for kind in args.kinds:
        share, start = KINDS[kind][1] / whole if whole else 1, time.perf_counter()
        seeds = range(round(args.count * share))
        found = Parallel(args.jobs)(delayed(_verdict)(kind, seed) for seed in seeds)
        for seed, (verdict, what) in enumerate(found):
            if verdict in ("false", "wide"):
                print(f"  {verdict}: {kind} {seed}: {what}")
        everything += [verdict for verdict, _ in found]
        _report(f"{kind} ({time.perf_counter() - start:.0f} s)", [verdict for verdict, _ in found])
    _report("all", everything)
    raise SystemExit("false" in everything)


def _report(name: str, verdicts: list[str]) -> None:
    false, early, narrow = (verdicts.count(one) for one in ("false", "early", "narrow"))
    print(
        f"{name}: {len(verdicts)} problems, {false} false or failed, {early} stopped early; "
        f"{narrow / max(len(verdicts) - early, 1):.2%} of the rest converged",
        flush=True,
    )


if __name__ == "__main__":
    main()
