"""Log-loss groups against sib-clustering, the exact methods at scale, and the bottleneck."""

import time
from functools import partial
from pathlib import Path

import numpy as np
from common import agree, count_tables, heading, timed
from scipy.sparse import csr_matrix
from scipy.special import logsumexp

import lecam

K, PEER_SECONDS = 8, 10.0


def bumps(n_rows: int, means: list[float]) -> np.ndarray:
    return np.asarray(np.exp(-((np.linspace(-6, 6, n_rows)[:, None] - means) ** 2) / 2))


def word_counts(n_rows: int, n_labels: int) -> np.ndarray:
    """Rows with Zipf-like totals, as words have."""
    rng = np.random.default_rng(0)
    totals = 1 + 20_000 // np.arange(1, n_rows + 1)
    return rng.multinomial(totals, rng.dirichlet(np.full(n_labels, 0.5), n_rows)).astype(float)


def sib_groups(table: np.ndarray) -> np.ndarray:
    from sib import SIB  # type: ignore[import-untyped, import-not-found, unused-ignore]

    model = SIB(K, n_init=10, uniform_prior=False, random_state=0, n_jobs=1)
    return np.asarray(model.fit(csr_matrix(table)).labels_)


def against_sib(tables: Path | None) -> None:
    heading(f"Log-loss groups at k = {K}, against sib-clustering with 10 restarts; one core each")
    cases = count_tables(tables)
    if tables is None:
        cases |= {"word_counts": word_counts(10_000, 8), "bumps": bumps(2000, [-3, -1, 1, 3])}
    lecam.learn_features(word_counts(100, 8), K, loss="log")  # compiles the search
    sib_groups(word_counts(100, 8))  # imports sib
    print("| table | rows x labels | nats kept | over sib | seconds | sib | times faster |")
    print("|---|---|---|---|---|---|---|")
    for name, counts in cases.items():
        table = counts[counts.any(axis=1)]
        if len(table) <= K:
            continue
        ours, found = timed(partial(lecam.learn_features, table, K, loss="log"), 20)
        theirs, labels = timed(partial(sib_groups, table), 20)
        kept, peer = (lecam.information(np.eye(K)[g].T @ table) for g in (found.groups, labels))
        lost = lecam.information(table) - kept
        agree(found.gap is not None and abs(found.gap - lost) < 1e-9, f"the gap on {name}")
        print(
            f"| {name} | {len(table):,} x {table.shape[1]} | {kept:.6f} | {kept / peer - 1:+.3%} | "
            f"{ours:.4f} | {theirs:.4f} | {theirs / ours:.1f} |"
        )


def exact_methods() -> None:
    heading(f"Exact log-loss groups at k = {K}")
    print("| problem | rows | seconds |\n|---|---|---|")
    for name, table, ordered in [
        *(("two labels", bumps(n, [-1, 1]), False) for n in (2000, 200_000)),
        *(("ordered, four labels", bumps(n, [-3, -1, 1, 3]), True) for n in (2000, 200_000)),
        ("ordered, four labels, pure noise", np.random.default_rng(0).random((4000, 4)), True),
    ]:
        seconds, _ = timed(partial(lecam.learn_features, table, K, loss="log", ordered=ordered))
        print(f"| {name} | {len(table):,} | {seconds:.3f} |")
    rng, bins = np.random.default_rng(0), partial(lecam.learn_features, loss="log", ordered=True)
    for n in (256, 20_000):
        table = rng.poisson(bumps(n, [-1, 1]) * 100_000 / n + 10_000 / n)
        seconds, _ = timed(partial(bins, table, K, monotone="auto", min_share=0.05))
        print(f"| monotone, 5% in each group, noisy counts | {n:,} | {seconds:.3f} |")


def lloyd_max() -> None:
    heading("Quantisers of a normal on 1,001 points, by mean squared error")
    print("| k | ordered, exact | seconds | search by swaps | seconds |\n|---|---|---|---|---|")
    x = np.linspace(-5, 5, 1001)
    prior = np.exp(-(x**2) / 2) / np.exp(-(x**2) / 2).sum()
    for k in (8, 32):
        learn = partial(lecam.learn_reconstruction, prior, k, (x[:, None] - x) ** 2)
        (ours, exact), (swaps, found) = timed(partial(learn, ordered=True)), timed(learn, 1)
        agree(exact.error <= found.error * (1 + 1e-9), f"the quantiser with {k} levels")
        print(f"| {k} | {exact.error:.6f} | {ours:.3f} | {found.error:.6f} | {swaps:.3f} |")


def near_critical() -> None:
    heading("The bottleneck of a symmetric channel, whose critical beta is 1.5625")
    print("| beta | rate (nats) | converged | seconds |\n|---|---|---|---|")
    for beta in (1.6, 1.563, 1.5626):
        seconds, found = timed(partial(lecam.bottleneck, [[9, 1], [1, 9]], 2, beta))
        print(f"| {beta} | {found.rate:.8f} | {found.converged} | {seconds:.3f} |")


def _iterate_with_momentum(joint: np.ndarray, beta: float, aim: float) -> tuple[float, float]:
    """Blahut-Arimoto from a feature at each row: its seconds and objective at the aim or limit."""
    joint = joint / joint.sum()
    mass, start = joint.sum(axis=1), time.perf_counter()
    rows = joint / mass[:, None]
    own = beta * (joint * np.log(rows)).sum()
    ahead = logs = np.log(0.9 * joint + 0.1 * np.outer(mass, joint.sum(axis=0)))
    best, streak = np.inf, 0
    while best > aim and time.perf_counter() - start < PEER_SECONDS:
        sizes = logsumexp(ahead, axis=1, keepdims=True)
        logits = (sizes - logsumexp(sizes) + beta * (ahead - sizes)) @ rows.T
        peaks = logits.max(axis=0)
        weights = np.exp(np.maximum(logits - peaks, -300))
        value = own - mass @ (peaks + np.log(totals := weights.sum(axis=0)))
        if value > best and streak > 1:  # the momentum overshot
            ahead, streak = logs, 0
            continue
        logs, before = np.log(weights / totals @ joint), logs
        ahead, best, streak = logs + streak / (streak + 3) * (logs - before), value, streak + 1
    return time.perf_counter() - start, float(best)


def soft_bottleneck() -> None:
    heading("The bottleneck with a feature for each row, against Blahut-Arimoto with momentum")
    print("| table | seconds | features | peer's seconds | its excess |\n|---|---|---|---|---|")
    for n in (150, 330):
        x = np.linspace(-3, 3, n)
        gaussian = np.exp(-(x[:, None] ** 2 - 1.6 * np.outer(x, x) + x**2) / 0.72)
        random = np.random.default_rng(0).dirichlet(np.ones(10), n)
        for kind, joint, beta in (("Gaussian", gaussian, 5.0), ("random", random, 10.0)):
            seconds, found = timed(partial(lecam.bottleneck, joint, n, beta))
            value = found.rate + beta * found.gap
            theirs, reached = _iterate_with_momentum(joint, beta, value + 1e-8)
            agree(found.converged and value < reached + 1e-7, f"{value} and {reached}")
            print(
                f"| {kind}, {n} | {seconds:.2f} | {np.count_nonzero(found.masses)} | "
                f"{theirs:.2f} | {reached - value:.0e} |"
            )


def run(tables: Path | None) -> None:
    against_sib(tables)
    exact_methods()
    lloyd_max()
    near_critical()
    soft_bottleneck()
