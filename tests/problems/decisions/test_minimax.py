import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog, minimize_scalar
from scipy.special import entr, lambertw
from scipy.stats import binom

import lecam
from lecam.problems import minimax_program

EXPERIMENT, COSTS = np.array([[0.8, 0.1, 0.1], [0.1, 0.4, 0.5]]), np.array([[0, 1], [4, 0]])


class Spherical(lecam.Loss):
    def costs(self, posteriors):
        return 1 - posteriors / np.linalg.norm(posteriors, axis=-1, keepdims=True)


WITH_CONES = [
    "log",
    "brier",
    lecam.SquaredError([-1, 3]),
    lecam.KernelLoss([[2, 1], [1, 3]]),
    lecam.TiltedLoss("log", [1, 5]),
    lecam.TiltedLoss(lecam.TiltedLoss("brier", [2, 1]), [1, 7]),
]


def holds(found, truth, width=1e-7, slack=1e-13):
    assert found.lower - slack <= truth <= found.upper + slack
    assert found.converged and found.upper - found.lower <= width


def coin(m, n):
    chances = np.linspace(0, 1, m)
    return chances, binom.pmf(np.arange(n + 1), n, chances[:, None])


def by_linprog(experiment, loss):
    (m, n), k = experiment.shape, loss.shape[1]
    cells = np.where(experiment[:, :, None] > 0, loss[:, None], 0) * experiment[:, :, None]
    cells = cells.reshape(m, -1)
    box = [(0, 0 if forbidden else 1) for forbidden in np.isinf(cells).any(axis=0)]
    risks = np.c_[np.where(np.isinf(cells), 0, cells), -np.ones(m)]
    rows = np.c_[np.kron(np.eye(n), np.ones(k)), np.zeros(n)]
    cost = np.eye(n * k + 1)[-1]
    return linprog(cost, risks, np.zeros(m), rows, np.ones(n), [*box, (None, None)]).fun


@pytest.mark.parametrize("solver", ["native", "highs", "scs"])
def test_a_test_between_two_labels(solver):
    found = lecam.minimax_risk(EXPERIMENT, COSTS, solver=solver)
    holds(found, 1 / 3, 1e-8, 0)
    assert found.solver == solver and found.value == found.upper
    assert np.allclose(found.prior, [1 / 3, 2 / 3], atol=1e-6)
    assert np.allclose(found.rule, [[5 / 6, 1 / 6], [0, 1], [0, 1]], atol=1e-6)
    assert np.allclose(found.risks, (EXPERIMENT @ found.rule * COSTS).sum(axis=1), atol=1e-14)


@pytest.mark.parametrize("seed", range(25))
def test_cost_matrices_agree_with_a_linear_program(seed):
    rng = np.random.default_rng(seed)
    m, n, k = rng.integers(1, 9, 3)
    weights = rng.integers(0, 3, (m, n)) + np.eye(1, n)
    experiment, loss = weights / weights.sum(axis=1, keepdims=True), rng.integers(-2, 4, (m, k)) / 3
    loss[:, 1:][rng.random((m, k - 1)) < 0.2 * (seed % 2)] = np.inf
    found = lecam.minimax_risk(experiment, loss, solver="native")
    holds(found, by_linprog(experiment, loss), slack=1e-9)
    assert lecam.bayes_risk(experiment.T * found.prior, loss) >= found.lower - 1e-13


@pytest.mark.parametrize(
    "loss", [*WITH_CONES, Spherical(), lecam.ProperLoss(lambda p: entr(p).sum())]
)
def test_a_proper_loss_has_its_largest_bayes_risk(loss):
    def gain(p):
        return -lecam.bayes_risk(EXPERIMENT.T * [p, 1 - p], loss)

    truth = -minimize_scalar(gain, bounds=(0, 1), options={"xatol": 1e-10}).fun
    found = lecam.minimax_risk(EXPERIMENT, loss)
    holds(found, truth, 2e-6)
    if found.rule.ndim == 2:
        costs = np.array([lecam.bayes_act(forecast, loss).costs for forecast in found.rule])
        assert np.allclose((EXPERIMENT * costs.T).sum(axis=1), found.risks, rtol=1e-6)


@pytest.mark.parametrize("loss", [COSTS + 5, *WITH_CONES])
def test_scs_and_cvxpy_take_the_program(loss):
    truth, program = lecam.minimax_risk(EXPERIMENT, loss).value, minimax_program(EXPERIMENT, loss)
    assert lecam.solvers.solve(program, solver="scs").upper == pytest.approx(truth, rel=1e-7)
    problem = program.to_cvxpy()
    assert problem.solve("CLARABEL") == pytest.approx(truth, rel=1e-6)
    assert set(problem.var_dict) == {"rule", "worst_risk"}
    assert problem.constraints[0].label == "risks" and all(c.label for c in problem.constraints)


@pytest.mark.parametrize(("m", "n", "offset"), [(101, 10, 0), (1025, 9, 2**20)])
def test_the_estimate_of_a_coin_is_hodges_and_lehmanns(m, n, offset):
    chances, experiment = coin(m, n)
    found = lecam.minimax_risk(experiment, lecam.SquaredError(chances + offset))
    holds(found, 1 / (4 * (1 + n**0.5) ** 2), 1e-8)
    assert np.allclose(
        found.rule - offset, (np.arange(n + 1) + n**0.5 / 2) / (n + n**0.5), atol=1e-3
    )


def test_many_more_labels_than_cells():
    chances, experiment = coin(1001, 3)
    loss = np.abs(chances[:, None] - np.linspace(0, 1, 7))
    found = lecam.minimax_risk(experiment, loss, solver="native")
    holds(found, by_linprog(experiment, loss), slack=1e-7)


@pytest.mark.parametrize(("count", "tol"), [(50_000, 1e-8), (50_000, 1e-10), (49_999, 1e-10)])
def test_a_crowd_of_nearly_equal_labels(count, tol):
    biases = np.linspace(0, 1, count)[:, None]
    experiment, costs = binom.pmf(np.arange(4), 3, biases), abs(biases - np.linspace(0, 1, 5))
    found = lecam.minimax_risk(experiment, costs, solver="native", tol=tol)
    bayes_risk = (experiment.T * found.prior @ costs).min(axis=1).sum()
    assert 0 <= (experiment @ found.rule * costs).sum(axis=1).max() - bayes_risk < tol


def test_a_tiny_risk_keeps_its_digits_and_rare_outputs_get_their_bayes_act():
    experiment = lecam.repeated([[0.6, 0.4], [0.4, 0.6]], 1000)
    truth = binom.sf(500, 1000, 0.4) + binom.pmf(500, 1000, 0.4) / 2
    holds(lecam.minimax_risk(experiment, "zero-one"), truth, 1e-6 * truth, 1e-11 * truth)
    found = lecam.minimax_risk(experiment, COSTS, rtol=1e-9)
    assert found.upper - found.lower <= 1e-9 * found.upper
    assert (found.rule[:490, 0] == 1).all() and (found.rule[510:, 1] == 1).all()


def test_offsets_scales_and_penalties_cost_no_accuracy():
    holds(lecam.minimax_risk(EXPERIMENT, COSTS * 1e-200), 1e-200 / 3, 1e-208, 0)
    holds(lecam.minimax_risk(EXPERIMENT, COSTS * 4e307), 4e307 / 3, 4e299, 0)
    holds(lecam.minimax_risk(EXPERIMENT, COSTS + 1e9), 1e9 + 1 / 3, 1e-6, 0)
    apart = [[0.9, 0.1, 0], [0.1, 0.9, 0], [0, 0, 1]]
    holds(lecam.minimax_risk(apart, [[0, 1, 1e15], [1, 0, 1e15], [1e15, 1e15, 0]]), 0.1)


@pytest.mark.filterwarnings("ignore::lecam.ConvergenceWarning")
def test_a_steep_tilt_does_not_hide_the_cost_of_a_nearly_sure_forecast():
    # The value is -log p at the forecast p for which that equals -1e18 log(1 - p).
    found = lecam.minimax_risk([[1], [1]], lecam.TiltedLoss("log", [1, 1e18]), solver="native")
    assert found.lower <= lambertw(1e18).real <= found.upper


def test_the_prior_proves_a_risk_that_one_label_sets():
    found = lecam.minimax_risk(EXPERIMENT, [[0.1, 0.2, 0.3], [1e8, 0.7, 0.5]])
    holds(found, 0.5, 1e-15)
    assert list(found.prior) == [0, 1]


def test_an_output_with_no_allowed_action_makes_the_risk_infinite():
    loss = [[0, np.inf], [np.inf, 0]]
    found = lecam.minimax_risk(EXPERIMENT, loss)
    assert found.lower == found.upper == np.inf and found.converged
    assert lecam.minimax_risk(np.eye(2), loss).value == 0
    with pytest.raises(lecam.InputError, match="infinite"):
        minimax_program(EXPERIMENT, loss)


@pytest.mark.parametrize("loss", [COSTS, "log", "brier", lecam.SquaredError([0, 1])])
def test_a_stopped_solve_still_brackets_the_risk(loss):
    with pytest.warns(lecam.ConvergenceWarning, match="minimax"):
        found = lecam.minimax_risk(EXPERIMENT, loss, time_limit=0)
    assert found.lower < lecam.minimax_risk(EXPERIMENT, loss).value < found.upper < np.inf


def test_a_bayes_risk_with_corners_gets_a_true_bracket():
    loss = lecam.ProperLoss(lambda p: min(p[0], 4 * p[1]))
    with pytest.warns(lecam.ConvergenceWarning):
        found = lecam.minimax_risk(EXPERIMENT, loss)
    assert found.lower <= 1 / 3 <= found.upper


def test_labels_are_matched_by_name():
    experiment = pd.DataFrame(EXPERIMENT, ["well", "ill"], ["low", "mid", "high"])
    loss = pd.DataFrame(COSTS, ["well", "ill"], ["wait", "treat"]).iloc[::-1]
    found = lecam.minimax_risk(experiment, loss)
    holds(found, 1 / 3)
    assert (found.y_labels, found.action_labels) == (("well", "ill"), ("wait", "treat"))


@pytest.mark.parametrize(
    ("loss", "options", "message"),
    [
        (lecam.TiltedLoss(lecam.InformationLoss(), [1, 2]), {}, "changes with the prior"),
        ("log", {"solver": "highs"}, "Use 'native' or 'scs'"),
        (lecam.KernelLoss(1e-300 * np.eye(2)), {}, "underflow"),
        (np.ones((3, 2)), {}, "one for each of the 2 labels"),
    ],
)
def test_refusals(loss, options, message):
    with pytest.raises(lecam.InputError, match=message):
        lecam.minimax_risk(EXPERIMENT, loss, **options)
