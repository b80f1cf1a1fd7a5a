"""Sparse, large and tiny problems, against Blahut-Arimoto with momentum and against libqif."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from common import agree, heading, peak_megabytes, timed
from generated import deleting, keeping, source
from peers import momentum_capacity, momentum_rate

import lecam

GAP = 1e-8
MOST_CELLS = 1e10  # that the peer may go through


def _race(name: str, ours: Callable[[], float], peer: Callable[..., tuple], cells: int) -> None:
    seconds, value = timed(ours, 3)
    theirs, (answer, gap, sweeps) = timed(partial(peer, GAP, int(MOST_CELLS / cells / 5)), 3)
    agree(-GAP <= value - answer <= gap + 2 * GAP, f"{answer} and {value}")
    print(
        f"{name:38} {seconds:5.2f} s; {theirs:5.2f} s for {sweeps} sweeps to gap {gap:.0e}: "
        f"{'over ' * (gap > GAP)}{theirs / seconds:.1f} times",
        flush=True,
    )


def _large() -> None:
    heading("Against Blahut-Arimoto with momentum")
    random = np.random.default_rng(0).random((3000, 3000))
    channels = {
        "13 bits, each deleted with chance 0.15": deleting(13, 0.15),
        "9 of 12 bits kept": keeping(12, 9),
        "8 of 16 bits kept": keeping(16, 8),
        "a random channel, 3,000 x 3,000": random / random.sum(axis=1, keepdims=True),
    }
    for name, channel in channels.items():
        peer = partial(momentum_capacity, channel)
        _race(name, lambda given=channel: lecam.capacity(given).value, peer, channel.size)
    prior, loss = source("random", 4096, 4096)

    def rate() -> float:
        found = lecam.rate_distortion(prior, loss, slope=10)
        return -found.value - 10 * found.distortion

    _race("a random rate, 4,096 x 4,096", rate, partial(momentum_rate, prior, loss, 10), loss.size)
    code = "import lecam, generated; assert lecam.capacity(generated.keeping(16, 8)).converged"
    print(f"Peak memory for 8 of 16 bits: {peak_megabytes(code):.0f} MB")


def _tiny() -> None:
    from qif.measure import shannon

    heading("500 channels of 4 x 4, against libqif at the same accuracy")
    channels = np.random.default_rng(0).dirichlet(np.ones(4), (500, 4))
    peer = partial(shannon.add_capacity, md=GAP / np.log(2), mrd=0.0)
    theirs, answers = timed(lambda: [peer(channel)[0] * np.log(2) for channel in channels])
    for state, repeats in (("the first time", 1), ("once compiled", 9)):
        seconds, values = timed(lambda: [lecam.capacity(c).value for c in channels], repeats, 9.0)
        agree(np.allclose(values, answers, 0, 2 * GAP), "on a tiny capacity")
        print(f"{state}: {seconds / 500 * 1e6:.0f} µs each, {theirs / seconds:.2f} times")


def run(tables: Path | None) -> None:
    _large()
    _tiny()
