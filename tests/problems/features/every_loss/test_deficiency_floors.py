"""Each guard of a floor under the deficiency, against a point that is made to break it."""

import numpy as np
import pytest

from lecam import SolverError, learn_features
from lecam.core.settings import Deadline
from lecam.problems.features.every_loss import floor, two_labels

PURE = np.diag([0.4, 0.3, 0.2, 0.1])
"""Two features name two labels, so the deficiency is at least 2 * (0.2 + 0.1)."""


@pytest.mark.parametrize("options", [{}, {"loss": "log"}])
def test_a_floor_above_a_maps_deficiency_is_an_error(options, monkeypatch):
    monkeypatch.setattr(floor, "_rank", lambda *_: 1.5)
    with pytest.raises(SolverError, match="one of them is false"):
        _ = learn_features(PURE, 2, floor=True, **options).deficiency


def test_the_closed_forms_on_pure_rows():
    assert floor._zero_one(PURE, 2) == pytest.approx(0.6)
    assert floor._rank(PURE, 2) == pytest.approx(0.3)
    assert floor._zero_one(PURE, 4) == floor._rank(PURE, 4) == 0


def test_with_too_many_sets_of_labels_the_likeliest_are_taken_to_be_named():
    masses = np.arange(1.0, 41) / 820
    assert floor._zero_one(np.diag(masses), 20) == pytest.approx(2 * masses[:20].sum())


def test_a_tight_floor_is_rounded_down():
    """Two even groups of four pure rows have deficiency 1."""
    found = learn_features(np.eye(4), 2, floor=True)
    assert 1e-12 < 1 - found.floor.value < 1e-9 and found.deficiency.value == pytest.approx(1)


@pytest.mark.parametrize("score", [50.0, np.nan, np.inf])
def test_the_relaxation_takes_no_score_outside_its_range(score, monkeypatch):
    def overstated(linear, deadline):
        values = np.zeros(len(linear.cost))
        values[:16] = np.where(linear.cost[:16] > 0, score, -score)
        return values, np.zeros(linear.matrix.shape[0])

    monkeypatch.setattr(floor, "solve_linear", overstated)
    assert 0 <= floor._relaxation(np.eye(4) / 4, 2, Deadline()) <= 1


def test_a_relaxation_that_is_not_solved_proves_nothing(monkeypatch):
    monkeypatch.setattr(floor, "solve_linear", lambda *_: None)
    assert floor._relaxation(PURE, 2, Deadline()) == 0


@pytest.mark.parametrize("seconds", [0, None])
def test_the_two_label_floor_is_not_the_best_map_so_far(seconds):
    """With one feature, the best imitation of [[3, 1], [1, 3]] / 8 errs by a half.

    Every split of that error between the labels is as good, so the search cannot close its bracket.
    """
    value = two_labels.best_two_label_map(np.array([[3, 1], [1, 3]]) / 8, 1, Deadline(seconds))[1]
    assert (0 if seconds == 0 else 0.4999) <= value < 0.5
