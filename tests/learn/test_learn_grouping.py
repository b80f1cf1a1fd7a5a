"""Smoothing, deployable groupings, their files, and the checks on held-out and shuffled data."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import dirichlet_multinomial

from lecam import InputError
from lecam.core.inputs import Counts
from lecam.learn import (
    held_out_risk,
    learn_grouping,
    load_grouping,
    noise_floor,
    save_grouping,
    smoothing_strength,
)
from lecam.learn.grouping import fit_table
from lecam.learn.sample import Sample
from lecam.learn.validation import shuffle

PRIOR = np.array([0.5, 0.3, 0.2])


def sample(strength, rows=1500, size=12, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.dirichlet(strength * PRIOR, rows)
    return rng.multinomial(rng.poisson(size, rows) + 1, truth), truth


@pytest.mark.parametrize("strength", [0.3, 5, 40])
def test_strength_is_the_planted_one_and_maximises_the_likelihood(strength):
    counts, _ = sample(strength)
    found, prior = smoothing_strength(counts), counts.sum(axis=0) / counts.sum()
    likelihoods = [
        dirichlet_multinomial.logpmf(counts, found * factor * prior, counts.sum(axis=1)).sum()
        for factor in (1, 0.98, 1.02)
    ]
    assert found == pytest.approx(strength, rel=0.25)
    assert np.argmax(likelihoods) == 0


def test_rows_seen_once_carry_no_evidence():
    grouping = learn_grouping(np.eye(2)[np.arange(60) % 2], 2, loss="log")
    assert grouping.posteriors == pytest.approx(0.5, abs=1e-5)


def test_probabilities_cannot_be_smoothed_or_split():
    for call in (learn_grouping, held_out_risk, noise_floor):
        with pytest.raises(InputError, match="counts"):
            call([[0.1, 0.2], [0.4, 0.3]], 2)


def test_posteriors_are_means_of_smoothed_rows_shifted_to_the_prior():
    grouping = learn_grouping([[4, 0], [12, 4], [0, 12]], 2, loss="log", smoothing=4)
    assert grouping.groups.tolist() == [0, 0, 1]
    means = np.array([(4 * 6 / 8 + 16 * 14 / 20) / 20, 2 / 16])
    shifts = grouping.posteriors[:, 0] / grouping.posteriors[:, 1] / (means / (1 - means))
    assert shifts[0] == pytest.approx(shifts[1])
    assert grouping.masses @ grouping.posteriors == pytest.approx([0.5, 0.5])
    assert grouping.masses == pytest.approx([20 / 32, 12 / 32])


def test_smoothing_brings_forecasts_nearer_the_truth():
    counts, truth = sample(20)
    found = [learn_grouping(counts, 8, loss="brier", smoothing=s) for s in ("auto", None)]
    smoothed, raw = (((g.posteriors[g.groups] - truth) ** 2).sum() for g in found)
    assert smoothed < ((PRIOR - truth) ** 2).sum() < raw


def test_unseen_and_empty_rows_join_the_group_nearest_the_prior():
    counts = pd.DataFrame([[90, 10], [0, 0], [10, 90], [48, 52]], index=["a", "b", "7", ""])
    grouping = learn_grouping(counts, 3)
    a, empty, seven, missing = grouping.groups
    assert len({a, seven, missing}) == 3
    assert empty == missing == grouping.fallback
    assert grouping.assign(["new", 7, 7.0, "007", "a"]).tolist() == [empty, seven, seven, empty, a]


@pytest.mark.parametrize(("stray", "group"), [([90, 10], 0), ([50, 50], 2)])
def test_ordered_numbers_give_edges_and_strays_stand_outside(stray, group):
    rows = [[90, 10], [90, 10], [10, 90], [10, 90], stray]
    counts = pd.DataFrame(rows, index=["1", "2", "4", "8", "NA"])
    grouping = learn_grouping(counts, 3, loss="log", ordered=True)
    assert grouping.edges.tolist() == [3]
    assert grouping.assign([-5, "2,9", 3, 100, "NA"]).tolist() == [0, 0, 1, 1, group]


@pytest.fixture
def stored(tmp_path):
    counts = pd.DataFrame([[9, 1], [1, 9], [5, 5]], index=["=1+1", "-5", None], columns=[0, 1])
    grouping = learn_grouping(counts.rename_axis("code"), 3, smoothing=1)
    save_grouping(grouping, tmp_path / "map.json")
    return grouping, tmp_path / "map.json"


def test_a_stored_map_is_the_same_map(stored):
    grouping, loaded = stored[0], load_grouping(stored[1])
    assert loaded.assign(["=1+1", -5, None, "new"]).tolist() == [0, 2, 1, 1]
    assert (loaded.posteriors == grouping.posteriors).all()
    assert (loaded.columns, loaded.y_labels, loaded.smoothing) == (("code",), ("0", "1"), 1)


def test_formulas_stay_text_in_the_lookup_table(stored, tmp_path):
    save_grouping(stored[0], tmp_path / "map.csv")
    assert (tmp_path / "map.csv").read_text().split() == ["code,group", "'=1+1,0", "-5,2", ",1"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 9}, "version 9"),
        ({"format": "other"}, "not a stored grouping"),
        ({"fallback": 3}, "3 is not one of"),
        ({"groups": [0, 1]}, "damaged"),
        ({"labels": ["one"]}, "do not fit"),
        ({"edges": [2, 1]}, "must increase"),
    ],
)
def test_a_damaged_map_is_refused(stored, change, message):
    path = stored[1]
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        load_grouping(path)


def test_folds_and_shuffles_keep_the_margins():
    counts, rng = sample(5, rows=40)[0], np.random.default_rng(0)
    rows, cells = Sample.of_table(Counts(counts * 1.0), "counts")
    folds = np.array([cells.tabulate(rows, 40, fold.test) for fold in cells.deal(7, rng)])
    assert folds.sum(axis=0) == pytest.approx(counts)
    assert np.ptp(folds.sum(axis=(1, 2))).round() <= 1
    shuffled = shuffle(counts, rng)
    assert all((shuffled.sum(axis) == counts.sum(axis)).all() for axis in (0, 1))


def test_leave_one_out_risk_by_hand():
    counts, costs = np.array([[5, 1], [1, 3]]), np.array([[0, 1], [4.5, 0]])
    paid = 0
    for x, y in itertools.product(range(2), repeat=2):
        paid += counts[x, y] * costs[y, np.argmin((counts[x] - np.eye(2)[y]) @ costs)]
    result = held_out_risk(counts, 2, loss="log", scoring=costs, smoothing=None, n_folds=10)
    assert result.risks == pytest.approx([paid / 10])
    assert result.ungrouped_risk == pytest.approx(paid / 10)
    assert result.prior_risk == pytest.approx(0.6)


def test_cross_validation_finds_the_planted_number():
    profiles = np.array([[0.7, 0.2, 0.1], [0.1, 0.7, 0.2], [0.2, 0.1, 0.7]])
    counts = np.random.default_rng(0).multinomial(60, profiles[np.arange(45) % 3])
    result = held_out_risk(counts, range(1, 6), loss="log")
    assert result.chosen == 3
    assert result.risks[2] == pytest.approx(-(profiles[0] @ np.log(profiles[0])), abs=0.03)
    assert result.risks[0] == pytest.approx(result.prior_risk)


def test_unsmoothed_log_loss_is_infinite_and_never_nan():
    result = held_out_risk([[20, 1], [0, 20]], [1, 2], loss="log", smoothing=None)
    assert (result.risks[1], result.errors[1]) == (np.inf, np.inf)
    assert result.chosen == 2, "one surprise does not decide the choice"


def test_noise_floor_of_one_group_is_the_mean_distance_from_the_marginal():
    # Two labels and two rows of two: the labels separate in a third of all permutations.
    floor = noise_floor([[2, 0], [0, 2]], 1, n_shuffles=150)
    assert set(floor.deficiencies.round(6)) == {0, 1}
    assert floor.value == pytest.approx(1 / 3, abs=0.1)


@st.composite
def tables(draw, entries):
    rows, labels = draw(st.integers(1, 6)), draw(st.integers(1, 3))
    cells = draw(st.lists(st.sampled_from(entries), min_size=rows * labels, max_size=rows * labels))
    table = np.reshape(cells, (rows, labels)).astype(float)
    table[draw(st.integers(0, rows - 1)), 0] += 5
    table.flags.writeable = False
    return table


RECIPES = st.fixed_dictionaries(
    {
        "loss": st.sampled_from([None, "log", "zero-one"]),
        "smoothing": st.sampled_from(["auto", None, 2.5]),
        "ordered": st.booleans(),
    }
)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(tables([0, 0, 1, 1, 3, 1e-300, 1e12]), st.integers(1, 4), RECIPES)
def test_any_table_gives_a_usable_grouping(table, n_groups, recipe):
    grouping = learn_grouping(table, n_groups, **recipe)
    assert len(grouping.masses) <= n_groups
    assert grouping.posteriors.sum(axis=1) == pytest.approx(1)
    assert grouping.masses.sum() == pytest.approx(1)
    assert grouping.assign(range(len(table))).tolist() == grouping.groups.tolist()
    assert grouping.masses[grouping.fallback] > 0
    assert grouping.masses @ grouping.posteriors == pytest.approx(
        table.sum(0) / table.sum(), abs=1e-3
    )


@settings(derandomize=True, deadline=None, max_examples=20)
@given(tables([0, 0, 1, 1, 3, 10**6]), RECIPES)
def test_any_sample_gives_checks_without_nan(table, recipe):
    result = held_out_risk(table, [1, 2], n_folds=2, **recipe)
    assert not np.isnan([*result.risks, *result.errors, result.ungrouped_risk]).any()
    assert np.isfinite([result.prior_risk, *result.training_risks]).all()
    assert 0 <= noise_floor(table, 2, n_shuffles=1, **recipe).value <= 2


def test_folds_share_the_time_that_is_left(monkeypatch):
    limits = []

    def watch(sums, spec, settings):
        limits.append(settings.deadline.remaining)
        return fit_table(sums, spec, settings)

    monkeypatch.setattr("lecam.learn.held_out.fit_table", watch)
    held_out_risk([[40, 10], [10, 40]], 2, n_folds=3, time_limit=6000)
    assert limits == pytest.approx([2000, 3000, 6000], rel=0.01)
