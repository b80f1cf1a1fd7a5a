"""The best merge and the best upgrade of an experiment on two labels."""

from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from generated import awkward_channel, binned
from scipy.stats import norm

import lecam

LOSSES = [
    "log",
    "brier",
    "zero-one",
    [[0, 1, 0.3], [2, 0, 0.4]],
    lecam.SquaredError([3, -1]),
    lecam.TiltedLoss("log", [1, 7]),
    lecam.InformationLoss("hellinger"),
]


def upgrade(masses, kept):
    """Split each output between the kept ones on either side."""
    upgraded = masses[:, kept].copy()
    for j, (low, high) in enumerate(pairwise(kept)):
        ends = masses[:, [low, high]]
        upgraded[:, j : j + 2] += ends * np.linalg.solve(
            ends, masses[:, low + 1 : high].sum(axis=1)
        )
    return upgraded


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_both_sides_match_brute_force(loss):
    rng, prior = np.random.default_rng(0), np.array([0.3, 0.7])

    def risk(experiment):
        return lecam.bayes_risk(experiment.T * prior, loss)

    for k in (2, 3, 5, 8):
        experiment = rng.dirichlet(np.ones(9), 2)
        found = lecam.quantise(experiment, k, loss=loss, prior=prior)
        masses = experiment[:, np.argsort(experiment[1] / experiment[0])]
        merges = (np.add.reduceat(masses, (0, *c), 1) for c in combinations(range(1, 9), k - 1))
        upgrades = (upgrade(masses, [0, *c, 8]) for c in combinations(range(1, 8), k - 2))
        assert risk(found.degraded) == pytest.approx(min(map(risk, merges)), abs=1e-14)
        assert risk(found.upgraded) == pytest.approx(max(map(risk, upgrades)), abs=1e-14)


def test_awkward_experiments_lie_between_the_two():
    rng = np.random.default_rng(1)
    for _ in range(300):
        experiment, k = awkward_channel(rng, 2, rng.integers(1, 60)), int(rng.integers(2, 12))
        found = lecam.quantise(experiment, k, loss=rng.choice(["log", "brier", "zero-one"]))
        assert max(found.degraded.shape[1], found.upgraded.shape[1]) <= k
        merged = experiment @ np.eye(found.degraded.shape[1])[found.groups]
        np.testing.assert_allclose(found.degraded, merged, 1e-12)
        np.testing.assert_allclose(found.upgraded.sum(axis=1), 1, 1e-13)
        assert lecam.deficiency(found.upgraded, experiment).upper < 1e-13


@pytest.mark.parametrize("evenly", [False, True])
def test_every_count_of_groups_matches_the_plain_dynamic_program(evenly):
    """Evenly spaced rates tie many counts at one toll, so the best runs must be spliced."""
    rates = (np.arange(48) + 0.5) / 48 if evenly else np.sort(np.random.default_rng(2).random(48))
    joint = np.c_[1 - rates, rates] / 48
    sums = np.vstack([[0, 0], joint.cumsum(axis=0)])
    zeros, ones = (sums - sums[:, None]).transpose(2, 0, 1)
    risks = np.where(zeros > 0, 2 * zeros * ones / np.maximum(zeros + ones, 1e-9), np.inf)
    best = risks[0]
    for k in range(2, 48):
        best = (best[:, None] + risks).min(axis=0)
        found = lecam.learn_features(joint, k, loss="brier")
        assert found.groups.max() == k - 1
        assert found.gap == pytest.approx(best[-1] - lecam.bayes_risk(joint, "brier"), abs=1e-14)


def test_a_nearly_perfect_channel_keeps_its_tiny_error():
    half = norm.pdf(np.linspace(-30, 30, 4001) + 15)
    experiment = np.stack([half, half[::-1]]) / half.sum()
    found = lecam.quantise(experiment, 32)
    low, error, high = (e.min(axis=0).sum() for e in (found.upgraded, experiment, found.degraded))
    assert error < 1e-50 and 0.98 * error < low < error * (1 + 1e-12)
    assert error * (1 - 1e-12) < high < 1.02 * error


def test_the_gaussian_channel_in_sixteen_outputs():
    found = lecam.quantise(binned(norm, 512, 2), 16)
    assert 0 < lecam.information(found.upgraded.T) - lecam.information(found.degraded.T) < 0.005


def test_labels_are_kept_and_aligned():
    table = pd.DataFrame([[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]], ["no", "yes"], list("abc"))
    found = lecam.quantise(table, 2, prior={"yes": 0.99, "no": 0.01})
    assert (found.x_labels, found.y_labels) == (("a", "b", "c"), ("no", "yes"))
    assert found.groups.tolist() == lecam.quantise(table, 2, prior=[0.01, 0.99]).groups.tolist()


@pytest.mark.parametrize(
    ("experiment", "k", "prior", "cause"),
    [
        (np.eye(3), 2, None, "two labels"),
        (np.eye(2), 1, None, "n_outputs"),
        (np.eye(2), 2, [1, 0], "rules out"),
        (np.eye(2), 2, [1, 1, 1], "prior has 3"),
    ],
)
def test_bad_input(experiment, k, prior, cause):
    with pytest.raises(lecam.InputError, match=cause):
        lecam.quantise(experiment, k, prior=prior)
