"""Rate-distortion: against conic solvers and Blahut-Arimoto, at size, and along a curve."""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from common import agree, heading, peak_megabytes, timed
from dit.rate_distortion.blahut_arimoto import blahut_arimoto as dit_blahut_arimoto
from generated import source
from peers import blahut_arimoto, conic_rate

import lecam

SLOPES = {"gaussian": 2.0, "random": 10.0}
SIZES = (64, 128, 256, 512, 1024)


def _point(
    prior: np.ndarray, loss: np.ndarray, slope: float, **settings: str
) -> tuple[float, float]:
    """The time for a bracket of 1e-8, and rate + slope * distortion."""
    seconds, r = timed(partial(lecam.rate_distortion, prior, loss, slope=slope, **settings), 9, 1.0)
    agree(r.upper - r.lower <= 1e-8, repr(r))
    return seconds, r.value + slope * r.distortion


def _conic() -> None:
    heading("One point at 128 x 128, against cvxpy (errors are from lecam's certified value)")
    for kind, slope in SLOPES.items():
        prior, loss = source(kind, 128, 128)
        for f in ("mutual", "hellinger"):
            seconds, value = _point(prior, loss, slope, f=f)
            cells = [f"{kind:8} {f:9} {seconds * 1e3:4.1f} ms"]
            scs = {"eps_abs": 1e-8, "eps_rel": 1e-8, "time_limit_secs": 10}
            for solver, options in (("CLARABEL", {}), ("SCS", scs)):
                peer = partial(conic_rate, prior, loss, slope, f, solver=solver, **options)
                theirs, answer = timed(peer, 3)
                error = abs(answer - value)
                agree(solver == "SCS" or not error > 1e-3, f"{answer} and {value}")
                cells.append(
                    f"{solver} {theirs:.2f} s ({theirs / seconds:.0f} times, error {error:.0e})"
                )
            print(*cells, sep="; ", flush=True)


def _sweeps() -> None:
    heading("Mutual information, against a lean Blahut-Arimoto run to 1e-8 or for 2e10 cells")
    for kind, slope in SLOPES.items():
        for n in SIZES:
            prior, loss = source(kind, n, n)
            seconds, value = _point(prior, loss, slope)
            most = int(2e10 / (n * n + 40_000))
            theirs, (answer, gap, sweeps) = timed(
                partial(blahut_arimoto, prior, loss, slope, 1e-8, most), 3, 1.0
            )
            agree(-1e-8 <= answer - value <= gap + 1e-8, f"{answer} and {value}")
            print(
                f"{kind:8} {n:4}: {seconds * 1e3:6.1f} ms; {theirs * 1e3:6.0f} ms for {sweeps} "
                f"sweeps to gap {gap:.0e}: {'over ' * (gap > 1e-8)}{theirs / seconds:.1f} times",
                flush=True,
            )
    heading("Steep slopes, where it needs few sweeps")
    for n in SIZES:
        for name, (prior, loss), slope in (
            ("gaussian", source("gaussian", n, n), 0.1 * n * n),
            ("hamming", (source("random", n, n)[0] / 2 + 0.5 / n, 1 - np.eye(n)), 15.0),
        ):
            seconds, value = _point(prior, loss, slope)
            theirs, (answer, _, sweeps) = timed(
                partial(blahut_arimoto, prior, loss, slope, 1e-8, 10**5), 9
            )
            agree(abs(answer - value) < 2e-8, f"{answer} and {value}")
            print(
                f"{name:8} {n:4}: {seconds * 1e3:5.1f} ms; {theirs * 1e3:5.1f} ms for {sweeps} "
                f"sweeps: {theirs / seconds:.2f} times"
            )
    heading(
        "Against dit's Blahut-Arimoto (restarts=1), which gives no bracket, at its own accuracy"
    )
    for kind, slope in SLOPES.items():
        prior, loss = source(kind, 128, 128)
        peer = partial(dit_blahut_arimoto, prior, slope / np.log(2), lambda *_, d=loss: d, 10**5, 1)
        theirs, (point, _) = timed(peer)
        error = point.rate * np.log(2) + slope * point.distortion - _point(prior, loss, slope)[1]
        agree(-1e-8 < error < 1e-2, f"an error of {error}")
        seconds, _ = timed(
            partial(lecam.rate_distortion, prior, loss, slope=slope, tol=max(error, 1e-8))
        )
        print(
            f"{kind:8} error {error:.0e}: {seconds * 1e3:.1f} ms; dit {theirs * 1e3:.1f} ms: "
            f"{theirs / seconds:.1f} times"
        )


def _large() -> None:
    heading("One point of a large problem")
    shapes = (2048, 2048), (20, 100_000)
    for (m, n), (kind, slope), f in product(shapes, SLOPES.items(), ("mutual", "hellinger")):
        seconds = _point(*source(kind, m, n), slope, f=f)[0]
        print(f"{kind:8} {f:9} {m:4} x {n:<6} {seconds:6.3f} s", flush=True)
    problem = "*generated.source('gaussian', 2048, 2048), slope=2, f='hellinger'"
    peak = peak_megabytes(f"import lecam, generated; lecam.rate_distortion({problem})")
    print(f"Peak memory at 2048 x 2048, with every action in use: {peak:.0f} MB")


def _curves() -> None:
    heading("A 50-point curve at 128 x 128, in cold solves of its own points")
    for kind in SLOPES:
        prior, loss = source(kind, 128, 128)
        for f in ("mutual", "hellinger"):
            seconds, curve = timed(partial(lecam.rate_distortion_curve, prior, loss, f=f), 3)
            cold = [
                timed(partial(lecam.rate_distortion, prior, loss, d, f=f), 2)
                for d in curve.distortions
            ]
            worst = max(abs(r.value - rate) for (_, r), rate in zip(cold, curve.rates, strict=True))
            agree(worst < 2e-8, f"by {worst}")
            mean = np.mean([t for t, _ in cold])
            print(f"{kind:8} {f:9} {seconds:.2f} s: {seconds / mean:.1f} cold points", flush=True)


def run(tables: Path | None) -> None:
    _conic()
    _sweeps()
    _large()
    _curves()
