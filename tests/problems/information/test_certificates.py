"""Any point at all, however poor, is certified on its own side of the optimum."""

from fractions import Fraction

import numpy as np
import pytest
from certificates import binary_entropy

import lecam
from lecam.core.arrays import safe_dual_value
from lecam.core.divergences import MUTUAL, quiet
from lecam.core.losses import NAMED
from lecam.core.settings import Settings
from lecam.problems import rate_distortion_program
from lecam.problems.information.sources.proper import ProperSource
from lecam.solvers import Backend, solve
from lecam.solvers.forms import SourceDual

pytestmark = pytest.mark.filterwarnings("ignore::lecam.ConvergenceWarning")

PRIOR, LOSS = np.array([0.5, 0.3, 0.2]), np.array([[0, 1, 2], [3, 0, 1], [2, 2, 0.5]])
CHANNEL = np.array([[0.8, 0.1, 0.1], [0.1, 0.4, 0.5]])


class Noisy(Backend):
    """Spoils the optimal points."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def accepts(self, program):
        return program._structured() is not None or program.is_linear

    def points(self, program, run):
        best = lecam.solvers.solving.refine(program, Settings())
        for size in (1, 0.1, 1e-2, 1e-3):
            for _ in range(3):
                yield self.spoil(best.primal, size), self.spoil(best.dual, size)

    def spoil(self, x, size):
        if isinstance(x, tuple):
            return type(x)(*(self.spoil(part, size) for part in x))
        return None if x is None else x + size * (x + 0.1) * self.rng.normal(size=x.shape)


QUESTIONS = {
    "capacity": lambda **how: lecam.capacity(CHANNEL, **how),
    "rate": lambda **how: lecam.rate_distortion(PRIOR, LOSS, 0.4, **how),
    "hellinger": lambda **how: lecam.rate_distortion(PRIOR, LOSS, 0.4, f="hellinger", **how),
    "slope": lambda **how: solve(rate_distortion_program(PRIOR, LOSS, slope=2), **how),
    "bound": lambda **how: lecam.distortion_bound(PRIOR, LOSS, rate=0.2, **how),
    "corners": lambda **how: lecam.distortion_bound(PRIOR, LOSS, rate=0.2, f="variational", **how),
    "best": lambda **how: lecam.distortion_bound(PRIOR, LOSS, CHANNEL, [1, 1], f="best", **how),
    "brier": lambda **how: lecam.distortion_bound([1, 2], "brier", rate=0.2, **how),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_spoilt_points_give_a_true_bracket(name):
    truth = QUESTIONS[name]()
    for seed in range(3):
        rough = QUESTIONS[name](solver=Noisy(seed))
        assert rough.solver == "Noisy"
        assert rough.lower <= truth.upper + 1e-12 and truth.lower <= rough.upper + 1e-12


def test_the_only_good_actions_may_lie_in_the_last_block():
    loss = np.hstack([np.full((2, 40_000), 0.9), 1 - np.eye(2)])
    found = lecam.rate_distortion([1, 1], loss, 0.1)
    assert found.converged and found.lower <= np.log(2) - binary_entropy(0.1) <= found.upper


def test_the_worst_input_prior_stopped_early_is_on_the_safe_side(monkeypatch):
    problem = [1, 1], "zero-one", [[1, 0], [0.5, 0.5], [0.6, 0.4]], "worst"
    truth = lecam.distortion_bound(*problem)
    monkeypatch.setattr(
        "lecam.solvers.native.information.channel_coding._InputPrior.max_iterations", 0
    )
    monkeypatch.setattr("lecam.solvers.native.information.few_inputs._MOST_PRODUCTS", 0)
    monkeypatch.setattr("lecam.solvers.solving.BACKENDS", [lecam.solvers.solving.Native()])
    rough = lecam.distortion_bound(*problem)
    assert not rough.converged and rough.lower < truth.lower <= truth.upper < rough.upper


def test_bounds_that_cross_raise(monkeypatch):
    monkeypatch.setattr(
        "lecam.problems.information.sources.finite.safe_prices", lambda p, _: p.values - 1
    )
    with pytest.raises(lecam.SolverError, match="one of them is false"):
        lecam.rate_distortion(PRIOR, LOSS, 0.4)


def test_a_faint_channel_stopped_at_once_has_a_true_bracket():
    channel = [[0.5, 0.5], [0.5, 0.5], [0.51, 0.49]]
    rough, truth = lecam.capacity(channel, time_limit=0), lecam.capacity(channel, tol=1e-12)
    assert rough.lower < truth.lower <= truth.upper < rough.upper


@pytest.mark.parametrize("seed", range(3))
def test_no_forecast_gains_more_than_the_highest_price(seed):
    rng = np.random.default_rng(seed)
    potentials, settings = rng.normal(size=3), Settings(tol=0.03)
    source = ProperSource(PRIOR, NAMED["brier"], settings)
    with quiet():
        highest = source.highest_price(MUTUAL, SourceDual(potentials, np.array([3.0])), 1.0)
    w = rng.dirichlet(np.ones(3), 20_000)
    assert (w @ potentials - 3 * source.risk(w) - (w * np.log(w / PRIOR)).sum(1)).max() <= highest


def test_a_loosely_solved_curve_lies_within_its_envelope():
    curve = lecam.rate_distortion_curve([1, 3], "brier", n_points=8, tol=0.1)
    at = np.linspace(0.01, 0.37, 8)
    points = [lecam.rate_distortion([1, 3], "brier", d) for d in at]
    for point, lower, upper in zip(points, *curve.envelope(at), strict=True):
        assert lower <= point.upper and point.lower <= upper


def test_a_dual_value_is_never_rounded_upward():
    for terms in np.random.default_rng(0).normal(size=(200, 2, 9)):
        assert safe_dual_value(*terms) <= sum(map(Fraction, terms.flat))


def test_a_bound_raised_to_zero_gives_no_tangent():
    class Steep(Noisy):  # its bound on the rate is far below 0
        def points(self, program, run):
            yield np.eye(2), np.array([0.0, 0.0, 5.0])

    curve = lecam.rate_distortion_curve([1, 1], "zero-one", n_points=3, solver=Steep(0), tol=0.6)
    assert curve.envelope([0.1])[0] <= np.log(2) - binary_entropy(0.1)
