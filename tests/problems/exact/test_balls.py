"""The functions of balls from which bounds are built, against floats and grids."""

from fractions import Fraction

import numpy as np
import pytest
from flint import arb, fmpq

from lecam import Alpha
from lecam.core.divergences import NAMED
from lecam.problems.exact import arithmetic
from lecam.problems.exact.divergences import divergence
from lecam.problems.exact.forecasts import Prices, brier_risk
from lecam.problems.exact.reading import rational, rationals

INF = np.inf
FS = [*NAMED, Alpha(-0.5), Alpha(0.3), Alpha(1.5)]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("exponent", [-500, -400, -30, 0, 30, 400, 500])
def test_ends_are_rounded_outward(sign, exponent):
    value = sign * Fraction(10) ** exponent * Fraction(4, 3)
    with arithmetic.working_precision():
        lower, upper = arithmetic.round_down(rational(value)), arithmetic.round_up(rational(value))
    assert lower < value < upper
    assert not -400 <= exponent < 400 or upper - lower < 2 * abs(value) / 10**39


def test_a_wide_ball_keeps_its_width_and_an_unknown_one_proves_nothing():
    with arithmetic.working_precision():
        assert arithmetic.round_down(arb(3, 1)) <= 2 and arithmetic.round_up(arb(3, 1)) >= 4
        unknown = arb(-1).log()
        assert (arithmetic.round_down(unknown), arithmetic.round_up(unknown)) == (-INF, INF)
        assert arithmetic.round_up(fmpq(0)) == 0


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("exponent", [-10_000, 10_000])
def test_an_end_is_short_however_vast_or_tiny(sign, exponent):
    with arithmetic.working_precision():
        end = arithmetic.round_up(sign * arb(exponent).exp())
    assert len(str(end)) < 500


@pytest.mark.parametrize("f", FS, ids=str)
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_each_conjugate_is_that_of_its_g_and_each_g_that_of_the_name(f):
    exact, rough = divergence(f if isinstance(f, str) else rational(f.b)), NAMED.get(f, f)
    ratios = np.array([0.01, 0.3, 1, 1.2, 4, 50])
    assert np.allclose([float(exact.g(arb(t))) for t in ratios], rough.g(ratios))
    at_zero, near_zero = float(exact.g(arb(0))), rough.g(np.array([1e-100]))[0]
    assert at_zero == (INF if near_zero > 100 else pytest.approx(near_zero))
    assert exact.needs_full_support == (at_zero == INF)

    grid = np.geomspace(1e-12, 1e12, 24_001)
    heights = rough.g(grid)
    for v in np.arange(-5, 3, 0.25) + 0.1:
        most = (v * grid - heights).max()
        found = float(arithmetic.ceiling(exact.conjugate(rational(v))))
        assert found == INF if most > 1e6 else most - 1e-12 < found < most + 1e-4


@pytest.mark.parametrize("f", FS, ids=str)
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_empty_cells_and_unused_columns_in_an_information(f):
    """The last label has no mass, and only it uses the last action."""
    exact = divergence(f if isinstance(f, str) else rational(f.b))
    prior = arithmetic.balls(rationals(np.array([0.5, 0.5, 0])))
    for first in 0.25, 0:
        channel = np.array([[first, 1 - first, 0], [0.5, 0.5, 0], [0, 0, 1]])
        output = channel[:2, :2].mean(axis=0)
        ratios = np.maximum(channel[:2, :2] / output, 1e-100)
        truth = NAMED.get(f, f).g(ratios).mean(axis=0) @ output
        found = float(exact.information(prior, arithmetic.balls(rationals(channel))))
        assert found == (INF if truth > 10 else pytest.approx(truth))


def test_the_brier_risk_counts_each_column_that_any_label_uses():
    prior, channel = np.array([1, 1, 2]) / 4, np.array([[2, 0, 0], [1, 1, 0], [0, 2, 0]]) / 2
    risk = 3 / 8 * (1 - 5 / 9) + 5 / 8 * (1 - 17 / 25)
    assert float(brier_risk(rationals(prior), rationals(channel))) == pytest.approx(risk)


@pytest.mark.parametrize("b", [-3, -1.5, -1.3, 0, 2])
def test_a_forecast_that_is_not_the_largest_stops_at_the_bend(b):
    slope, w = 2, np.linspace(1e-9, 1 / 4, 10_001)
    most = (b * w + slope * w * w - w * np.log(w)).max()
    prices = Prices(np.full(2, fmpq(1)), rationals(np.array([b + 1.0, 9])), fmpq(slope))
    assert most - 1e-12 < float(prices.of_others(fmpq(1))) < most + 1e-8
