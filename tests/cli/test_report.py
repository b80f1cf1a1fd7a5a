"""A printed bound is still a bound."""

from types import SimpleNamespace

import pytest

from lecam.cli.report import format_bracket, round_down, round_up


@pytest.mark.parametrize("value", [2 / 3, 1 / 3, -2 / 3, -1 / 3, 2e-20 / 3])
def test_printed_ends_are_rounded_outward(value):
    assert float(round_down(value)) < value < float(round_up(value))
    assert float(round_up(value)) == pytest.approx(float(round_down(value)), rel=1e-8, abs=0)


def test_a_bracket_is_scaled_and_then_rounded():
    assert format_bracket(SimpleNamespace(lower=2, upper=4), 3) == "[0.666666666, 1.33333334]"
