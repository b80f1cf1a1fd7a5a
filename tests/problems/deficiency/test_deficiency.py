"""Deficiencies and the programs behind them."""

import numpy as np
import pandas as pd
import pytest
from certificates import check_deficiency
from scipy import sparse
from scipy.optimize import linprog
from scipy.stats import binom

from lecam import (
    ConvergenceWarning,
    InputError,
    compare_experiments,
    deficiency,
    feature_deficiency,
)
from lecam.problems import decoder_program, encoder_program
from lecam.solvers import Backend, solve


def problem(seed, n, m, k):
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.ones(n * m)).reshape(n, m), rng.dirichlet(np.full(k, 0.2), n)


def primal_lp(target, source):
    """Section 7.3's R-step as it is printed."""
    (n, m), k = target.shape, len(source)
    mix, slack = np.kron(np.eye(n), source.T), -np.eye(n * m)
    return linprog(
        np.r_[np.zeros(n * k), np.ones(n * m)],
        np.block([[mix, slack], [-mix, slack]]),
        np.r_[target.ravel(), -target.ravel()],
        np.c_[np.tile(np.eye(k), n), np.zeros((k, n * m))],
        np.ones(k),
    ).fun


@pytest.mark.filterwarnings("ignore::lecam.ConvergenceWarning")
@pytest.mark.parametrize(("solver", "width"), [("native", 1e-8), ("highs", 1e-8), ("scs", 1e-4)])
@pytest.mark.parametrize("shape", [(6, 3, 2), (20, 2, 9), (12, 7, 3), (3, 4, 5)])
def test_each_solver_brackets_the_printed_program(solver, width, shape):
    joint, encoder = problem(0, *shape)
    result = feature_deficiency(joint, encoder, solver=solver)
    check_deficiency(result, joint, encoder.T @ joint)
    assert result.solver == solver
    assert result.upper - result.lower <= width
    assert result.lower - 1e-7 <= primal_lp(joint, encoder.T @ joint) <= result.upper + 1e-7


def test_native_agrees_with_highs_on_gaussian_tails():
    joint = np.exp(-((np.linspace(-8, 8, 700)[:, None] - [-3, -1, 1, 3]) ** 2) / 2)
    groups = np.digitize(np.arange(700), [250, 330, 400, 460])
    native, highs = (feature_deficiency(joint, groups, solver=s) for s in ("native", "highs"))
    check_deficiency(native, joint / joint.sum(), np.eye(5)[groups].T @ joint / joint.sum())
    assert native.lower <= highs.upper and highs.lower <= native.upper


@pytest.mark.parametrize("solver", ["native", "highs", "scs"])
@pytest.mark.parametrize(("e", "p"), [(0.5, 0.1), (0.3, 0.2), (0.9, 0.0)])
def test_erasure_against_symmetric(solver, e, p):
    erasure, symmetric = [[1 - e, e, 0], [0, e, 1 - e]], [[1 - p, p], [p, 1 - p]]
    result = deficiency(erasure, symmetric, solver=solver)
    assert result.value == pytest.approx(max(0, e - 2 * p), abs=1e-8)


@pytest.mark.parametrize("solver", ["native", "highs", "scs"])
def test_the_worst_case_is_attained_by_its_prior_and_exceeds_all_others(solver):
    rng = np.random.default_rng(1)
    source, target = rng.dirichlet(np.ones(3), 4), rng.dirichlet(np.ones(5), 4)
    worst = deficiency(source, target, "worst", solver=solver, tol=1e-7)
    check_deficiency(worst, target.T * worst.prior, source.T * worst.prior)
    assert np.abs(source @ worst.decoder - target).sum(axis=1).max() == pytest.approx(worst.upper)
    assert deficiency(source, target, worst.prior).value == pytest.approx(worst.value, abs=2e-7)
    for prior in rng.dirichlet(np.ones(4), 10):
        assert deficiency(source, target, prior).lower <= worst.upper


@pytest.mark.parametrize("solver", ["auto", "native", "highs", "scs"])
def test_a_solve_stopped_early_warns_and_still_holds(solver):
    joint, encoder = problem(2, 40, 4, 3)
    with pytest.warns(ConvergenceWarning, match="bracket holds"):
        early = feature_deficiency(joint, encoder, solver=solver, time_limit=0)
    check_deficiency(early, joint, encoder.T @ joint)
    assert not early.converged


def test_auto_finishes_what_native_cannot(monkeypatch):
    monkeypatch.setattr("lecam.solvers.native.decoding_method.DecodingMethod.max_iterations", 3)
    joint, encoder = problem(3, 30, 4, 3)
    with pytest.warns(ConvergenceWarning):
        stalled = feature_deficiency(joint, encoder, solver="native")
    finished = feature_deficiency(joint, encoder)
    assert finished.converged and finished.solver == "highs"
    assert stalled.lower <= finished.lower <= finished.upper <= stalled.upper


def test_every_form_of_input_gives_one_answer_and_labels_are_matched():
    counts, groups = np.array([[9, 1], [6, 4], [0, 0], [2, 8], [1, 9]]), [0, 0, 0, 1, 1]
    expected = feature_deficiency(counts / 40, np.eye(2)[groups]).value
    frame = pd.DataFrame(counts, index=list("abcde"), columns=["no", "yes"])
    named = pd.Series(["lo", "lo", "lo", "hi", "hi"], index=frame.index)[::-1]
    for joint, encoder in [
        (counts.tolist(), groups),
        (sparse.csr_array(counts), sparse.csr_array(np.eye(2)[groups])),
        (counts, [10**9, 10**9, 10**9, 5, 5]),
        (frame, named.to_dict()),
        (frame, pd.get_dummies(named)),
        (frame, named),
    ]:
        result = feature_deficiency(joint, encoder)
        assert result.value == pytest.approx(expected, abs=1e-8)
    assert (result.x_labels, result.z_labels) == (tuple("abcde"), ("hi", "lo"))


def test_the_two_steps_can_be_built_inspected_and_solved():
    joint, encoder = problem(4, 15, 3, 3)
    r_step = solve(decoder_program(joint, encoder))
    program = encoder_program(joint, r_step.primal)
    f_step = solve(program)
    rebuilt = r_step.primal.T @ f_step.primal.T @ joint
    assert f_step.upper == pytest.approx(np.abs(joint - rebuilt).sum())
    assert f_step.upper <= r_step.upper + 1e-9
    assert (f_step.status, f_step.solver) == ("optimal", "highs")
    assert program.to_cvxpy().solve() == pytest.approx(f_step.upper, abs=1e-6)
    assert solve(program, solver="scs", tol=1e-5).upper == pytest.approx(f_step.upper, abs=1e-4)
    assert program.to_linear().matrix.nnz <= 3 * 15 * 3 * 3


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: feature_deficiency([[1, np.nan], [1, 1]], [0, 1]), r"joint\[0, 1\] is NaN"),
        (lambda: feature_deficiency([[1, -1], [1, 1]], [0, 1]), "negative"),
        (lambda: feature_deficiency([[1, np.inf], [1, 1]], [0, 1]), "infinite"),
        (lambda: feature_deficiency([[1, "a"], [1, 1]], [0, 1]), "not a number"),
        (lambda: feature_deficiency([[1, 2], [1]], [0, 1]), "ragged"),
        (lambda: feature_deficiency([[0, 0]], [0]), "all zeros"),
        (lambda: feature_deficiency([1, 2], [0, 1]), "must be a matrix"),
        (lambda: feature_deficiency(np.eye(2), [0, 1, 1]), "3 entries.*2 rows of joint"),
        (lambda: feature_deficiency(np.eye(2), [0.3, 0.7]), "not a whole number"),
        (lambda: feature_deficiency(np.eye(2), [0, None]), "missing"),
        (lambda: feature_deficiency(np.eye(2), [[1, 0], [1]]), "ragged"),
        (lambda: feature_deficiency(pd.DataFrame(np.eye(2), ["a", "b"]), {"a": 0, "c": 1}), "'b'"),
        (lambda: deficiency([[1, 0.25], [0, 0.75]], np.eye(2)), "source looks transposed"),
        (lambda: deficiency([[1, 1], [1, 0]], np.eye(2)), "row 0 sums to 2"),
        (lambda: deficiency(np.eye(2), np.eye(3)), "target has 3 rows"),
        (lambda: deficiency(np.eye(2), np.eye(2), [0.5, 0.6]), "prior must sum to 1"),
        (lambda: deficiency(np.eye(2), np.eye(2), rtol=0), "rtol must be positive"),
        (lambda: deficiency(np.eye(2), np.eye(2), n_jobs=0), "n_jobs"),
        (lambda: deficiency(np.eye(2), np.eye(2), solver="blahut-arimoto"), "Use .*'native'"),
        (lambda: deficiency(np.eye(2), np.eye(2), solver="gurobi"), "solver must be one of"),
        (lambda: deficiency(np.eye(2), np.eye(2), tol=0), "tol must be positive"),
        (lambda: deficiency(np.eye(2), np.eye(2), time_limit=-1), "time_limit"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_rounded_rows_are_rescaled():
    assert deficiency([[0.333] * 3] * 2, np.eye(2)).value == pytest.approx(1, abs=1e-8)


class Wild(Backend):
    """Offers points far outside the feasible sets, each better than any feasible one."""

    def __init__(self, primal, dual):
        self.point = primal, dual

    def accepts(self, program):
        return True

    def points(self, program, run):
        yield self.point


@pytest.mark.filterwarnings("ignore::lecam.ConvergenceWarning")
def test_infeasible_points_are_repaired_before_they_count():
    source, target = np.array([[0.6, 0.4], [0.4, 0.6]]), np.eye(2)
    for prior in (None, "worst"):
        found = deficiency(source, target, prior, solver=Wild(np.linalg.inv(source), 9 * target))
        assert found.lower <= 0.8 <= found.upper + 1e-15 and found.decoder.min() >= 0
    program = encoder_program(target, source)
    found = solve(program, solver=Wild(np.linalg.inv(source), 9 * target))
    assert found.lower <= 0.8 <= found.upper + 1e-15


def test_a_comparison_stopped_early_claims_nothing():
    erasure, symmetric = [[0.7, 0.3, 0], [0, 0.3, 0.7]], [[0.9, 0.1], [0.1, 0.9]]
    with pytest.warns(ConvergenceWarning):
        early = compare_experiments(erasure, symmetric, time_limit=0)
    assert early.relation == "undecided"
    assert early.lower <= compare_experiments(erasure, symmetric).value <= early.upper


def test_the_worst_prior_on_a_grid_too_fine_to_solve_whole():
    biases = np.linspace(0, 1, 12_001)[:, None]
    source, target = (binom.pmf(np.arange(n + 1), n, biases) for n in (1, 2))
    found = deficiency(source, target, "worst", solver="native", tol=1e-6)
    assert found.converged
    assert np.abs(source @ found.decoder - target).sum(axis=1).max() == pytest.approx(found.upper)
    coarse = deficiency(source[::6000], target[::6000], "worst", solver="highs")
    assert found.lower == pytest.approx(coarse.value, abs=1e-6)  # 0, 1/2 and 1 are the hardest


@pytest.mark.parametrize("n_features", [8, 60])
@pytest.mark.parametrize("spread", [1e-5, 1e-6, 3e-8])
def test_posteriors_that_nearly_agree_need_no_other_solver(n_features, spread):
    rng = np.random.default_rng(0)
    deviations = rng.exponential(size=(300, 10))
    joint = (1 + spread * deviations) * rng.exponential(size=(300, 1)) * rng.exponential(size=10)
    groups = (deviations @ rng.normal(size=(10, n_features))).argmax(axis=1)
    found, joint = feature_deficiency(joint, groups, solver="native"), joint / joint.sum()
    check_deficiency(found, joint, np.eye(groups.max() + 1)[groups].T @ joint)
    assert found.converged and found.lower > 0.99 * found.upper


def test_labels_that_the_worst_prior_leaves_out_add_no_rounding():
    rates = np.linspace(0.45, 0.55, 20_000)[:, None]
    pair = [binom.pmf(np.arange(n + 1), n, rates) for n in (5, 6)]
    assert deficiency(*pair, "worst", solver="native").converged


def test_a_worst_prior_that_falls_on_few_of_many_labels_converges():
    rates = np.linspace(0.3, 0.7, 20_000)[:, None]
    pair = [binom.pmf(np.arange(n + 1), n, rates) for n in (40, 41)]
    assert deficiency(*pair, "worst", solver="native").converged
