"""Budgets, further constraints and a fixed output, against closed forms and cvxpy."""

import numpy as np
import pandas as pd
import pytest
from certificates import binary_entropy as h
from scipy.special import entr

import lecam
from lecam import InputError, capacity, distortion_bound, rate_distortion
from lecam.figures import plot_capacity_curve
from lecam.figures.canvas import new_figure
from lecam.problems import rate_distortion_program

NOISY = [[0.9, 0.1], [0.1, 0.9]]
FIRST_BIT, SECOND_BIT = (1.0 * np.not_equal.outer(b, b) for b in ([0, 0, 1, 1], [0, 1, 0, 1]))
TWO_BITS = 2 * np.log(2) - h(0.1) - h(0.2)


def holds(result, truth, width=1e-8):
    assert result.lower - 1e-13 <= truth <= result.upper + 1e-13
    assert result.converged and result.upper - result.lower <= width


@pytest.mark.parametrize("solver", ["native", "scs"])
def test_a_symmetric_channel_on_a_budget(solver):
    found = capacity(NOISY, cost=[0, 1], budget=0.2, solver=solver)
    holds(found, h(0.26) - h(0.1))
    assert found.multipliers == pytest.approx([0.8 * np.log(0.74 / 0.26)], abs=1e-4)


@pytest.mark.parametrize(
    ("cost", "budget", "ones"),
    [
        ([0, 1], 0.9, 0.5),
        ([0, 1], np.inf, 0.5),
        ([0, 1], 0, 0),
        ([1e9, 1e9 + 4], 1e9 + 1, 0.25),
        ([[0, 1], [0, 1]], [0.2, 0.2], 0.2),
        ([[0, 1], [0, -1]], [0.75, -0.75], 0.75),
    ],
)
def test_slack_tight_repeated_and_equal_budgets(cost, budget, ones):
    holds(capacity(NOISY, cost=cost, budget=budget), h(0.1 + 0.8 * ones) - h(0.1))


def test_a_power_limit_gives_shannons_formula_with_a_certificate():
    x, z = np.linspace(-5, 5, 201), np.linspace(-12, 12, 1000)
    channel = np.exp(-((z - x[:, None]) ** 2) / 2)
    channel /= channel.sum(axis=1, keepdims=True)
    found = capacity(channel, cost=x**2, budget=1)
    assert found.converged and found.value == pytest.approx(np.log(2) / 2, abs=1e-5)
    assert found.input_prior @ x**2 <= 1 + 1e-14
    radii = (channel * np.log(channel / found.output_prior)).sum(axis=1)
    assert (radii - found.multipliers[0] * (x**2 - 1)).max() == pytest.approx(found.upper, 1e-12)


def test_costs_are_matched_by_label():
    channel = pd.DataFrame(NOISY, index=["off", "on"])
    found = capacity(channel, cost={"on": 1, "off": 0}, budget=0.2)
    assert found.input_prior == pytest.approx([0.8, 0.2])


def test_budgets_that_conflict_name_the_nearest_limit():
    with pytest.raises(InputError, match=r"budget cannot be met.*is 2\b"):
        capacity(NOISY, cost=[2, 3], budget=1)
    with pytest.raises(InputError, match=r"budget\[1\] .* with budget\[0\].* is 0\.8"):
        capacity(NOISY, cost=[[0, 1], [1, 0]], budget=[0.2, 0.3])


def test_the_capacity_cost_curve_and_its_plot():
    curve = lecam.capacity_curve(NOISY, [0, 1], n_points=6)
    truth = [h(0.1 + 0.8 * budget) - h(0.1) for budget in curve.budgets]
    assert curve.budgets[[0, -1]] == pytest.approx([0, 0.5])
    assert (curve.lower - 1e-13 <= truth).all() and (truth <= curve.upper + 1e-13).all()
    ax = plot_capacity_curve(curve, new_figure().gca(), bits=True)
    assert ax.lines[0].get_ydata() == pytest.approx(np.divide(truth, np.log(2)), abs=1e-7)


def test_the_worst_input_keeps_its_budget():
    found = distortion_bound([1, 1], "zero-one", np.eye(2), "worst", cost=[0, 1], budget=0.1)
    assert np.log(2) - h(found.value) == pytest.approx(h(0.1), abs=1e-7)


@pytest.mark.parametrize("copies", [1, 2])
def test_two_bits_with_a_distortion_each(copies):
    constraints = [(SECOND_BIT, 0.2)] * copies + [(SECOND_BIT, 0.9)]
    found = rate_distortion(np.ones(4), FIRST_BIT, 0.1, constraints=constraints)
    holds(found, TWO_BITS)
    assert (found.slope, found.multipliers.sum()) == pytest.approx(np.log([9, 4]), abs=1e-3)
    holds(distortion_bound(np.ones(4), FIRST_BIT, rate=TWO_BITS, constraints=constraints), 0.1)


def test_a_constraint_that_only_the_cheapest_actions_meet():
    found = rate_distortion(np.ones(4), FIRST_BIT, 0.1, constraints=[(SECOND_BIT, 0)])
    holds(found, 2 * np.log(2) - h(0.1))
    assert found.multipliers[0] == np.inf


def test_a_constrained_curve():
    curve = lecam.rate_distortion_curve(
        np.ones(4), FIRST_BIT, constraints=[(SECOND_BIT, 0.2)], n_points=6
    )
    truth = [2 * np.log(2) - h(min(d, 0.5)) - h(0.2) for d in curve.distortions]
    assert curve.converged and curve.rates == pytest.approx(truth, abs=1e-7)


def test_the_output_must_look_like_the_source():
    found = rate_distortion([0.7, 0.3], "zero-one", 0.2, output_prior=[0.7, 0.3])
    holds(found, 2 * h(0.3) - entr([0.6, 0.1, 0.1, 0.2]).sum())
    assert [0.7, 0.3] @ found.test_channel == pytest.approx([0.7, 0.3], abs=1e-14)


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize(
    ("f", "peer"),
    [("mutual", "SCS"), ("chi2", "SCS"), ("reverse-kl", "SCS"), ("variational", "HIGHS")],
)
def test_random_programs_agree_with_cvxpy(f, peer, fixed):
    rng = np.random.default_rng(3)
    prior, (loss, cost) = rng.dirichlet(np.ones(4)), rng.random((2, 4, 5))
    joint = prior[:, None] * np.exp(-3 * loss - 5 * cost)
    joint *= (prior / joint.sum(axis=1))[:, None]
    level, limits = np.sum(joint * loss), {"constraints": [(cost, np.sum(joint * cost))], "f": f}
    limits["output_prior"] = joint.sum(axis=0) if fixed else None
    found = rate_distortion(prior, loss, level, **limits)
    problem = rate_distortion_program(prior, loss, level, **limits).to_cvxpy()
    options = {"eps": 1e-8} if peer == "SCS" else {}
    assert found.converged and found.value > 0.01
    problem.solve(solver=peer, **options)
    assert problem.solution.opt_val == pytest.approx(found.value, abs=1e-5)


def test_cvxpy_gets_names():
    problem = rate_distortion_program(
        np.ones(4), FIRST_BIT, 0.1, constraints=[(SECOND_BIT, 0.2)]
    ).to_cvxpy()
    assert {"joint", "output_prior"} <= set(problem.var_dict)
    assert {"distortion", "constraints[0]"} <= {one.label for one in problem.constraints}


def test_the_best_f_keeps_the_constraints():
    free = distortion_bound([1, 1], "zero-one", NOISY, [1, 1], f="best")
    bound = distortion_bound([1, 1], "zero-one", NOISY, [1, 1], f="best", output_prior=[0.8, 0.2])
    holds(free, 0.1)
    holds(bound, 0.34)  # 0.1 for the channel's own errors, and 0.8 of the 0.3 that must be moved


def test_constraints_that_conflict_name_the_nearest_limit():
    hamming = 1 - np.eye(2)
    with pytest.raises(InputError, match=r"distortion .* with constraints\[0\].* is 0\.3"):
        rate_distortion([1, 1], hamming, 0.1, constraints=[(1 - hamming, 0.7)])
    with pytest.raises(InputError, match=r"distortion .* with output_prior.* is 0\.4\.$"):
        rate_distortion([1, 1], hamming, 0.1, output_prior=[0.9, 0.1])
    assert rate_distortion([1, 1], hamming, 0.4, output_prior=[0.9, 0.1]).converged
    with pytest.raises(InputError, match=r"A rate of 0\.01 cannot .* is 0\.368"):
        distortion_bound([1, 1], hamming, rate=0.01, constraints=[(hamming, 0.1)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraints": (FIRST_BIT, 0.2)}, "pairs"),
        ({"constraints": [(np.eye(3), 0.2)]}, r"constraints\[0\]"),
        ({"constraints": [(FIRST_BIT, np.nan)]}, "limit"),
        ({"output_prior": [0.5, 0.5]}, "output_prior"),
    ],
)
def test_bad_constraints(options, message):
    with pytest.raises(InputError, match=message):
        rate_distortion(np.ones(4), FIRST_BIT, 0.1, **options)


PRIOR, HAMMING, SPENDING = [0.5, 0.3, 0.2], 1 - np.eye(3), np.array([[0, 1, 1.0]] * 3)


def test_budgets_and_rows_of_costs_are_matched_by_label():
    channel = pd.DataFrame(np.eye(3), list("abc"))
    cost = pd.DataFrame([[0, 1, 2], [5, 0, 0]], ["power", "peak"], list("abc"))
    truth = capacity(np.eye(3), cost=cost.to_numpy(), budget=[0.3, 4]).value
    for costs, budget in (
        (cost, {"peak": 4, "power": 0.3}),
        (cost, pd.Series({"peak": 4, "power": 0.3})),
        ([row[::-1] for _, row in cost.iterrows()], [0.3, 4]),
    ):
        assert capacity(channel, cost=costs, budget=budget).value == pytest.approx(truth)


def test_constraints_are_matched_with_each_other_by_label():
    frame = pd.DataFrame(SPENDING, list("abc"), list("abc"))
    once = rate_distortion(PRIOR, HAMMING, 0.4, constraints=[(frame, 0.2)])
    twice = [(frame, 0.2), (frame.iloc[::-1, ::-1], 0.2)]
    assert rate_distortion(PRIOR, HAMMING, 0.4, constraints=twice).value == pytest.approx(
        once.value
    )


@pytest.mark.parametrize("limits", [(-np.inf, 1), (1, 1 - 1e-10)])
def test_limits_that_conflict_vastly_or_barely_are_refused(limits):
    with pytest.raises(InputError, match="cannot be met"):
        capacity(np.eye(3), cost=[[0, 1, 2], [2, 1, 0]], budget=limits)
    constraints = [(2 * SPENDING, limits[0]), (2 - 2 * SPENDING, limits[1])]
    with pytest.raises(InputError, match="cannot be met"):
        rate_distortion(PRIOR, HAMMING, 0.4, constraints=constraints)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("fixed", [False, True])
def test_the_nearest_limit_can_be_typed_back(seed, fixed):
    rng = np.random.default_rng(seed)
    loss, cost = rng.random((2, 3, 4))
    limits = {"constraints": [(cost, PRIOR @ cost.min(axis=1) + 0.05)]}
    if fixed:
        limits = {"output_prior": rng.dirichlet(np.ones(4))}
    with pytest.raises(InputError, match="nearest") as refusal:
        rate_distortion(PRIOR, loss, 0, **limits)
    nearest = float(str(refusal.value).split()[-1].rstrip("."))
    assert rate_distortion(PRIOR, loss, nearest, tol=1e-7, **limits).converged
    assert lecam.rate_distortion_curve(PRIOR, loss, n_points=3, tol=1e-7, **limits).converged


def test_no_rate_leaves_the_best_blind_output():
    holds(distortion_bound(PRIOR, HAMMING, rate=0, output_prior=[1, 1, 1]), 2 / 3)
    holds(distortion_bound(PRIOR, HAMMING, rate=0, constraints=[(1 - SPENDING, 0.25)]), 0.65)


def test_the_slope_at_no_budget_is_the_capacity_per_unit_cost():
    found = capacity(NOISY, cost=[0, 1], budget=0)
    assert found.multipliers == pytest.approx([0.8 * np.log(9)], abs=1e-5)


def test_a_capacity_curve_ends_where_it_stops_rising():
    curve = lecam.capacity_curve([[1, 0], [0, 1], [0, 1]], [0, 1, 1000], n_points=3)
    assert curve.budgets[-1] == pytest.approx(0.5, rel=0.03)
    with pytest.warns(lecam.ConvergenceWarning):
        assert (
            len(lecam.capacity_curve(np.eye(3), [0, 1, 2], n_points=3, time_limit=0).budgets) == 3
        )


def test_a_subclass_of_squared_error_has_its_own_costs():
    class Doubled(lecam.SquaredError):
        def costs(self, forecasts):
            return 2 * super().costs(forecasts)

    plain = rate_distortion([1, 1], lecam.SquaredError([0, 1]), 0.1)
    assert rate_distortion([1, 1], Doubled([0, 1]), 0.2).value == pytest.approx(
        plain.value, abs=1e-4
    )
