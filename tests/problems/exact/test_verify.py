import inspect
import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Context, Decimal
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from flint import ctx
from scipy import sparse
from scipy.optimize import LinearConstraint

import lecam
from lecam.core.divergences import NAMED
from lecam.problems.exact import arithmetic
from lecam.problems.exact.calls import state
from lecam.problems.exact.proof_file import read_proof

Z_CHANNEL = [[1, 0], [0.5, 0.5]]
ERASURE, SYMMETRIC = [["0.7", "0.3", 0], [0, "0.3", "0.7"]], [["0.9", "0.1"], ["0.1", "0.9"]]
FS = [*NAMED, lecam.Alpha(-0.5), lecam.Alpha(0.3), lecam.Alpha(1.5)]


def log(number):
    return Fraction(Decimal(number).ln(Context(60)))


def entropy(*masses):
    return -sum(Fraction(mass) * log(mass) for mass in masses)


def calls(seed):
    """A call of every kind, as (function, arguments, keywords)."""
    rng = np.random.default_rng(seed)
    source, target, test = (rng.dirichlet(np.ones(k), 3) for k in (2, 4, 4))
    prior, joint = rng.dirichlet(np.full(3, 9)), rng.integers(1, 9, (5, 3))
    loss, other = rng.random((3, 4)) - np.eye(3, 4), rng.random((3, 4))
    forbidding = np.where(np.eye(3, 4, 1), np.inf, loss)
    limit, level = (prior @ (test * matrix).sum(axis=1) for matrix in (other, loss))
    budgets = {"cost": [[0, 1, 2], [1, 0, 0]], "budget": [0.7, 0.6]}
    rows = np.array([other.ravel(), rng.random(12), np.eye(12)[0]])
    means = rows @ (prior[:, None] * test).ravel()
    linear = LinearConstraint(rows, means - [0, 0.01, np.inf], means + np.array([0, 0.01, 0]))
    close = prior @ loss.min(axis=1) + 0.05
    sides = [{"side_information": source, "known_to": end} for end in ("decoder", "both")]
    return [
        (lecam.deficiency, (source, target), {}),
        (lecam.deficiency, (source, target, prior), {}),
        (lecam.deficiency, (source, target), {"prior": "worst"}),
        (lecam.feature_deficiency, (joint, list("ababb")), {}),
        (lecam.feature_deficiency, (joint, rng.dirichlet([1, 1], 5)), {}),
        (lecam.capacity, (target,), {}),
        (lecam.capacity, (target,), budgets),
        (lecam.capacity, (target,), {"cost": [0, 0, 1], "budget": 0}),
        *((lecam.rate_distortion, (prior, "zero-one", 0.1), {"f": f}) for f in FS),
        *((lecam.distortion_bound, (prior, forbidding), {"rate": 0.1, "f": f}) for f in FS),
        (lecam.rate_distortion, ([1, 0, 3], "zero-one", 0), {}),
        (lecam.rate_distortion, (prior, loss, level), {"output_prior": prior @ test}),
        (lecam.distortion_bound, (prior, loss), {"rate": 0}),
        (lecam.distortion_bound, (prior, forbidding), {"rate": np.inf, "f": "reverse-kl"}),
        (lecam.distortion_bound, (prior, loss), {"rate": 0.5, "constraints": [(other, limit)]}),
        (lecam.distortion_bound, (prior, loss, target, prior), {"f": "hellinger"}),
        (lecam.distortion_bound, (prior, loss, target, "worst"), budgets),
        (lecam.capacity, (sparse.csr_array(target),), budgets),
        (lecam.distortion_bound, (prior, loss), {"rate": 0.3, "constraints": linear}),
        *((lecam.rate_distortion, (prior, forbidding, close), side) for side in sides),
        *((lecam.distortion_bound, (prior, loss, source, prior), side) for side in sides),
        (lecam.distortion_bound, (prior, loss, source, "worst"), sides[0]),
        (lecam.unique_information, (rng.poisson(2, (3, 2, 3)),), {}),
        (lecam.rate_distortion, (prior, "brier", 0.3), {}),
        (lecam.distortion_bound, (prior, "brier", target, prior), {}),
        (lecam.distortion_bound, (prior, "brier", target, "worst"), {}),
        (lecam.minimax_risk, (target, lecam.SquaredError(loss + 100)), {}),
        *(
            (lecam.minimax_risk, (target, one), {})
            for one in (forbidding, "zero-one", "log", "brier", lecam.SquaredError(prior))
        ),
    ]


CASES = list(zip(calls(0), calls(1), strict=True))


@pytest.mark.parametrize(("call", "other"), CASES, ids=[call[0].__name__ for call, _ in CASES])
def test_each_kind_is_tight_for_its_own_result_and_true_for_any_other(call, other, tmp_path):
    solve, problem, options = call
    found = solve(*problem, **options)
    proof = lecam.verify(found, *problem, **options, tol=1e-8)
    assert isinstance(proof.lower, Fraction) and isinstance(proof.upper, Fraction)
    assert found.lower - 1e-12 < proof.lower <= found.upper + 1e-14
    assert found.lower - 1e-14 <= proof.upper < found.upper + 1e-12

    proof.save(tmp_path / "proof.json")
    statement, claim = read_proof(tmp_path / "proof.json")
    assert statement.bracket() == claim == (proof.lower, proof.upper)

    fields = {name: v for name, v in vars(found).items() if isinstance(v, np.ndarray)}
    rng = np.random.default_rng(0)
    forgeries = [solve(*other[1], **other[2])] + [
        replace(found, lower=7.0, upper=7.0, **{name: spoil(v) for name, v in fields.items()})
        for spoil in (
            lambda v: v * rng.normal(1, 0.01, v.shape),
            lambda v: rng.normal(size=v.shape) * 1e200,
            lambda v: np.full(v.shape, np.nan),
            lambda v: np.ones((7, 7)),
        )
    ]
    for forged in forgeries:
        wide = lecam.verify(forged, *problem, **options)
        assert wide.lower <= proof.upper and proof.lower <= wide.upper


@pytest.mark.parametrize("call", calls(0), ids=lambda call: call[0].__name__)
def test_coarse_balls_only_widen_a_bracket(call, monkeypatch):
    """At 256 bits, taking the wrong end of a ball would not show."""
    solve, problem, options = call
    statement = state(solve(*problem, **options, tol=1e-3), problem, options)
    lower, upper = statement.bracket()
    for bits in 12, 30:
        monkeypatch.setattr(arithmetic, "PRECISION", bits)
        coarse = statement.bracket()
        assert coarse[0] <= lower and upper <= coarse[1]


def test_the_z_channel_has_capacity_log_five_fourths():
    proof = lecam.verify(lecam.capacity(Z_CHANNEL, tol=1e-13), Z_CHANNEL)
    assert proof.lower < log("1.25") < proof.upper < proof.lower + 1e-13


@pytest.mark.parametrize("prior", [None, "worst", [Fraction(1, 2), "1/2"]])
def test_an_erasure_channel_is_a_tenth_short_of_a_symmetric_one(prior):
    found = lecam.deficiency(ERASURE, SYMMETRIC, "worst" if prior == "worst" else None)
    proof = lecam.verify(found, ERASURE, SYMMETRIC, prior)
    assert proof.lower <= Fraction(1, 10) <= proof.upper < proof.lower + 1e-8


def test_closed_forms_with_constraints():
    found = lecam.capacity(SYMMETRIC, cost=[0, 1], budget=0.2)
    proof = lecam.verify(found, SYMMETRIC, cost=[0, 1], budget="0.2")
    truth = entropy("0.26", "0.74") - entropy("0.1", "0.9")
    assert proof.lower < truth < proof.upper < proof.lower + 1e-8
    found = lecam.rate_distortion([7, 3], "zero-one", 0.2, output_prior=[7, 3])
    proof = lecam.verify(found, ["0.7", "0.3"], "zero-one", "1/5", output_prior=[7, 3])
    truth = 2 * entropy("0.7", "0.3") - entropy("0.6", "0.1", "0.1", "0.2")
    assert proof.lower < truth < proof.upper < proof.lower + 1e-8


def test_a_slope_is_proved_at_the_distortion_that_it_reached():
    found = lecam.rate_distortion([1, 1], "zero-one", slope=2)
    proof, level = lecam.verify(found, [1, 1], "zero-one", slope=2), Decimal(found.distortion)
    truth = log(2) - entropy(level, Context(60).subtract(1, level))
    assert proof.lower < truth < proof.upper < proof.lower + 1e-8


def test_text_is_exact_and_a_float_is_its_binary_value():
    found = lecam.minimax_risk([[1]], [[0.1]])
    for entry in ("0.1", " 1/10", "1E-1", Decimal("0.1"), Fraction(1, 10), 0.1, np.float32(0.1)):
        truth = Fraction(float(entry)) if isinstance(entry, float | np.float32) else Fraction(1, 10)
        proof = lecam.verify(found, [[1]], [[entry]])
        assert proof.lower <= truth <= proof.upper < proof.lower + Fraction(1, 10**38)


def test_a_limit_that_only_rounding_meets_has_no_upper_end():
    loss, level = [["1/3", 1], [1, "1/3"]], 1 / 3
    found = lecam.rate_distortion([1, 1], [[level, 1], [1, level]], level)
    assert lecam.verify(found, [1, 1], loss, level).upper == np.inf
    proof = lecam.verify(found, [1, 1], loss, "1/3")
    assert proof.lower < log(2) < proof.upper < proof.lower + 1e-8


def test_frames_are_matched_by_name_and_sparse_tables_are_read():
    have = pd.DataFrame([[0.5, 0.5], [0.2, 0.8]], ["a", "b"])
    want = pd.DataFrame([[0.1, 0.9], [1, 0]], ["b", "a"])
    counts = sparse.csr_array([[3, 1], [1, 3], [0, 2]])
    for solve, *problem in (
        (lecam.deficiency, have, want, {"b": 0.3, "a": 0.7}),
        (lecam.feature_deficiency, counts, [0, 0, 1]),
    ):
        found = solve(*problem)
        proof = lecam.verify(found, *problem)
        assert (proof.lower, proof.upper) == pytest.approx((found.lower, found.upper), abs=1e-12)


def test_costs_and_budgets_are_matched_by_name():
    channel = pd.DataFrame(np.eye(2), ["off", "on"])
    costs = pd.DataFrame([[1, 0], [0, 1]], ["power", "idling"], ["on", "off"])
    for cost, budget in (
        (costs.loc["power"], 0.25),
        (costs, pd.Series({"idling": 1, "power": 0.25})),
    ):
        found = lecam.capacity(channel, cost=cost, budget=budget)
        proof = lecam.verify(found, channel, cost=cost, budget=budget)
        assert proof.lower < entropy("0.25", "0.75") < proof.upper < proof.lower + 1e-8


@pytest.mark.parametrize("options", [{}, {"side_information": [[1], [1]]}])
def test_a_steep_slope_whose_distortion_is_rounded_below_the_least(options):
    found = lecam.rate_distortion([1, 1], [[1 / 3, 1], [1, 1 / 3]], slope=1000, **options)
    found = replace(found, distortion=1 / 3)
    proof = lecam.verify(found, [1, 1], [["1/3", 1], [1, "1/3"]], slope=1000, **options)
    assert proof.lower < log(2) < proof.upper < proof.lower + 1e-8


@pytest.mark.parametrize("solve", [lecam.deficiency, lecam.feature_deficiency])
def test_a_joint_that_looks_like_an_experiment(solve):
    problem = [[0.7, 0.3], [0.4, 0.6]], [[0.9, 0.1], [0.2, 0.8]]
    assert lecam.verify(found := solve(*problem), *problem).kind == solve.__name__
    assert lecam.verify(found, problem[0], encoder=problem[1]).kind == "feature_deficiency"
    assert lecam.verify(found, *problem, prior=[1, 1]).kind == "deficiency"


def test_the_decoder_of_a_larger_problem_is_passed_over():
    proof = lecam.verify(lecam.deficiency(*[np.eye(2, 30)] * 2), ERASURE, SYMMETRIC)
    assert proof.lower <= Fraction(1, 10) <= proof.upper


def test_a_proof_pickles():
    proof = lecam.verify(lecam.capacity(Z_CHANNEL), Z_CHANNEL)
    assert b"flint" not in (data := pickle.dumps(proof))
    assert repr(pickle.loads(data)) == repr(proof)


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (([1, 1], "brier"), {"rate": 0.1, "f": "chi2"}, "the loss 'brier'"),
        (([1, 1], lecam.SquaredError([0, 1])), {"rate": 0.1}, "the loss SquaredError"),
        (([1, 1], lecam.SquaredError(np.eye(2))), {"rate": 0.1}, "the loss SquaredError"),
        (([1, 1], "zero-one", Z_CHANNEL, [1, 1]), {"f": "best"}, "f='best'"),
        (([1, 1], "zero-one"), {"rate": 0.1, "f": np.log}, "f=<ufunc 'log'>"),
        (([1, 1], "zero-one"), {"rate": "a tenth"}, "rate must be a number"),
        (([1, "1e999999"], "zero-one"), {"rate": 0.1}, r"prior\[1\] is not a number"),
        (([2, -1], "zero-one"), {"rate": 0.1}, "negative"),
        (([1, 1], [[0, 1], [1]]), {"rate": 0.1}, "ragged"),
        (([1, 1], np.broadcast_to(0.0, (2, 10**7))), {"rate": 0.1}, "over the limit"),
        (([1, 1], "brier"), {"rate": 0.1, "output_prior": [1, 1]}, "the loss 'brier'"),
        (([1, 1], "brier"), {"rate": 0.1, "constraints": [(np.eye(2), 1)]}, "the loss 'brier'"),
        (([1, 1], "brier"), {"rate": 0.1, "side_information": Z_CHANNEL}, "the loss 'brier'"),
        (([1, 1], "zero-one"), {"rate": -1}, "at least 0"),
        (([1, 1], "zero-one", Z_CHANNEL, "worst"), {"f": "chi2"}, "for f='mutual' only"),
        (([1, 1], "zero-one", Z_CHANNEL, "worst"), {"budget": 1}, "cost and budget together"),
        *(
            (([1, 1], "zero-one"), {"rate": 0.1, "constraints": LinearConstraint(rows, ub=1)}, why)
            for rows, why in [
                (np.ones(3), "a column for each"),
                (np.ones(5), "a column for each"),
                (sparse.eye_array(4) * 1j, "real numbers"),
                (sparse.coo_array((1, 10**7)), "over the limit"),
                (np.full(4, np.inf), "finite"),
            ]
        ),
        (([1, 1],), {}, "needs the arguments of distortion_bound"),
    ],
)
def test_what_cannot_be_proved_is_refused_by_name(problem, options, message):
    found = lecam.distortion_bound([1, 1], "zero-one", rate=0.1)
    with pytest.raises(lecam.InputError, match=message):
        lecam.verify(found, *problem, **options)


def test_another_kind_of_result_is_refused_by_name():
    with pytest.raises(lecam.InputError, match="cannot prove a BayesAct"):
        lecam.verify(lecam.bayes_act([1, 1], "log"), [1, 1], "log")


@pytest.mark.parametrize("f", ["mutual", "reverse-kl", "variational"])
def test_an_infinite_rate_leaves_what_the_constraints_cost(f):
    options = {"rate": np.inf, "f": f, "output_prior": [1, 1, 1]}
    found = lecam.distortion_bound([5, 3, 2], "zero-one", **options)
    proof = lecam.verify(found, [5, 3, 2], "zero-one", **options)
    assert proof.lower <= Fraction(1, 6) <= proof.upper < proof.lower + 1e-8


@pytest.mark.filterwarnings("ignore::lecam.ConvergenceWarning")
@pytest.mark.parametrize("call", calls(0), ids=lambda call: call[0].__name__)
def test_a_result_that_was_stopped_early_is_proved_too(call):
    solve, problem, options = call
    found = solve(*problem, **options, time_limit=0)
    proof = lecam.verify(found, *problem, **options)
    assert found.lower - 1e-9 < proof.lower <= proof.upper <= found.upper + 1e-9


def test_threads_do_not_share_a_precision():
    found, before = lecam.capacity(SYMMETRIC), (ctx.prec, sys.getswitchinterval())
    alone = repr(lecam.verify(found, SYMMETRIC))
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            proofs = set(pool.map(lambda _: repr(lecam.verify(found, SYMMETRIC)), range(60)))
    finally:
        sys.setswitchinterval(before[1])
    assert proofs == {alone} and ctx.prec == before[0]


def test_a_problem_past_the_limit_is_refused_before_its_tables_are_built():
    rate, lost = lecam.rate_distortion([1, 1], "zero-one", 0.1), lecam.deficiency([[1]], [[1]])
    for found, *problem in (
        (rate, np.ones(9000), "zero-one", 0.1),
        (rate, [1] * 3000, [[0] * 3000] * 3000, 0.1),
        (lost, np.ones((9000, 2)), np.arange(9000)),
    ):
        tracemalloc.start()
        with pytest.raises(lecam.InputError, match="over the limit of 2,000,000"):
            lecam.verify(found, *problem)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 1e7


@pytest.mark.parametrize("solve", dict.fromkeys(call[0] for call in calls(0)))
def test_every_argument_that_is_no_setting_is_read(solve, monkeypatch):
    """One that was passed over would leave a proof of another problem."""
    read = {"solver", "tol", "rtol", "time_limit", "n_jobs", "progress"}

    class Watched(SimpleNamespace):
        def __getattribute__(self, name):
            read.add(name)
            return super().__getattribute__(name)

    monkeypatch.setattr("lecam.problems.exact.calls.SimpleNamespace", Watched)
    problem, options = next(call[1:] for call in calls(0) if call[0] is solve)
    lecam.verify(solve(*problem, **options), *problem, **options)
    assert read >= set(inspect.signature(solve).parameters)
