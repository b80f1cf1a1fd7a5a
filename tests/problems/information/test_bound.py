"""Lower bounds on the risk of any learner."""

import math

import numpy as np
import pytest
from certificates import SMOOTH, G, binary_entropy, check_bound

from lecam import Alpha, InputError, bayes_risk, distortion_bound

HALF, LOSS = np.array([0.5, 0.5]), np.array([[0.0, 1.0], [4.0, 0.0]])
CHANNEL = [[0.8, 0.1, 0.1], [0.1, 0.4, 0.5]]
ROUTES = [
    *((f, "native") for f in [*SMOOTH, Alpha(0.3), lambda t: (t - 1) * np.log(t)]),
    *((f, "highs") for f in ("variational", "best", lambda t: np.abs(t - 1) ** 1.5)),
    *((f, "scs") for f in ("mutual", "hellinger", "reverse-chi2", "best")),
    ("mutual", "blahut-arimoto"),
]


def chain(seed):
    """A prior, loss, experiment and channel. Odd seeds are symmetric, where the bound is tight."""
    rng = np.random.default_rng(seed)
    scale = 10.0 ** rng.choice([-6, 0, 6])
    if seed % 2:
        m = rng.integers(2, 5)
        noise = [rng.random(), 1e-4, 1 - 1e-6, 1.0][seed // 2 % 4]
        channel = (1 - noise) * np.eye(m) + noise / m
        return np.full(m, 1 / m), scale * (1 - np.eye(m)), np.eye(m), channel
    m, n, k, a = rng.integers(2, 5, 4)
    experiment, channel = rng.dirichlet(np.full(n, 0.3), m), rng.dirichlet(np.full(k, 0.5), n)
    return rng.dirichlet(np.ones(m)), scale * rng.normal(size=(m, a)), experiment, channel


@pytest.mark.parametrize(
    ("f", "rate", "expected"),
    [("mutual", 0.27590377, 0.19767353), ("hellinger", 0.1530229, 0.22597436)],
)
@pytest.mark.parametrize("solver", ["native", "scs"])
def test_figure_2(f, rate, expected, solver):
    result = distortion_bound(HALF, LOSS, CHANNEL, HALF, f=f, solver=solver)
    assert (result.rate, result.value) == pytest.approx((rate, expected), abs=1e-7)


@pytest.mark.parametrize("f", G)
def test_the_bracket_can_be_rechecked(f):
    result = distortion_bound(HALF, LOSS, CHANNEL, HALF, f=f)
    check_bound(result, HALF, LOSS, f)
    assert result.upper - result.lower <= 4e-8


@pytest.mark.filterwarnings("ignore::lecam.ConvergenceWarning")
@pytest.mark.parametrize(("f", "solver"), ROUTES)
def test_no_bound_exceeds_the_bayes_risk_even_when_stopped_early(f, solver):
    for seed in range(8 if solver == "scs" else 24):
        prior, loss, experiment, channel = chain(seed)
        risk = ((prior[:, None] * experiment @ channel).T @ loss).min(axis=1).sum()
        for stop in ({"time_limit": 0}, {"tol": 0.1}, {"time_limit": 1e-3}, {"time_limit": 0.2}):
            result = distortion_bound(
                prior, loss, channel, prior @ experiment, f=f, solver=solver, **stop
            )
            assert result.value <= risk + 1e-12 * np.ptp(loss)
        if seed % 8 == 1 and result.converged:
            assert result.value >= risk - 2e-8 * np.ptp(loss)


def test_the_best_f_is_tight_on_figure_2_and_can_be_passed_back():
    best = distortion_bound(HALF, LOSS, CHANNEL, HALF, f="best")
    assert best.value == pytest.approx(0.3, abs=1e-7)
    assert best.f(1.0) == 0
    for f in (best.f, lambda t: best.f(t)):
        again = distortion_bound(HALF, LOSS, CHANNEL, HALF, f=f)
        assert (again.value, again.rate) == pytest.approx((0.3, best.rate), abs=1e-7)


@pytest.mark.parametrize("shape", [(3, 3), (5, 2), (200, 16)])
def test_the_best_f_is_never_below_a_named_one(shape):
    rng = np.random.default_rng(shape)
    prior, loss = rng.dirichlet(np.full(4, 5.0)), 1 - np.eye(4) + 0.3 * rng.random((4, 4))
    through = rng.dirichlet(np.ones(shape[1]), shape[0]), rng.dirichlet(np.ones(shape[0]))
    best = distortion_bound(prior, loss, *through, f="best")
    assert best.converged
    for f in G:
        assert distortion_bound(prior, loss, *through, f=f).value <= best.value + 1e-9


def test_a_function_with_a_corner_gives_what_its_name_does():
    own, named = (
        distortion_bound([0.8, 0.2], "zero-one", rate=0.02, f=f)
        for f in (lambda t: abs(t - 1), "variational")
    )
    assert own.value == pytest.approx(named.value, abs=2e-8)


@pytest.mark.parametrize("rate", [1e10, 1e160, 1e300])
def test_huge_rates_give_the_least_distortion(rate):
    result = distortion_bound(HALF, 1e-6 * (LOSS + 1), rate=rate)
    assert result.value == pytest.approx(1e-6) and np.isfinite(result.potentials).all()


def test_the_worst_input_prior_uses_the_capacity():
    channel = [[1, 0], [0.25, 0.75]]
    worst = distortion_bound(HALF, "zero-one", channel, "worst")
    assert worst.rate == pytest.approx(0.3869415302026467, abs=1e-9)
    assert math.log(2) - binary_entropy(worst.value) == pytest.approx(worst.rate, abs=1e-7)
    for share in np.linspace(0.1, 0.9, 9):
        assert worst.value <= distortion_bound(HALF, "zero-one", channel, [share, 1 - share]).upper


@pytest.mark.parametrize("f", G)
def test_no_rate_and_ample_rate(f):
    assert distortion_bound(HALF, LOSS, rate=0, f=f).value == pytest.approx(0.5, abs=4e-8)
    assert distortion_bound(HALF, LOSS + 1, rate=math.inf, f=f).value == 1
    assert distortion_bound(HALF, LOSS, np.eye(2), HALF, f=f).value == pytest.approx(0, abs=4e-8)


@pytest.mark.parametrize("f", ["mutual", "hellinger", "best"])
def test_a_channel_too_poor_to_avoid_infinite_loss(f):
    loss = [[0, np.inf], [np.inf, 0]]
    assert distortion_bound(HALF, loss, CHANNEL, HALF, f=f).value == math.inf


@pytest.mark.parametrize("loss", ["brier", "log"])
@pytest.mark.parametrize("f", ["mutual", "hellinger", "best"])
def test_proper_losses_stay_below_the_risk_of_a_tight_chain(loss, f):
    channel = np.array([[0.8, 0.2], [0.2, 0.8]])
    result, risk = distortion_bound(HALF, loss, channel, HALF, f=f), bayes_risk(channel.T, loss)
    assert result.value <= risk + 1e-12
    assert result.value > risk - (0.05 if f == "hellinger" else 3e-4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"channel": CHANNEL}, "input_prior is missing"),
        ({}, "either a channel"),
        ({"channel": CHANNEL, "input_prior": HALF, "rate": 1}, "either a channel"),
        ({"rate": 0.1, "f": "best"}, "needs the channel"),
        ({"rate": -1}, "rate must be at least 0"),
        ({"channel": CHANNEL, "input_prior": "worst", "f": "hellinger"}, "'mutual' only"),
        ({"channel": CHANNEL, "input_prior": [1, 1, 1]}, "input_prior has 3 entries"),
        ({"channel": np.transpose(CHANNEL), "input_prior": HALF}, "transposed"),
    ],
)
def test_bad_input_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        distortion_bound(HALF, LOSS, **options)
