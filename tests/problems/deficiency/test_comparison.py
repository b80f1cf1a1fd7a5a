import json
import warnings

import numpy as np
import pandas as pd
import pytest
from generated import awkward_channel
from hypothesis import given, settings
from hypothesis import strategies as st
from loss_cases import LOSSES, awkward_tables, make_loss, random_joint

from lecam import (
    ConvergenceWarning,
    InputError,
    bayes_risk,
    blackwell_order,
    compare_experiments,
    feature_deficiency,
    feature_gap,
    sufficient_statistic,
)
from lecam.cli import main
from lecam.core.arrays import normalise_rows
from lecam.solvers import Backend


def erasure(e):
    return np.array([[1 - e, e, 0], [0, e, 1 - e]])


def symmetric(p):
    return np.array([[1 - p, p], [p, 1 - p]])


@pytest.mark.parametrize("e", [0, 0.1, 0.2, 0.5, 1])
@pytest.mark.parametrize("p", [0, 0.1, 0.5])
@pytest.mark.parametrize("prior", [None, "worst"])
def test_erasure_against_symmetric(e, p, prior):
    result = compare_experiments(erasure(e), symmetric(p), prior)
    assert result.forward.value == pytest.approx(max(0, e - 2 * p), abs=1e-8)
    assert result.first_dominates.holds == (e <= 2 * p)
    assert result.value == max(result.forward.value, result.backward.value)


@pytest.mark.parametrize("seed", range(5))
def test_the_order_comes_with_its_evidence(seed):
    rng = np.random.default_rng(seed)
    fine = rng.dirichlet([0.5] * 5, 3)
    coarse = fine @ rng.dirichlet([1] * 4, 5)
    holds, fails = blackwell_order(fine, coarse), blackwell_order(coarse, fine)
    assert holds
    assert fine @ holds.garbling == pytest.approx(coarse, abs=1e-7)
    assert not fails
    assert fails.garbling is holds.separating_loss is None
    excess = bayes_risk(coarse.T, fails.separating_loss) - bayes_risk(fine.T, fails.separating_loss)
    assert excess == pytest.approx(fails.deficiency.value, abs=1e-7)
    assert compare_experiments(fine, coarse).relation == "first"
    assert compare_experiments(coarse, fine).relation == "second"
    assert compare_experiments(fine, np.c_[fine[:, ::-1], fine] / 2).relation == "equivalent"


def test_a_prior_that_hides_a_label_changes_the_distance_but_not_the_order():
    result = compare_experiments(np.eye(3), [[1, 0], [0, 1], [0, 1]], [1, 1, 0])
    assert result.value == pytest.approx(0, abs=1e-8)
    assert result.relation == "first"


def test_le_cam_distance_is_a_metric_above_every_weighted_one():
    a, b, c = np.random.default_rng(0).dirichlet([0.7] * 4, (3, 3))
    ab, bc, ac = (compare_experiments(*pair, "worst").value for pair in [(a, b), (b, c), (a, c)])
    assert ac <= ab + bc
    assert compare_experiments(b, a, "worst").value == pytest.approx(ab, abs=1e-8)
    assert compare_experiments(a, b, [0.2, 0.5, 0.3]).lower <= ab


def test_no_time_gives_no_false_verdict():
    rng = np.random.default_rng(0)
    fine = rng.dirichlet([0.5] * 30, 6)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        result = compare_experiments(fine, fine @ rng.dirichlet([0.1] * 20, 30), time_limit=0)
    assert result.relation in ("undecided", "first")


def test_labels_are_aligned_and_mismatches_named():
    first = pd.DataFrame([[1, 0], [0, 1], [0, 1]], index=list("abc"))
    assert compare_experiments(first, first.loc[list("bca")]).relation == "equivalent"
    with pytest.raises(InputError, match="second"):
        compare_experiments(first, np.eye(2))


@pytest.mark.parametrize("seed", range(4))
def test_theorem_2_no_loss_has_a_gap_exactly_when_the_labels_are_independent_given_z(seed):
    rng = np.random.default_rng(seed)
    planted = np.r_[0, 1, 2, rng.integers(3, size=7)]
    joint = rng.random((10, 1)) * rng.dirichlet([1] * 3, 3)[planted]
    statistic = sufficient_statistic(joint)
    assert np.array_equal(statistic.groups, planted)
    assert statistic.posteriors[planted] == pytest.approx(normalise_rows(joint))
    for name in LOSSES:
        assert feature_gap(joint, planted, make_loss(name, 3, seed)) < 1e-13
    coarser = np.minimum(planted, 1)
    assert feature_gap(joint, coarser, feature_deficiency(joint, coarser).witness) > 1e-4


@pytest.mark.parametrize("seed", range(6))
def test_theorem_4_the_deficiency_bounds_every_gap_and_its_witness_attains_it(seed):
    rng = np.random.default_rng(seed)
    joint, encoder = random_joint(rng, 7, 3), rng.dirichlet([0.3] * 3, 7)
    found = feature_deficiency(joint, encoder)
    assert np.abs(found.witness).max() <= 1
    assert feature_gap(joint, encoder, found.witness) == pytest.approx(found.value, abs=1e-7)
    for loss in rng.normal(2, 3, (20, 3, 5)):
        assert feature_gap(joint, encoder, loss) <= found.value * np.ptp(loss) / 2


def test_the_command_reports_both_directions(capsys, tmp_path):
    path = tmp_path / "sensor.csv"
    path.write_text("state,low,unsure,high\noff,0.9,0.1,0\non,0,0.1,0.9\n")
    assert main(["compare", str(path), "0.9,0.1;0.1,0.9", "--evidence", "--prior", "worst"]) == 0
    text = capsys.readouterr().out
    assert all(part in text for part in ("A is better", "garbling turns A", "unsure", "B's Bayes"))
    assert main(["compare", "0.7,0.3,0;0,0.3,0.7", "0.9,0.1;0.1,0.9", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["relation"] == "incomparable"
    assert report["forward"]["deficiency"]["value"] == pytest.approx(0.1, abs=1e-7)
    assert report["distance"]["value"] == pytest.approx(0.14, abs=1e-7)
    assert main(["compare", str(path), "1,0;0,1;0,1"]) == 2
    assert "B has 3 rows" in capsys.readouterr().err


@settings(derandomize=True, deadline=None, max_examples=40)
@given(awkward_tables(max_rows=8), st.integers(0, 99))
def test_awkward_tables(table, seed):
    statistic = sufficient_statistic(table)
    assert feature_gap(table, statistic.groups, "log") < 1e-12
    assert sufficient_statistic(statistic.posteriors).n_groups == statistic.n_groups
    experiment = normalise_rows(table.T)
    garbled = experiment @ np.random.default_rng(seed).dirichlet([0.2] * 3, len(table))
    result = compare_experiments(experiment, garbled)
    assert result.relation in ("first", "equivalent")
    assert 0 <= result.lower <= result.upper <= 2


@pytest.mark.parametrize("n_labels", [2, 3, 6])
@pytest.mark.parametrize("leak", [1e-7, 1e-9, 1e-11])
def test_a_small_leak_is_not_a_garbling(n_labels, leak):
    response = (1 + (np.e - 1) * np.eye(n_labels)) / (n_labels + np.e - 1)
    leaky = np.c_[response * (1 - leak), leak * np.eye(n_labels)]
    order = blackwell_order(response, leaky)
    assert order.holds is False and order.deficiency.lower > leak / 100
    assert compare_experiments(response, leaky).relation == "second"
    assert blackwell_order(response, leaky, tol=1e-5).holds


def test_awkward_garblings_are_found_to_rounding_without_highs():
    rng = np.random.default_rng(0)
    for _ in range(60):
        source = awkward_channel(rng, 4, 8)
        target = source @ awkward_channel(rng, 8, 9)
        order = blackwell_order(source, target, solver="native")
        assert order.holds and np.abs(source @ order.garbling - target).sum() / 4 < 1.01e-12


def test_a_bracket_that_shows_neither_verdict_is_undecided():
    """A guess at the decoder that is off by 1e-10 proves nothing."""

    class Nearly(Backend):
        def accepts(self, program):
            return True

        def points(self, program, run):
            yield np.eye(3) + 1e-10, None

    with pytest.warns(ConvergenceWarning):
        assert compare_experiments(np.eye(3), np.eye(3), solver=Nearly()).relation == "undecided"


@pytest.mark.parametrize(("share", "holds"), [(0.99, False), (1.01, True)])
def test_an_allowance_close_to_the_deficiency_decides(share, holds):
    source, target = np.random.default_rng(0).dirichlet(np.ones(12), (2, 5))
    truth = blackwell_order(source, target).deficiency.value
    assert blackwell_order(source, target, tol=share * truth).holds is holds
