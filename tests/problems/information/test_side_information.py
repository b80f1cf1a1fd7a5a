"""Side information, unique information and constraints in bulk, against closed forms and cvxpy."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from bench_side import local_privacy, random_joint, random_limits, random_side
from certificates import binary_entropy as h
from peers import conic_linear_rate, conic_side_rate, conic_unique_information
from scipy import sparse
from scipy.optimize import LinearConstraint, minimize_scalar

import lecam
from lecam import InputError, distortion_bound, rate_distortion, unique_information

NOISY = [[0.75, 0.25], [0.25, 0.75]]
SCS = {"solver": "SCS", "eps": 1e-8}


def wyner_ziv(distortion):
    """Time is shared between a code of error d, and the side information alone."""

    def rate(d):
        return (0.25 - distortion) / (0.25 - d) * (h(0.25 + d / 2) - h(d))

    best = minimize_scalar(rate, bounds=(0, distortion), options={"xatol": 1e-12}).fun
    return min(best, rate(distortion))


def holds(result, truth):
    assert result.converged and result.lower - 1e-12 <= truth <= result.upper + 1e-12


@pytest.mark.parametrize("distortion", [0.0, 0.05, 0.15, 0.249])
def test_a_fair_bit_with_a_noisy_copy(distortion):
    given = {"prior": [1, 1], "loss": "zero-one", "side_information": NOISY}
    rate = wyner_ziv(distortion) if distortion else h(0.25)
    holds(rate_distortion(distortion=distortion, **given), rate)
    holds(rate_distortion(distortion=distortion, known_to="both", **given), h(0.25) - h(distortion))
    holds(distortion_bound(rate=rate, **given), distortion)


def test_the_encoder_and_its_strategies_attain_the_result():
    prior, loss, side = random_side(np.random.default_rng(3))
    found = rate_distortion(prior, loss, slope=6, side_information=side)
    joint = prior[:, None] * found.test_channel
    distortion = np.einsum("ya,ys,yas->", joint, side, loss[:, found.actions])
    assert distortion == pytest.approx(found.distortion)
    assert lecam.information(joint) - lecam.information(side.T @ joint) == pytest.approx(
        found.upper
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("known_to", ["decoder", "both"])
def test_random_side_information_agrees_with_cvxpy(seed, known_to):
    prior, loss, side = random_side(np.random.default_rng(seed))
    found = rate_distortion(prior, loss, slope=5, side_information=side, known_to=known_to)
    theirs = conic_side_rate(prior, loss, side, 5, known_to, solver="CLARABEL")
    assert found.converged and found.value + 5 * found.distortion == pytest.approx(theirs, abs=1e-5)


def test_knowing_more_never_costs_rate():
    prior, loss, side = random_side(np.random.default_rng(5))
    none, decoder, both = (
        lecam.rate_distortion_curve(prior, loss, n_points=8, side_information=s, known_to=who)
        for s, who in [(None, "decoder"), (side, "decoder"), (side, "both")]
    )
    for more, less in (both, decoder), (decoder, none):
        assert more.converged and (more.envelope(less.distortions)[0] <= less.upper + 1e-12).all()


def test_strategies_in_a_working_set_hold_when_stopped_early():
    x = np.linspace(-2, 2, 8)
    side = np.exp(-((x[:, None] - np.linspace(-2, 2, 4)) ** 2) / 2)
    given = np.ones(8), (x[:, None] - x) ** 2
    side /= side.sum(axis=1, keepdims=True)
    found = rate_distortion(*given, slope=2, side_information=side)
    assert found.converged and found.value + 2 * found.distortion == pytest.approx(0.95429596)
    with pytest.warns(lecam.ConvergenceWarning):
        early = rate_distortion(*given, found.distortion, side_information=side, time_limit=0)
    assert early.lower <= found.upper and found.lower <= early.upper


def test_side_information_is_matched_by_label():
    prior = pd.Series([1, 3], ["a", "b"])
    side = pd.DataFrame([[0.5, 0.5], [0.9, 0.1]], ["b", "a"])
    named = rate_distortion(prior, "zero-one", 0.1, side_information=side)
    plain = rate_distortion([1, 3], "zero-one", 0.1, side_information=side.to_numpy()[::-1])
    assert named.value == plain.value


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"f": "hellinger"}, "f='mutual' only"),
        ({"known_to": "encoder"}, "known_to"),
        ({"loss": "brier"}, "list of actions"),
        ({"output_prior": [1, 1]}, "cannot be combined"),
        ({"side_information": np.full((2, 40), 1 / 40)}, "strategies"),
        ({"side_information": [[1.0]]}, "side_information"),
    ],
)
def test_side_information_that_cannot_be_used(change, message):
    given = {"prior": [1, 1], "loss": "zero-one", "distortion": 0.1, "side_information": NOISY}
    with pytest.raises(InputError, match=message):
        rate_distortion(**given | change)


@pytest.mark.parametrize(
    ("gate", "parts"),
    [
        (np.minimum, (0, 0, h(0.25) - np.log(2) / 2, np.log(2) / 2)),
        (np.bitwise_xor, (0, 0, 0, np.log(2))),
        (lambda a, b: a, (np.log(2), 0, 0, 0)),
        (lambda a, b: 2 * a + b, (np.log(2), np.log(2), 0, 0)),
        (lambda a, b: 0 * a, (0, 0, 0, 0)),
    ],
)
def test_unique_information_of_gates(gate, parts):
    joint, (a, b) = np.zeros((2, 3, 4), dtype=int), np.divmod(np.arange(4), 2)
    joint[a, b, gate(a, b)] = 7
    found = pickle.loads(pickle.dumps(unique_information(joint)))
    holds(found, parts[0])
    assert (found.other, found.shared, found.synergy) == pytest.approx(parts[1:], abs=1e-8)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("time_limit", [None, 0])
def test_unique_information_can_be_rechecked(seed, time_limit):
    joint = random_joint(np.random.default_rng(seed))
    with warnings.catch_warnings(action="ignore" if time_limit == 0 else "error"):
        found = unique_information(joint, time_limit=time_limit)
    assert found.lower - 1e-5 <= conic_unique_information(joint, **SCS) <= found.upper + 1e-5
    for axis in (0, 1):
        assert found.coupling.sum(axis=axis) == pytest.approx(joint.sum(axis=axis), abs=1e-12)
    assert np.exp(found.a_potentials[:, None] + found.b_potentials).sum(axis=2).max() <= 1 + 1e-12


def test_local_privacy_on_twelve_labels():
    limits = local_privacy(12, 1.0)
    holds(
        distortion_bound(np.ones(12), "zero-one", rate=np.inf, constraints=limits), 11 / (11 + np.e)
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("f", ["mutual", "hellinger"])
def test_linear_constraints_agree_with_cvxpy_dense_or_sparse(seed, f):
    prior, loss, limits = random_limits(np.random.default_rng(seed))
    theirs = conic_linear_rate(prior, loss, 4, f, limits, **SCS)
    for given in limits, LinearConstraint(sparse.coo_array(limits.A), limits.lb, limits.ub):
        found = rate_distortion(prior, loss, slope=4, f=f, constraints=given)
        assert found.converged and len(found.multipliers) == len(limits.lb)
        assert found.value + 4 * found.distortion == pytest.approx(theirs, abs=1e-5)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        (LinearConstraint(np.ones((1, 3)), 0, 1), "has 3 columns"),
        (LinearConstraint(np.ones((1, 4)), 1, 0), "No number lies"),
        (LinearConstraint(np.ones((1, 4)), 2, 3), "row 0 of constraints"),
    ],
)
def test_linear_constraints_that_cannot_be_met(limits, message):
    with pytest.raises(InputError, match=message):
        rate_distortion([1, 1], "zero-one", 0.2, constraints=limits)


def test_the_commands_take_side_information(lecam):
    given = "--loss zero-one --prior 1,1 --side-information 0.75,0.25;0.25,0.75"
    report = lecam(f"bound {given} --rate {wyner_ziv(0.05)} --json")
    assert report["bound"] == pytest.approx(0.05, abs=1e-7)
    curve = lecam(f"curve {given} --known-to both -n 5 --plot side.png --json")["curves"]["mutual"]
    assert curve["rates"] == pytest.approx([h(0.25) - h(d) for d in curve["distortions"]], abs=1e-7)
    lecam("curve --loss zero-one --prior 1,1 --known-to both", code=2)


def test_the_unique_command_reads_three_columns(lecam):
    rows = {"left": ["x | y", "x | y", "", ""], "right": [0, 1, 0, 1], "both": list("nnny")}
    pd.DataFrame(rows).to_csv("gate.csv", index=False)
    report = lecam("unique gate.csv --a left --b right --y both --bits --json")
    assert (report["value"], report["synergy"]) == pytest.approx((0, 0.5), abs=1e-7)
    assert "0.311278" in lecam("unique gate.csv --a left --b right --y both --bits")
    lecam("unique gate.csv --a left --b left --y both", code=2)


@pytest.mark.parametrize("seed", range(8))
def test_more_limits_than_cells_give_what_the_other_system_does(seed, monkeypatch):
    """Limits that bind repeat each other here. Some runs have an output, an equality or a ban."""
    rng = np.random.default_rng(seed)
    loss, matrix = rng.random((2, 5, 5))
    loss[0, 4] = np.inf if seed == 3 else loss[0, 4]
    equality = LinearConstraint(matrix.ravel(), *[matrix.mean()] * 2)
    options = {"f": ("mutual", "hellinger")[seed // 4], "rate": 0.03, "solver": "native"}
    options["constraints"] = [local_privacy(5, 1.0)] + [equality] * (seed % 4 == 1)
    options["output_prior"] = np.ones(5) if seed % 4 == 2 else None
    found = lecam.distortion_bound(np.ones(5), loss, **options)
    monkeypatch.setattr("lecam.solvers.native.information.cell_method._MOST_CELLS", 0)
    other = lecam.distortion_bound(np.ones(5), loss, tol=1e-6, **options)
    assert found.converged and found.lower <= other.upper and other.lower <= found.upper


def test_a_repair_of_too_many_limits_falls_back_on_a_safe_point(monkeypatch):
    monkeypatch.setattr("lecam.solvers.polytope._MOST_HELD", 0)
    found = lecam.distortion_bound([1] * 5, "zero-one", rate=1, constraints=local_privacy(5, 1.0))
    assert found.lower <= 4 / (4 + np.e) <= found.upper


@pytest.mark.parametrize("known_to", ["decoder", "both"])
@pytest.mark.parametrize("offsets", [(1e9, 1e9), (2.0**40, 0)])
def test_offsets_in_the_loss_do_not_move_the_rate(known_to, offsets):
    given = {"side_information": [[0.7, 0.2, 0.1], [0.15, 0.3, 0.55]], "known_to": known_to}
    loss = 1 - np.eye(2)
    plain = rate_distortion([1, 1], loss, 0.125, **given)
    moved = rate_distortion([1, 1], loss + np.c_[[*offsets]], 0.125 + np.mean(offsets), **given)
    assert moved.converged and moved.lower <= plain.upper and plain.lower <= moved.upper


@pytest.mark.parametrize("known_to", ["decoder", "both"])
def test_a_label_in_the_far_tail_changes_nothing(known_to):
    given = {"side_information": [*NOISY, [0.5, 0.5]], "known_to": known_to, "solver": "native"}
    truth = wyner_ziv(0.1) if known_to == "decoder" else h(0.25) - h(0.1)
    holds(rate_distortion([0.5, 0.5, 1e-200], "zero-one", 0.1, **given), truth)


def test_only_the_strategies_in_use_are_listed_and_drawn():
    from matplotlib.figure import Figure

    from lecam.figures import plot_atoms

    loss = pd.DataFrame(1 - np.eye(2), columns=["no", "yes"])
    found = rate_distortion([1, 1], loss, 0.1, side_information=NOISY)
    ticks = plot_atoms(found, Figure().gca()).get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["no, no", "no, yes", "yes, yes"]


def test_a_limit_that_rules_out_nothing_is_worth_nothing():
    whole = LinearConstraint(np.ones(4), ub=1)
    assert rate_distortion([1, 1], "zero-one", 0.1, constraints=whole).multipliers == [0]


def test_verify_prices_a_strategy_that_is_used_blindly():
    problem = [3, 2], [[3, 2], [0, 1]]
    given = {"rate": 0.23927, "side_information": [[0.8, 0.16, 0.04], [0.05, 0.23, 0.72]]}
    proof = lecam.verify(distortion_bound(*problem, **given), *problem, **given)
    assert proof.upper - proof.lower < 1e-7
