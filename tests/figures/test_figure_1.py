import pytest

from lecam.figures.figure_1 import figure_1


def test_the_learnt_maps_give_the_papers_four_numbers():
    cut, tilted = figure_1().rows
    assert cut[1:3] == pytest.approx((0.629, 1.075), abs=0.03)
    assert tilted[1:3] == pytest.approx((0.698, 0.325), abs=0.03)
    assert (cut[-1], tilted[-1]) == ("x = 0.0", "x = -1.2 1.2")
