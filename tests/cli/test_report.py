"""A printed bound is still a bound."""

import math
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pytest

from lecam.cli.report import as_floor, round_down, round_up, rounded


@pytest.mark.parametrize("value", [2 / 3, 1 / 3, -2 / 3, -1 / 3, 2e-20 / 3])
def test_printed_ends_are_rounded_outward(value):
    assert float(round_down(value)) < value < float(round_up(value))
    assert float(round_up(value)) == pytest.approx(float(round_down(value)), rel=1e-8, abs=0)


def certified(lower, upper, converged=True):
    return SimpleNamespace(value=lower, lower=lower, upper=upper, converged=converged)


def test_a_bracket_is_scaled_and_then_rounded():
    assert rounded(certified(2, 4), 3).bracket == "in [0.66, 1.34]"


@pytest.mark.parametrize(
    ("lower", "upper", "text"),
    [
        (0.2999999992, 0.3000000004, "0.3 +/- 8e-10"),
        (0.1234561, 0.1234564, "0.123456 +/- 4e-07"),
        (0.0, 3e-9, "0 +/- 3e-09"),
        (0.25, 0.25, "0.25 +/- 0"),
        (0.21234, 0.34567, "0.21 in [0.21, 0.35]"),
        (1.0, math.inf, "1 in [1, inf]"),
        (math.inf, math.inf, "inf in [inf, inf]"),
    ],
)
def test_a_value_has_the_digits_that_its_bracket_supports(lower, upper, text):
    assert str(rounded(certified(lower, upper))) == text


def test_a_rounded_bracket_holds_as_printed():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        lower = float(rng.normal() * 10.0 ** rng.integers(-12, 12))
        upper = lower + abs(lower) * float(rng.random() * 10.0 ** rng.integers(-17, 2))
        value, bracket = rounded(certified(lower, upper, rng.random() < 0.8))
        if bracket.startswith("in"):
            low, high = map(Decimal, bracket[4:-1].split(","))
        else:
            low, high = (Decimal(value) + sign * Decimal(bracket[4:]) for sign in (-1, 1))
        assert low <= Decimal(repr(lower)) and Decimal(repr(upper)) <= high


def test_a_floor_that_was_rounded_up_says_so():
    assert as_floor(certified(0.2999999992, 0.3000000004)) == "0.3 (+/- 8e-10)"
    assert as_floor(certified(0.2999, 0.9, converged=False)) == "0.29"
