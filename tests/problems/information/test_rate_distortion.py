"""Points of the rate-distortion function, for every f and every solver."""

import math
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from certificates import SMOOTH, G, binary_entropy, check_rate, entropy, information

import lecam
from lecam import Alpha, ConvergenceWarning, InputError, rate_distortion
from lecam.problems import rate_distortion_program
from lecam.solvers import solve

ROUTES = [
    *((f, "native") for f in SMOOTH),
    *((f, "scs") for f in G),
    ("variational", "highs"),
    ("mutual", "blahut-arimoto"),
]


def source(seed, m=4, n=5):
    """A prior, a loss, and a distortion well inside the curve."""
    rng = np.random.default_rng(seed)
    prior, loss = rng.dirichlet(np.full(m, 4.0)), 3 * rng.random((m, n)) - 1
    return prior, loss, (prior @ loss.min(axis=1) + (prior @ loss).min()) / 2


def gaussian(n):
    x = np.linspace(-4.5, 4.5, n)
    return np.exp(-x * x / 2) / np.exp(-x * x / 2).sum(), (x[:, None] - x) ** 2


@pytest.mark.filterwarnings("ignore::lecam.ConvergenceWarning")
@pytest.mark.parametrize(("f", "solver"), ROUTES)
def test_every_route_is_certified_and_agrees(f, solver):
    prior, loss, distortion = source(0)
    reference = rate_distortion(prior, loss, distortion, f=f)
    for level in ({"distortion": distortion}, {"slope": reference.slope}):
        result = rate_distortion(prior, loss, **level, f=f, solver=solver)
        check_rate(result, prior, loss, f)
        assert result.upper - result.lower <= (1e-4 if solver == "scs" else 1e-8)
        shift = reference.slope * (result.distortion - distortion)
        assert result.lower + shift <= reference.upper + 1e-8
        assert result.upper + shift >= reference.lower - 1e-8


@pytest.mark.parametrize("solver", ["native", "scs", "blahut-arimoto"])
def test_hamming_closed_forms(solver):
    bernoulli = rate_distortion([0.7, 0.3], "zero-one", 0.1, solver=solver)
    assert bernoulli.value == pytest.approx(binary_entropy(0.3) - binary_entropy(0.1), abs=1e-8)
    assert bernoulli.slope == pytest.approx(math.log(9), abs=1e-2)
    uniform = rate_distortion([1] * 5, "zero-one", 0.3, solver=solver)
    assert uniform.value == pytest.approx(
        math.log(5) - binary_entropy(0.3) - 0.3 * math.log(4), abs=1e-8
    )


@pytest.mark.parametrize("f", ["mutual", "hellinger", "reverse-kl", "chi2"])
@pytest.mark.parametrize("distortion", [0.011, 0.25, 0.95])
def test_gaussian_tails_reach_the_tolerance(f, distortion):
    result = rate_distortion(*gaussian(96), distortion, f=f, solver="native")
    assert result.upper - result.lower <= 1e-8
    if f == "mutual":
        assert result.value == pytest.approx(-math.log(distortion) / 2, abs=1e-3)


@pytest.mark.parametrize("shape", [(900, 4), (3, 3000)])
@pytest.mark.parametrize("f", ["mutual", "hellinger"])
def test_very_tall_and_very_wide_losses(shape, f):
    prior, loss, distortion = source(1, *shape)
    result = rate_distortion(prior, loss, distortion, f=f, solver="native")
    assert information(prior[:, None] * result.test_channel, f) == pytest.approx(result.upper)
    assert result.upper - result.lower <= 1e-8


@pytest.mark.filterwarnings("ignore::lecam.ConvergenceWarning")
@pytest.mark.parametrize("b", [-1.5, 0.3, 0.9, 1.5, 3])
def test_the_power_family_agrees_with_its_formula_and_with_scs(b):
    prior, loss, distortion = source(2)
    native = rate_distortion(prior, loss, distortion, f=Alpha(b), solver="native")
    scs = rate_distortion(prior, loss, distortion, f=Alpha(b), solver="scs", tol=1e-5)

    def formula(t):
        return t * (t**-b - b * (1 / t - 1) - 1) / (b * (b - 1))

    own = rate_distortion(prior, loss, distortion, f=formula)
    assert native.converged and scs.upper - scs.lower < 1e-3
    for other in (scs, own):
        assert other.lower <= native.upper and native.lower <= other.upper
    assert own.value == pytest.approx(native.value, abs=2e-8)


@pytest.mark.parametrize(
    ("name", "function", "solver"),
    [
        ("mutual", lambda t: -math.log(t), "native"),
        ("reverse-kl", lambda t: t * np.log(t), "native"),
        ("hellinger", lambda t: 2 - 2 * np.sqrt(t), "highs"),
        ("chi2", lambda t: (t - 1) ** 2 / t, "auto"),
        ("variational", lambda t: 2 * max(t - 1, 0), "auto"),
    ],
)
def test_a_function_gives_what_its_name_does(name, function, solver):
    prior, loss, distortion = source(3)
    result = rate_distortion(prior, loss, distortion, f=function, solver=solver)
    check_rate(result, prior, loss, name)
    assert result.converged


@pytest.mark.parametrize("scale", [1e-6, 1e6])
@pytest.mark.parametrize("f", ["mutual", "hellinger", "variational"])
def test_the_units_of_the_loss_change_only_the_slope(scale, f):
    prior, loss, distortion = source(4)
    plain = rate_distortion(prior, loss, distortion, f=f)
    scaled = rate_distortion(prior, scale * (loss + 7), scale * (distortion + 7), f=f)
    check_rate(scaled, prior, scale * (loss + 7), f)
    assert (scaled.value, scaled.slope * scale) == pytest.approx((plain.value, plain.slope), 1e-5)


def test_the_ends_of_the_curve():
    prior = np.array([0.5, 0.3, 0.2])
    assert rate_distortion(prior, "zero-one", 0).value == pytest.approx(entropy(prior))
    assert rate_distortion(prior, "zero-one", slope=math.inf).distortion == 0
    assert rate_distortion(prior, "zero-one", 0, f="reverse-kl").lower == math.inf
    assert rate_distortion(prior, "zero-one", math.inf).value == 0
    assert rate_distortion(prior, "zero-one", slope=0).value == 0
    # Each action is right for two labels of three, so one ruled-out label is all that is needed.
    assert rate_distortion([1, 1, 1], np.eye(3), 0).value == pytest.approx(math.log(1.5))


def test_forbidden_cells_that_leave_no_blind_action():
    loss = [[0, np.inf], [np.inf, 0]]
    assert rate_distortion([1, 1], loss, 5).value == pytest.approx(math.log(2))
    assert rate_distortion([1, 1], loss, 5, f="reverse-kl").lower == math.inf
    # Reverse KL can use only the erasure, however much the other actions would save.
    assert rate_distortion([1, 1], np.c_[loss, [1, 1]], 0.9, f="reverse-kl").lower == math.inf


@pytest.mark.parametrize(("f", "solver"), ROUTES[::3])
def test_a_solve_stopped_early_warns_and_still_holds(f, solver):
    prior, loss, distortion = source(5)
    with pytest.warns(ConvergenceWarning):
        early = rate_distortion(prior, loss, distortion, f=f, solver=solver, time_limit=0)
    assert early.lower <= rate_distortion(prior, loss, distortion, f=f).value <= early.upper
    assert not early.converged


def test_the_blind_actions_own_loss_is_not_rounded_out_of_reach():
    loss = [[0, 1, 1], [1, 0, np.inf], [np.inf, 1, 0]]
    assert rate_distortion([0.01, 0.02, 0.97], loss, 0.98, f="reverse-kl").value == 0


@pytest.mark.parametrize(
    ("named", "function"),
    [
        ("jensen-shannon", lambda t: (t * np.log(t) - (t + 1) * np.log((t + 1) / 2)) / 2),
        (Alpha(0.04), lambda t: (t**0.96 - 1) / (0.04 * -0.96)),
        ("reverse-kl", lambda t: t * np.log(t)),
    ],
)
def test_a_functions_limit_is_found(named, function):
    own, exact = (rate_distortion([1, 1], "zero-one", 0, f=f, tol=1.0) for f in (function, named))
    assert own.upper == pytest.approx(exact.upper) and own.lower <= exact.upper


def test_labels_are_matched():
    loss = pd.DataFrame([[0, 1], [4, 0]], index=["well", "ill"], columns=["wait", "treat"])
    result = rate_distortion({"ill": 0.2, "well": 0.8}, loss, 0.3)
    assert result.value == pytest.approx(rate_distortion([0.8, 0.2], loss.to_numpy(), 0.3).value)
    assert (result.y_labels, result.action_labels) == (("ill", "well"), ("wait", "treat"))


@pytest.mark.parametrize("form", ["distortion", "slope", "rate"])
@pytest.mark.parametrize("f", ["hellinger", "variational"])
def test_the_program_has_the_same_value_in_cvxpy(form, f):
    prior, loss, distortion = source(6)
    level = {"distortion": distortion, "slope": 2.0, "rate": 0.1}[form]
    program = rate_distortion_program(prior, loss, **{form: level}, f=f)
    assert program.to_cvxpy().solve() == pytest.approx(solve(program).upper, abs=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"distortion": -0.1}, "Ask for at least"),
        ({"distortion": None}, "exactly one"),
        ({"slope": 1}, "exactly one"),
        ({"distortion": None, "slope": -1}, "slope must be at least 0"),
        ({"distortion": math.nan}, "must be a number"),
        ({"f": "kl"}, "f must be one of"),
        ({"f": np.log}, "convex"),
        ({"f": lambda t: (t - 1) ** 2 + 0.5 * np.sin(3 * (t - 1)) ** 2}, "convex"),
        ({"f": lambda t: t * t}, r"f\(1\) = 0"),
        ({"f": "hellinger", "solver": "blahut-arimoto"}, "Use 'native' or 'scs'"),
        ({"f": lambda t: abs(t - 1), "solver": "native"}, "Use 'highs' or 'scs'"),
        ({"solver": "highs"}, "cannot take"),
        ({"loss": [[0, np.nan], [1, 0]]}, "NaN"),
        ({"loss": [[np.inf, np.inf], [1, 0]]}, "infinite"),
        ({"loss": np.ones((3, 2))}, "transposed"),
    ],
)
def test_bad_input_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        rate_distortion(**{"prior": [1, 1], "loss": "zero-one", "distortion": 0.1, **options})


class TestProperLosses:
    def test_binary_brier_has_a_closed_form(self):
        # The best channel is symmetric, and with crossover e its Brier risk is 2 e (1 - e).
        for e in (0.01, 0.2, 0.45):
            result = rate_distortion([1, 1], "brier", 2 * e * (1 - e))
            assert result.lower <= math.log(2) - binary_entropy(e) <= result.upper + 1e-15
            assert result.upper - result.lower <= 1e-4

    @pytest.mark.parametrize(
        ("loss", "solver"),
        [("log", "auto"), (lecam.TiltedLoss("log", [1, 1, 1]), "native")],
        ids=["closed form", "searched"],
    )
    def test_log_loss_gives_entropy_less_distortion(self, loss, solver):
        prior = np.array([0.5, 0.3, 0.2])
        result = rate_distortion(prior, loss, 0.4, solver=solver, tol=1e-3)
        assert result.lower - 1e-15 <= entropy(prior) - 0.4 <= result.upper + 1e-15

    @pytest.mark.parametrize("f", ["mutual", "hellinger", "reverse-kl", "variational"])
    def test_the_bracket_holds_against_a_fine_grid(self, f):
        prior, tilt = np.array([0.5, 0.3, 0.2, 0.0]), np.array([1, 10, 1, 1])
        result = rate_distortion(prior, lecam.TiltedLoss("brier", tilt), 0.5, f=f)

        def costs(forecasts):
            q = forecasts * tilt / (forecasts @ tilt)[:, None]
            return (tilt * ((np.eye(4) - q[:, None]) ** 2).sum(axis=2)).T

        joint = prior[:, None] * result.test_channel
        assert np.sum(joint * costs(result.actions)) <= 0.5 + 1e-12
        assert information(joint, f) == pytest.approx(result.upper, abs=1e-10)
        grid = np.array([(a, b, 30 - a - b, 0) for a in range(31) for b in range(31 - a)]) / 30
        on_grid = rate_distortion(prior, costs(grid), 0.5, f=f, tol=1e-6)
        assert result.lower <= on_grid.upper < result.upper + 0.02

    def test_a_risk_with_corners_gives_what_its_cost_matrix_does(self):
        prior, least = [0.5, 0.3, 0.2], lecam.ProperLoss(lambda p: p.min())
        for solve_for, level in ((rate_distortion, "distortion"), (lecam.distortion_bound, "rate")):
            exact = solve_for(prior, np.eye(3), **{level: 0.1})
            found = solve_for(prior, least, **{level: 0.1})
            assert found.lower <= exact.upper and exact.lower <= found.upper

    def test_the_ends(self):
        assert rate_distortion([1, 1, 1], "brier", 0).value == pytest.approx(math.log(3))
        assert rate_distortion([1, 1, 1], "brier", 2 / 3).value < 1e-4
        # Two labels share an embedding, so a perfect forecast need not tell them apart.
        kernel = lecam.KernelLoss(np.outer([0, 0, 1], [0, 0, 1]))
        assert rate_distortion([1, 1, 1], kernel, 0).value == pytest.approx(binary_entropy(1 / 3))


def test_a_small_problem_is_solved_by_a_few_files():
    """So that a reader can follow it."""
    problem, entered = ([0.5, 0.3, 0.2], [[0, 1, 2], [3, 0, 1], [2, 2, 0.5]], 0.4), set()
    lecam.rate_distortion(*problem)  # for its imports
    sys.setprofile(lambda frame, *_: entered.add(frame.f_code.co_filename))
    try:
        lecam.rate_distortion(*problem)
    finally:
        sys.setprofile(None)
    home = str(Path(lecam.__file__).parent)
    ours = sorted(name.removeprefix(home) for name in entered if name.startswith(home))
    assert 0 < len(ours) <= 20, " ".join(ours)
