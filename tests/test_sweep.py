"""The first problems of the sweep in `benchmarks/`, which raises at a false bracket."""

import pytest
from sweep import KINDS, check_one

PROBLEMS = 150


@pytest.mark.parametrize("kind", [kind for kind, (_, share) in KINDS.items() if share])
def test_brackets_hold_and_converge(kind):
    outcomes = [check_one(kind, seed) for seed in range(round(PROBLEMS * KINDS[kind][1]))]
    assert not [what for what, early, converged in outcomes if not (early or converged)]


@pytest.mark.parametrize("seed", [2036, 2141, 2536])
def test_a_steep_slope_does_not_magnify_rounding_into_the_bracket(seed):
    assert "slope" in check_one("constrained", seed)[0]


def test_a_rate_of_1e12_converges():
    assert check_one("rate", 2532) == ("distortion, reverse-chi2", False, True)


def test_a_joint_whose_rows_nearly_sum_to_one_is_verified():
    assert check_one("deficiency", 1887)[2]
