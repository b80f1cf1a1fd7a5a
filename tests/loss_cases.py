"""Losses and awkward tables for the tests of risks, groups, bottlenecks and assessments."""

import numpy as np
from hypothesis import strategies as st

from lecam import InformationLoss, KernelLoss, ProperLoss, TiltedLoss
from lecam.core.arrays import merge_equal_posteriors, merge_rows, number_by_first_row
from lecam.core.losses import gap_between
from lecam.solvers.run import Run

LOSSES = ["log", "brier", "zero-one", "costs", "kernel", "tilted", "spherical", "hellinger"]


def make_loss(name, n_labels, seed=0):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(n_labels, 2))
    return {
        "costs": rng.normal(size=(n_labels, 7)),
        "kernel": KernelLoss(points @ points.T),
        "tilted": TiltedLoss("brier", rng.uniform(1, 10, n_labels)),
        "spherical": ProperLoss(lambda p: 1 - (p @ p) ** 0.5),
        "hellinger": InformationLoss("hellinger"),
    }.get(name, name)


def random_joint(rng, n_rows, n_labels, concentration=0.7):
    return rng.dirichlet(np.full(n_rows * n_labels, concentration)).reshape(n_rows, n_labels)


@st.composite
def awkward_tables(draw, max_rows=20, max_labels=4):
    """Ties, duplicate and empty rows, empty labels, and entries from 1e-300 to 1e12."""
    shape = draw(st.integers(1, max_rows)), draw(st.integers(1, max_labels))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    pools = [[0, 1, 2, 3], [0, 1e-300, 1e-150, 1e-9, 1, 1e12], [1], rng.random(50), [0, 0, 0, 1]]
    table = rng.choice(np.array(pools[draw(st.integers(0, 4))], dtype=float), shape)
    if draw(st.booleans()):
        table[rng.integers(shape[0])] = table[0] * draw(st.sampled_from([0, 1, 3]))
    if not table.any():
        table[0, 0] = 1
    table.flags.writeable = False
    return table


def deal(table, spec, settings):
    """A search that deals the rows out in turn, so that only a proof can find the best map."""
    groups, run = (
        number_by_first_row(merge_equal_posteriors(table)[1] % spec.n_features),
        Run(settings),
    )
    run.attain(gap_between(table, merge_rows(table, groups), spec.loss._without_offsets()), groups)
    return run
