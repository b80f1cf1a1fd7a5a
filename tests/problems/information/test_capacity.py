"""Channel capacity, from both sides."""

import math

import numpy as np
import pytest
from certificates import binary_entropy, information
from scipy.special import rel_entr

from lecam import ConvergenceWarning, capacity


def check(result, channel):
    assert information(result.input_prior[:, None] * channel, "mutual") >= result.lower - 1e-13
    assert rel_entr(channel, result.output_prior).sum(axis=1).max() <= result.upper + 1e-13
    assert result.output_prior.sum() == pytest.approx(1)


@pytest.mark.parametrize("solver", ["native", "scs", "blahut-arimoto"])
@pytest.mark.parametrize(
    ("channel", "expected"),
    [
        ([[0.9, 0.1], [0.1, 0.9], [0.4, 0.6]], math.log(2) - binary_entropy(0.1)),
        ([[0.7, 0.3, 0, 0], [0, 0.3, 0.7, 0]], 0.7 * math.log(2)),
        ([[1, 0], [0.5, 0.5]], math.log(1.25)),
        ([[0.2, 0.8]], 0),
    ],
)
def test_closed_forms(channel, expected, solver):
    result = capacity(channel, solver=solver)
    check(result, np.array(channel))
    assert result.lower - 1e-15 <= expected <= result.upper + 1e-15 <= expected + 1.1e-8


@pytest.mark.parametrize("shape", [(30, 30), (900, 5), (4, 300)])
def test_random_channels(shape):
    channel = np.random.default_rng(0).dirichlet(np.full(shape[1], 0.5), shape[0])
    result = capacity(channel, solver="native")
    check(result, channel)
    with pytest.warns(ConvergenceWarning):
        early = capacity(channel, time_limit=0)
    check(early, channel)
    assert early.lower <= result.lower and result.upper <= early.upper
