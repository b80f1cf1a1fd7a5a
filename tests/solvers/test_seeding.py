import numpy as np
import pytest

from lecam.core.settings import Deadline
from lecam.solvers.search.seeding import Choices, choose_exchange, draw_rows, k_means_plus_plus


def test_rows_are_drawn_in_proportion_and_once_each():
    weights, rng = np.tile([6.0, 3, 1, 0], (5000, 1)), np.random.default_rng(0)
    shares = np.bincount(draw_rows(weights, 1, rng)[:, 0], minlength=4) / 5000
    assert shares == pytest.approx([0.6, 0.3, 0.1, 0], abs=0.02)
    assert (np.sort(draw_rows(weights, 3, rng)) == [0, 1, 2]).all()


def test_each_distant_cluster_gets_one_seed():
    clusters, rng = np.arange(40) % 4, np.random.default_rng(0)
    points = 1e4 * clusters + rng.random(40)

    def nearest(seeds):
        regrets = (points[seeds, None] - points) ** 2
        return regrets.argmin(axis=1), regrets.min(axis=1)

    seeds, groups = k_means_plus_plus(nearest, np.ones((5, 40)), 4, rng, Deadline())
    assert (np.take_along_axis(clusters[seeds], groups, axis=1) == clusters).all()


def test_an_exchange_dissolves_a_twin_and_founds_at_the_outlier():
    regrets = (np.array([0.0, 0, 5, 9])[:, None] - [0, 0, 5]) ** 2
    dissolved, founder = choose_exchange(Choices.of(regrets.T[None]), 3, np.random.default_rng(0))
    assert dissolved[0] in (0, 1)
    assert founder[0] == 3
