"""Two labels: against a sort, a plain dynamic program and dp-accounting."""

from functools import partial
from pathlib import Path

import numpy as np
from common import agree, heading, timed
from generated import binned
from scipy.special import entr
from scipy.stats import laplace, norm

import lecam

USES, DEVIATION, EPSILON = 100, 10.0, 1.0
GAUSSIAN_DELTA = norm.cdf(-0.5) - np.e * norm.cdf(-1.5)


def _sort_ratios(*experiments: np.ndarray) -> list[np.ndarray]:
    with np.errstate(all="ignore"):
        return [np.argsort(ones / zeros) for zeros, ones in experiments]


def _experiments(kind: str, n: int) -> list[np.ndarray]:
    if kind == "random":
        return list(np.random.default_rng(0).dirichlet(np.ones(n), (2, 2)))
    return [binned(norm, n), binned(laplace, n)]


def against_a_sort() -> None:
    heading("A deficiency on two labels, against np.argsort of both experiments' ratios")
    for kind in ("random", "binned"):
        small, large = (_experiments(kind, n) for n in (200_000, 2_000_000))
        sort = timed(partial(_sort_ratios, *small), 9)[0]
        for prior in (None, "worst"):
            seconds, found = timed(partial(lecam.deficiency, *small, prior), 9)
            longer, more = timed(partial(lecam.deficiency, *large, prior), 3)
            agree(max(one.upper - one.lower for one in (found, more)) < 1e-12, f"{found}, {more}")
            print(
                f"{kind}, {prior or 'uniform'}: 200,000 outputs in {seconds * 1e3:.0f} ms, or "
                f"{seconds / sort:.1f} sorts; 2,000,000 take {longer / seconds:.1f} times as long"
            )


def _plain_merge(experiment: np.ndarray, k: int) -> np.ndarray:
    """The best merge for log loss, from a table of the cost of every run."""
    sums = np.pad(experiment[:, _sort_ratios(experiment)[0]].cumsum(axis=1), ((0, 0), (1, 0)))
    zeros, ones = np.maximum(sums[:, None] - sums[:, :, None], 0.0).transpose(0, 2, 1).copy()
    costs = entr(zeros) + entr(ones) - entr(zeros + ones)  # by stop, and then by start
    costs[np.triu_indices(len(costs))] = np.inf
    least, starts, stops = costs[:, 0], [], np.arange(len(costs))
    for _ in range(k - 1):
        totals = costs + least
        starts.append(totals.argmin(axis=1))
        least = totals[stops, starts[-1]]
    cuts = [len(costs) - 1]
    for start in starts[::-1]:
        cuts.append(start[cuts[-1]])
    return np.diff(sums[:, [0, *cuts[::-1]]])


def against_a_plain_program() -> None:
    heading("quantise from 512 outputs to 16, both sides, against one merge in plain NumPy")
    cases = {"random": _experiments("random", 512)[0], "binned": binned(norm, 512, 2)}
    for kind, experiment in cases.items():
        seconds, found = timed(partial(lecam.quantise, experiment, 16), 200)
        theirs, merged = timed(partial(_plain_merge, experiment, 16), 50)
        agree(np.isclose(*(lecam.information(e.T) for e in (found.degraded, merged)), 1e-11), kind)
        print(f"{kind}: {seconds * 1e3:.2f} ms, {theirs / seconds:.1f} times faster")


def _composed(mechanism: np.ndarray, times: int, k: int, side: str) -> np.ndarray:
    """Repeated squaring, as in the manual."""

    def product(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        outputs = (one[:, :, None] * other[:, None]).reshape(2, -1)
        return np.asarray(getattr(lecam.quantise(outputs, k), side))

    whole = single = product(mechanism, np.ones((2, 1)))
    for bit in f"{times:b}"[1:]:
        whole = product(whole, whole)
        whole = product(whole, single) if bit == "1" else whole
    return whole


def _our_bracket(k: int) -> list[float]:
    edges = np.concatenate([[-np.inf], np.linspace(-6, 6, 5000) * DEVIATION, [np.inf]])
    noisy = np.diff(norm.cdf([edges, edges - 1], scale=DEVIATION))
    ends = (_composed(noisy, USES, k, side) for side in ("degraded", "upgraded"))
    return [lecam.tradeoff_curve(end).delta(EPSILON) for end in ends]


def _their_bracket(interval: float) -> list[float]:
    """Each end by the best method that dp-accounting has for it."""
    from dp_accounting.pld.privacy_loss_distribution import from_gaussian_mechanism

    gaussian = partial(from_gaussian_mechanism, DEVIATION, value_discretization_interval=interval)
    ends = (gaussian(pessimistic_estimate=high, use_connect_dots=high) for high in (False, True))
    return [float(end.self_compose(USES).get_delta_for_epsilon(EPSILON)) for end in ends]


def against_dp_accounting() -> None:
    heading(f"A bracket on delta({EPSILON:g}) after {USES} uses of Gaussian noise")
    for k in (32, 128, 256):
        seconds, (low, high) = timed(partial(_our_bracket, k))
        interval = 0.01
        while np.ptp(_their_bracket(interval)) > high - low:
            interval /= 1.5
        theirs, ends = timed(partial(_their_bracket, interval))
        agree(max(low, ends[0]) <= GAUSSIAN_DELTA <= min(high, ends[1]), f"{low}, {high}, {ends}")
        print(
            f"{k} outputs: width {high - low:.1e} in {seconds:.3f} s; dp-accounting "
            f"{np.ptp(ends):.1e} in {theirs:.3f} s: {theirs / seconds:.2f} times faster"
        )


def run(tables: Path | None) -> None:
    against_a_sort()
    against_a_plain_program()
    against_dp_accounting()
