"""Proper losses on many labels, and squared error in space, against closed forms and ascent."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from certificates import G
from certificates import binary_entropy as h
from scipy.optimize import minimize_scalar
from sweep_forecasts import highest_gain

import lecam
from lecam import ConvergenceWarning, ProperLoss, SquaredError, distortion_bound, rate_distortion
from lecam.core.divergences import NAMED, Alpha
from lecam.figures import plot_atoms
from lecam.figures.canvas import new_figure


def by_rank(m):
    return 1 / np.arange(1, m + 1) / (1 / np.arange(1, m + 1)).sum()


def lagrangian(found):
    return found.value + found.slope * found.distortion


def overlap(one, other):
    return one.lower <= other.upper + 1e-12 and other.lower <= one.upper + 1e-12


@pytest.mark.parametrize(("m", "slope", "atoms"), [(10, 2.0, 1), (10, 3.0, 10), (120, 7.0, 120)])
def test_equally_likely_labels_have_one_forecast_each_or_none(m, slope, atoms):
    def cost(t):
        risk = 1 - t * t - (1 - t) ** 2 / (m - 1)
        return slope * risk + np.log(m) - h(t) - (1 - t) * np.log(m - 1)

    least = min(cost(1 / m), minimize_scalar(cost, bounds=(0.5, 1), options={"xatol": 1e-12}).fun)
    found = rate_distortion(np.ones(m), "brier", slope=slope)
    assert found.converged and found.lower <= least - slope * found.distortion + 1e-12
    assert lagrangian(found) == pytest.approx(least, abs=1e-6)
    assert found.output_prior == pytest.approx(np.full(atoms, 1 / atoms), abs=1e-3)


@pytest.mark.parametrize("f", G)
@pytest.mark.parametrize(("name", "m", "most"), [("brier", 9, 1), ("log", 7, 1), ("brier", 4, 5)])
def test_no_forecast_gains_at_the_dual_point(f, name, m, most):
    prior, tilt = by_rank(m), np.linspace(1, most, m)
    found = distortion_bound(prior, lecam.TiltedLoss(name, tilt), rate=0.2, f=f)
    assert found.converged and found.output_prior @ found.actions == pytest.approx(prior)
    gain = highest_gain(found, prior, name, tilt, f, np.random.default_rng(0))
    assert -1e-3 * (1 + found.slope) < gain <= 1e-12


@pytest.mark.parametrize("power", [0, 1])
@pytest.mark.parametrize("f", [*(f for f in NAMED.values() if f.smooth), Alpha(1.5), Alpha(3)])
def test_each_f_knows_where_it_bends(f, power):
    t, levels = np.geomspace(1e-6, 1e6, 500)[:, None], np.geomspace(1.1e-3, 1e3, 31)
    low, high = f.bends_between(levels, power)
    assert ((t**power * f.curvature(t) >= levels) == ((low <= t) & (t <= high))).all()


@pytest.mark.parametrize("m", [3, 12])
@pytest.mark.parametrize("goal", [{"rate": 0.05}, {"rate": 0.9}])
def test_the_brier_risk_as_a_users_loss_has_a_true_bracket(m, goal):
    known = distortion_bound(by_rank(m), "brier", **goal)
    with warnings.catch_warnings(action="ignore"):
        found = distortion_bound(by_rank(m), ProperLoss(lambda p: 1 - p @ p), **goal)
    assert overlap(found, known) and found.converged == (m == 3)
    assert found.lower > known.lower / 2 and found.upper < known.upper + 1e-3


def test_a_users_loss_at_its_least_distortion_on_many_labels():
    found = rate_distortion(np.ones(40), ProperLoss(lambda p: 1 - p @ p), 0.0)
    assert found.converged and found.value == pytest.approx(np.log(40))


@pytest.mark.parametrize("time_limit", [0, 0.01, 0.05])
def test_many_labels_stopped_early(time_limit):
    with warnings.catch_warnings(action="ignore"):
        found = rate_distortion(by_rank(100), "brier", slope=5, time_limit=time_limit)
    spent = 5 * found.distortion
    assert found.upper + spent >= 3.676187 and (not found.lower or found.lower + spent <= 3.676188)


@pytest.mark.parametrize(("d", "n"), [(2, 9), (3, 3)])
def test_independent_coordinates_add(d, n):
    x = np.linspace(-2, 2, n)
    p = np.exp(-x * x / 2) / np.exp(-x * x / 2).sum()
    places = np.indices([n] * d).reshape(d, -1).T
    line = rate_distortion(p, SquaredError(x), slope=1.5)
    space = rate_distortion(p[places].prod(axis=1), SquaredError(x[places] + 1e6), slope=1.5)
    assert space.converged and lagrangian(space) == pytest.approx(d * lagrangian(line), abs=2e-5)
    assert space.lower + 1.5 * space.distortion <= d * lagrangian(line) + 1e-12
    assert space.output_prior @ space.actions == pytest.approx(np.full(d, 1e6), abs=1e-6)


@pytest.mark.parametrize("f", ["mutual", "hellinger"])
@pytest.mark.parametrize("m", [3, 4, 7])
def test_the_corners_of_a_simplex_give_the_brier_loss(m, f):
    """Up to four of them lie in three dimensions."""
    known = distortion_bound(by_rank(m), "brier", rate=0.2, f=f)
    with warnings.catch_warnings(action="ignore" if m > 4 else "error"):
        found = distortion_bound(by_rank(m), SquaredError(np.eye(m)), rate=0.2, f=f)
    assert overlap(found, known) and found.upper < known.upper + 1e-4 and found.lower > 0.3


def test_more_than_three_dimensions_are_said_to_be_wide():
    points = np.random.default_rng(0).normal(size=(20, 5)) * [3, 3, 3, 0.3, 0.3]
    with pytest.warns(ConvergenceWarning, match="only known"):
        found = distortion_bound(np.ones(20), SquaredError(points), rate=1.0)
    assert found.upper - 0.2 < found.lower < found.upper


def test_points_are_matched_by_name_and_work_in_the_other_functions():
    frame = pd.DataFrame([[4.0, 2.0], [0.0, 0.0]], ["b", "a"])
    prior = pd.Series([3, 1], ["a", "b"])
    for points in frame, {"b": [4, 2], "a": [0, 0]}:
        loss = pickle.loads(pickle.dumps(SquaredError(points)))
        act = lecam.bayes_act(prior, loss)
        assert act.action == (1.0, 0.5) and act.risk == pytest.approx(20 * 3 / 16)
    assert lecam.minimax_risk([[1.0], [1.0]], SquaredError(frame)).value == pytest.approx(5)


def test_the_atoms_are_drawn():
    line = rate_distortion([1, 1, 1], SquaredError([-1, 0, 1]), slope=1.0)
    (stems,) = plot_atoms(line, new_figure().gca()).lines
    assert stems.get_xydata() == pytest.approx(np.c_[line.actions, line.output_prior])
    plane = rate_distortion([1, 1, 1], SquaredError([[0, 0], [0, 1], [3, 0]]), slope=1.0)
    (discs,) = plot_atoms(plane, new_figure().gca()).collections
    assert np.asarray(discs.get_offsets()) == pytest.approx(plane.actions)
    forecasts = rate_distortion(by_rank(4), "brier", 0.3)
    (image,) = plot_atoms(forecasts, new_figure().gca()).collections
    assert image.get_array().shape == forecasts.actions.shape
    listed = rate_distortion([1, 1], [[0, 1, 9], [1, 0, 9]], 0.1)
    (stems,) = plot_atoms(listed, new_figure().gca(), at=[5, 6, 7]).lines
    assert stems.get_xdata().tolist() == [5, 6]


def test_points_in_many_dimensions_start_from_few_seeds(monkeypatch):
    """Each of these points has an orthant to itself, which no grid with a corner there merges."""
    from lecam.problems.information.sources.points import PointSource

    sides, cells = [], PointSource._cells
    monkeypatch.setattr(PointSource, "_cells", lambda *a: sides.append(a[1]) or cells(*a))
    loss = lecam.SquaredError(np.random.default_rng(0).normal(size=(1800, 30)))
    with pytest.warns(lecam.ConvergenceWarning):
        lecam.distortion_bound(np.ones(1800), loss, rate=2, time_limit=0)
    assert 0 < len(sides) < 50
