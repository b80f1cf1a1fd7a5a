"""Proofs for side information, unique information, sparse tables and the Brier loss."""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import LinearConstraint, minimize_scalar
from scipy.special import entr

import lecam
from lecam.problems.exact import arithmetic
from lecam.problems.exact.forecasts import brier
from lecam.problems.exact.proof_file import read_proof
from lecam.problems.exact.proposals.forecasts import brier_points
from lecam.problems.exact.reading import rationals

SIDE = [[0.75, 0.25], [0.25, 0.75]]


def h(p):
    return entr(p) + entr(1 - p)


def proved(solve, *problem, **options):
    return lecam.verify(solve(*problem, **options), *problem, **options)


def check(proof, truth, width=2e-8):
    assert proof.lower - 1e-14 <= truth <= proof.upper + 1e-14 < proof.lower + width


@pytest.mark.parametrize("distortion", [0, 0.05])
def test_side_information_about_a_fair_bit(distortion):
    """Wyner and Ziv's closed form holds up to its tangent point."""
    problem = lecam.rate_distortion, [1, 1], "zero-one", distortion
    check(proved(*problem, side_information=SIDE), h(0.25 + distortion / 2) - h(distortion))
    check(proved(*problem, side_information=SIDE, known_to="both"), h(0.25) - h(distortion))


@pytest.mark.parametrize("known_to", ["decoder", "both"])
def test_side_information_that_tells_the_half_is_as_good_at_either_end(known_to):
    side = pd.DataFrame([[0, 0, 1], [0, 0, 1], [1, 0, 0], [1, 0, 0], [0, 1, 0]], list("dcbae"))
    prior = pd.Series([1, 1, 1, 1, 0], list("abcde"))
    loss = np.where(np.arange(5)[:, None] // 2 == np.arange(5) // 2, 1 - np.eye(5), np.inf)
    problem, options = (
        (lecam.distortion_bound, prior, loss),
        {"side_information": side, "known_to": known_to},
    )
    check(proved(*problem, rate=np.log(2) - h(0.1), **options), 0.1)
    blind = proved(*problem, rate=0, tol=1e-3, **options)
    check(blind, 0.5, 1e-3)
    assert blind.upper == 0.5


def test_unique_information_of_gates():
    a, b = np.divmod(np.arange(4), 2)
    for outputs, truth in (a & b, 0), (a ^ b, 0), (a, np.log(2)), (2 * a + b, np.log(2)):
        joint = np.zeros((2, 3, 4), int)
        joint[a, b, outputs] = 1
        check(proved(lecam.unique_information, joint), truth)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix, np.asarray])
def test_local_privacy_in_bulk(form):
    i, j = np.nonzero(1 - np.eye(5))
    ratios = form(np.kron(np.eye(5)[i] - 3 * np.eye(5)[j], np.eye(5)))
    for limits in LinearConstraint(ratios, ub=0), LinearConstraint(-ratios, lb=0):
        check(
            proved(lecam.distortion_bound, [1] * 5, "zero-one", rate=1, constraints=limits), 4 / 7
        )


def test_equalities_are_met_exactly():
    """They fix the actions' distribution, beside a pair and a row that do not bind."""
    rows = LinearConstraint([[0, 1, 0, 1, 0, 0], [1] * 6], [0.25, -np.inf], [0.25, np.inf])
    limits, loss = [(np.ones((3, 2)), 2), rows], [[0, 1], [1, 0], [5, 5]]
    truth = 2 * h(0.25) - entr([0.625, 0.125, 0.125, 0.125]).sum()
    check(proved(lecam.rate_distortion, [3, 1, 0], loss, 0.25, constraints=limits), truth)


def test_a_sparse_channel_is_never_made_dense(tmp_path):
    """Each input is seen, or else erased. Half of them cost 1, and a quarter of a unit is spent."""
    n = 2000
    channel = sparse.hstack([sparse.eye_array(n), np.ones((n, 1))], format="csr") / 2
    proof = proved(lecam.capacity, channel, cost=np.arange(n) >= n // 2, budget=0.25)
    check(proof, (h(0.25) + np.log(n / 2)) / 2)
    proof.save(path := tmp_path / "proof.json")
    assert read_proof(path)[0].bracket() == (proof.lower, proof.upper)
    assert path.stat().st_size < 200 * n


def test_repeated_entries_of_a_sparse_table_add_up():
    counts = np.array([[300, 10], [20, 400], [5, 5]])
    cells = np.divmod(np.repeat(np.arange(6), counts.ravel()), 2)
    table = sparse.coo_array((np.ones(counts.sum(), np.uint8), cells))
    found = lecam.feature_deficiency(counts, [0, 1, 1], solver="highs")
    assert (
        lecam.verify(found, table, [0, 1, 1]).upper == lecam.verify(found, counts, [0, 1, 1]).upper
    )


def brier_floor(prior, potentials, slope):
    """The proved floor under rate + slope * distortion."""
    found, fields = SimpleNamespace(potentials=potentials, slope=slope), {"prior": rationals(prior)}
    with arithmetic.working_precision():
        points = brier_points(fields, np.full(len(prior), True), found, arithmetic.INFINITY)
        return float(brier(**fields, **points).floor)


@pytest.mark.parametrize(("m", "slope"), [(2, 3.0), (10, 3.0), (10, 1.0), (10, 0.0), (40, 5.0)])
def test_brier_with_a_uniform_prior(m, slope):
    """Every forecast that is used is (t, r, ..., r) in some order."""

    def cost(t):
        risk = 1 - t * t - (1 - t) ** 2 / (m - 1)
        return slope * risk + np.log(m) - h(t) - (1 - t) * np.log(m - 1)

    least = min(cost(1 / m), minimize_scalar(cost, bounds=(0.5, 1), options={"xatol": 1e-12}).fun)
    assert brier_floor(np.ones(m), np.zeros(m), slope) == pytest.approx(least, abs=1e-12)


@pytest.mark.parametrize("seed", range(8))
def test_the_highest_price_is_that_of_a_fine_grid(seed):
    rng = np.random.default_rng(seed)
    prior, potentials, slope = rng.dirichlet([2] * 3), rng.normal(size=3) / 2, rng.uniform(0.2, 3)
    odds = np.exp(np.stack(np.meshgrid(0.0, *[np.linspace(-9, 9, 400)] * 2), -1).reshape(-1, 3))
    w = odds / odds.sum(axis=1, keepdims=True)
    costs = slope * (1 - (w * w).sum(1)) + (w * np.log(w / prior)).sum(1) - (w - prior) @ potentials
    assert costs.min() - 1e-3 < brier_floor(prior, potentials, slope) <= costs.min()


def test_a_brier_bracket_on_many_labels_is_proved():
    problem = np.random.default_rng(0).dirichlet(np.ones(40)), "brier", 0.4
    proof = lecam.verify(found := lecam.rate_distortion(*problem), *problem)
    assert found.lower - 1e-12 < proof.lower <= proof.upper < found.upper + 1e-12


def test_brier_at_the_ends_of_its_curve():
    check(proved(lecam.rate_distortion, [3, 0, 1], "brier", 0), h(0.25))
    check(proved(lecam.distortion_bound, [3, 0, 1], "brier", rate=0), Fraction(3, 8))
    check(proved(lecam.distortion_bound, [3, 0, 1], "brier", rate=np.inf), 0)
    check(proved(lecam.rate_distortion, [1], "brier", np.inf), 0)
