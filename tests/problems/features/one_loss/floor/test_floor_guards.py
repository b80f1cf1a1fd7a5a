"""Each guard of a floor under the gap, against a point that is made to break it."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from loss_cases import deal, make_loss

from lecam import (
    InformationLoss,
    SolverError,
    SquaredError,
    TiltedLoss,
    feature_gap,
    learn_features,
)
from lecam.core.arrays import EPS
from lecam.core.losses import BrierLoss, CostMatrix, LogLoss, as_loss
from lecam.core.settings import Deadline, Settings
from lecam.problems.features import learning
from lecam.problems.features.one_loss import actions, methods
from lecam.problems.features.one_loss.floor import boxes, bregman, floors, pool, spaces, work
from lecam.problems.features.one_loss.floor.bregman import Euclidean, as_points
from lecam.problems.features.spec import MapSpec
from lecam.solvers.run import Run

TABLE = np.random.default_rng(0).dirichlet(np.full(3, 2.0), 30) / 30
HELLINGER = InformationLoss("hellinger")


def least_gap(rows, loss):
    """Of two groups, by enumeration."""
    members = np.array(list(itertools.product((0, 1), repeat=len(rows))))
    risks = loss.risk(members @ rows) + loss.risk((1 - members) @ rows)
    return risks.min() - loss.risk(rows).sum()


def new_pool(space, k):
    return pool.Pool(space, np.arange(len(space.masses)) % k, k, work.WorkLimit(Settings()))


@pytest.mark.parametrize(
    ("owner", "name", "false", "options"),
    [
        (Euclidean, "closed_forms", lambda *_: [(0.5, "spectral")], {"loss": "brier"}),
        (pool.Pool, "floors", lambda _, savings: savings + 0.5, {"loss": "log"}),
        (floors, "_by_blocks", lambda *_: 0.5, {"loss": HELLINGER}),
        (floors, "_by_blocks", lambda *_: 0.5, {"loss": HELLINGER, "min_share": 0.49}),
        (methods._Grouping, "rounded_down", lambda *_: 0.5, {"loss": "log", "ordered": True}),
    ],
)
def test_a_floor_above_the_gap_is_an_error(owner, name, false, options, monkeypatch):
    monkeypatch.setattr(owner, name, false)
    with pytest.raises(SolverError, match="one of them is false"):
        learn_features(TABLE, 2, prove=True, **options)


@pytest.mark.parametrize("scale", [1e-30, 1.0, 1e30])
def test_a_floor_that_is_slightly_false_is_seen_in_any_units(scale):
    spec = MapSpec(2, TiltedLoss("log", [scale] * 3), ordered=True)
    run = methods.best_groups(TABLE, spec, Settings())
    run.prove(run.upper * (1 + 1e-9), methods.EXACT)
    with pytest.raises(SolverError):
        floors.prove_floor(TABLE, spec, run)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
@pytest.mark.parametrize("loss", ["log", "brier"])
def test_a_floor_has_the_units_of_its_loss(loss, scale):
    found = learn_features(TABLE, 2, loss=TiltedLoss(loss, [scale] * 3), prove=True)
    assert 0.99 <= found.gap_floor.value / (scale * learn_features(TABLE, 2, loss=loss).gap) < 1


@pytest.mark.parametrize(("dimension", "k"), [(1, 1), (1, 2), (2, 3), (3, 2), (3, 4)])
def test_the_remainder_spares_an_axis_for_each_centre_but_one(dimension, k):
    """Points at plus and minus r on each of six axes have variances r^2 / 6."""
    radii = np.arange(6.0, 0, -1)
    space = Euclidean.on_principal_axes(np.full(12, 1 / 12), np.r_[np.diag(radii), -np.diag(radii)])
    variances = radii**2 / 6
    assert dict(map(reversed, space.closed_forms(k))) == pytest.approx(
        {"spectral": variances[k - 1 :].sum()}
    )
    remainder = space.reduced(dimension, k, Settings()).remainder
    assert remainder == pytest.approx(variances[dimension + k - 1 :].sum())


def test_the_omitted_axes_cost_nothing_if_the_centres_can_span_them():
    """The corners of a simplex are their own centres."""
    space = as_points(np.diag([0.4, 0.3, 0.2, 0.1]), BrierLoss())
    assert space.reduced(1, 4, Settings()).remainder == 0


def test_merging_labels_raises_no_gap():
    table = np.random.default_rng(1).dirichlet(np.ones(80)).reshape(8, 10)
    part = as_points(table, LogLoss()).reduced(3, 2, Settings())
    merged = part.masses[:, None] * part.points
    assert 0 < least_gap(merged, LogLoss()) + part.remainder < least_gap(table, LogLoss())


@pytest.mark.parametrize("loss", [LogLoss(), BrierLoss()])
def test_closed_forms_are_below_the_gap_of_pure_and_of_mixed_rows(loss):
    for table in (np.eye(8) / 8, (np.eye(8) + 1) / 72):
        values = [value for value, _ in as_points(table, loss).closed_forms(2)]
        assert 0 < max(values) <= least_gap(table, loss) + 1e-15


@pytest.mark.parametrize("name", ["log", "brier", "tilted", "kernel", "plane"])
def test_a_map_has_the_same_gap_among_the_points_as_in_the_table(name):
    given = SquaredError([[0, 0], [3, 1], [1, 5]]) if name == "plane" else make_loss(name, 3)
    space, groups = as_points(TABLE, as_loss(given, TABLE.sum(axis=0), None)), np.arange(30) % 2
    regrets = space.regrets(space.best_centres(groups == np.arange(2)[:, None]))
    assert space.masses.sum() == pytest.approx(1)
    gap = space.unit * regrets[groups, np.arange(30)] @ space.masses
    assert gap == pytest.approx(feature_gap(TABLE, groups, given))


@pytest.mark.parametrize("far", [-1e6, 1e6])
def test_the_allowance_for_rounding_grows_with_the_farthest_point(far):
    space = Euclidean.on_principal_axes(np.full(3, 1 / 3), np.array([[0.0], [1], [far]]))
    assert space.rounding() >= spaces.ROUNDING * far**2


def test_the_allowance_for_rounding_grows_with_the_length_of_a_sum():
    n = 100_000
    space = bregman.Simplex(np.full(n, 1 / n), np.full((n, 2), 0.5))
    assert space.rounding() >= n * EPS * space.scale
    space = spaces.Actions(np.full((1, n), 1 / n), CostMatrix(np.tile([0, 1], (n, 1))), 1.0)
    assert 0 < space.table[1, 0] < 1 - n * EPS / 2


def test_a_tight_closed_form_is_rounded_down():
    floor = learn_features(np.eye(16), 2, loss="brier", prove=True).gap_floor
    assert floor.method == "spectral" and 1e-13 < 7 / 8 - floor.value < 1e-10


def test_blocks_share_out_the_rows_and_add_up_their_least_gaps(monkeypatch):
    blocks = []
    monkeypatch.setattr(
        floors, "best_groups", lambda *given: blocks.append(given[0]) or methods.best_groups(*given)
    )
    floor = learn_features(TABLE, 2, loss=HELLINGER, prove=True).gap_floor
    np.testing.assert_allclose(np.sort(np.vstack(blocks), axis=0), np.sort(TABLE, axis=0))
    loss = as_loss(HELLINGER, TABLE.sum(axis=0), None)
    assert 1e-16 < sum(least_gap(block, loss) for block in blocks) - floor.value < 1e-12


def test_one_block_proves_the_least_gap_and_no_more(monkeypatch):
    least = learn_features(TABLE[:10], 3, loss=HELLINGER).gap
    monkeypatch.setattr(learning, "best_groups", deal)
    found = learn_features(TABLE[:10], 3, loss=HELLINGER, prove=True)
    assert least - 1e-12 < found.gap_floor.value < least < found.gap / 2


def test_a_block_that_is_not_solved_exactly_adds_nothing(monkeypatch):
    monkeypatch.setattr(floors, "best_groups", deal)
    floor = learn_features(TABLE, 2, loss=HELLINGER, prove=True).gap_floor
    assert (floor.value, floor.method) == (0, "trivial")


def test_blocks_stop_at_the_limit_on_work(monkeypatch):
    whole = learn_features(TABLE, 2, loss=HELLINGER, prove=True).gap_floor.value
    monkeypatch.setattr(work, "DEFAULT_WORK", 1e8)
    assert 0 < learn_features(TABLE, 2, loss=HELLINGER, prove=True).gap_floor.value < whole


@pytest.mark.parametrize("options", [{"ordered": True}, {"min_share": 0.3}])
def test_each_constraint_alone_keeps_a_proof_from_replacing_the_map(options):
    """The best of all maps puts the first and last rows together, and they are light."""
    table, spec = np.array([[1, 0], [1, 9], [0, 9], [1, 0]]) / 21, MapSpec(2, LogLoss(), **options)
    run = Run(Settings())
    run.attain(feature_gap(table, groups := np.array([0, 0, 1, 1]), "log"), groups)
    floor = floors.prove_floor(table, spec, run)
    assert run.primal is groups and floor.method == "unconstrained"
    assert floor.value == pytest.approx(least_gap(table, LogLoss()))


def test_a_better_map_that_breaks_the_constraints_is_not_returned():
    table = np.random.default_rng(0).permutation(TABLE)
    light = learn_features(table, 3, loss="log", min_share=0.33, prove=True)
    stopped = learn_features(
        table, 3, loss="log", ordered=True, min_share=0.1, prove=True, time_limit=0
    )
    assert light.masses[light.masses > 0].min() >= 0.33 and (np.diff(stopped.groups) >= 0).all()
    for found in (light, stopped):
        assert (
            found.gap_floor.value
            < found.gap
            == pytest.approx(feature_gap(table, found.groups, "log"))
        )


@pytest.mark.parametrize("multiplier", [-5.0, 0.0, 0.3, 1e6, 1e17])
def test_any_multipliers_give_a_true_floor(multiplier):
    """Two actions of three are kept, so the least gap is the mass of the lightest label."""
    found = new_pool(spaces.Actions(np.diag([0.5, 0.3, 0.2]), CostMatrix(1 - np.eye(3)), 0.2), 2)
    found.multipliers = multiplier / found.space.masses
    found.refresh()
    assert found.estimate < 1
    if 0 < multiplier < 1:
        assert found.estimate == pytest.approx(multiplier)


def test_a_floor_allows_for_the_rounding_of_large_multipliers():
    found = new_pool(as_points(TABLE, BrierLoss()), 1)
    found.multipliers = np.full(len(TABLE), 1e6)
    found.refresh()
    assert found.gap - 1e-4 < found.estimate < found.gap - 1e-7


def test_multipliers_that_cancel_are_still_allowed_their_rounding():
    found = new_pool(as_points(TABLE, BrierLoss()), 1)
    found.multipliers = np.resize([1e9, -1e9], len(TABLE))
    assert found.floors(0.0) < -1e9 * spaces.ROUNDING


def test_regrets_of_actions_are_rounded_down_even_when_they_cancel():
    rows, costs = np.array([[0.1, 0.7]]), np.array([[1e8, 1e8 + 1], [1e8, 1e8 + 0.3]])
    space = spaces.Actions(rows, CostMatrix(costs), 1.0)
    exact = sum(
        Fraction(p) * (Fraction(b) - Fraction(a)) for p, (a, b) in zip(rows[0], costs, strict=True)
    )
    assert 1e-6 < exact - Fraction(space.table[1, 0] * space.masses[0]) < 1e-3


def test_a_rare_row_keeps_its_regret_and_a_forbidden_action_a_finite_one():
    costs = CostMatrix([[0, 1, np.inf], [1e9, 0, 0]])
    space = spaces.Actions(np.diag([1, 1e-9]), costs, 1.0)
    expected = [[0, 1], [1, 0], [spaces._CAP, 0]]
    np.testing.assert_allclose(space.table * space.masses, expected, rtol=1e-9)


def test_boxes_that_there_is_no_time_for_prove_nothing(monkeypatch):
    monkeypatch.setattr(boxes, "_BATCH_WORK", 0)
    space = as_points(TABLE, LogLoss())
    late = Run(Settings(deadline=Deadline(0)))
    found = boxes.Boxes(space, new_pool(space, 2), 0.0, np.inf).bound(space.whole(), late)
    assert np.isfinite(found[0]) and (found[1:] == -np.inf).all()


@pytest.mark.parametrize("loss", [LogLoss(), BrierLoss()])
def test_the_first_boxes_hold_every_centre_and_halves_lose_none(loss):
    space = as_points(np.r_[np.eye(3) / 6, TABLE / 2], loss)
    search, cells = boxes.Boxes(space, new_pool(space, 2), 0.0, np.inf), space.whole()
    centres = space.points
    if isinstance(space, bregman.Simplex):
        centres = np.sqrt(centres / centres.max(axis=1, keepdims=True))
    for _ in range(4):
        inside = (cells[0] <= centres[:, None]) & (centres[:, None] <= cells[1])
        assert inside.all(axis=2).any(axis=1).all()
        cells = search.split(cells)


def test_distances_that_no_points_have_are_allowed_for():
    """The ends of this path are too far apart, and the embedding lengthens its two steps."""
    distances = np.array([[0, 0.24, 1], [0.24, 0, 0.24], [1, 0.24, 0]])
    space = bregman._embed(np.full(3, 1 / 3), np.eye(3), distances)
    excess = ((space.points[:, None] - space.points) ** 2).sum(axis=2) - distances
    assert 1e-3 < excess.max() <= space.rounding()


def test_the_boxes_reach_a_forecast_that_is_all_but_certain():
    """Pure rows lose nothing at their own centres, where each saves its whole multiplier."""
    space = as_points(np.eye(3) / 3, LogLoss())
    found = new_pool(space, 3)
    found.multipliers = np.full(3, 0.1)
    search = boxes.Boxes(space, found, 0.0, np.inf)
    for side in 10.0 ** -np.arange(1, 9):
        assert (search.bound((np.eye(3), np.maximum(np.eye(3), side)), Run(Settings())) < 0).all()


def test_a_reduced_space_allows_for_the_rounding_of_the_whole_one(monkeypatch):
    """Twenty labels are too many to take whole, and this allowance is above any gap."""
    reduced = bregman.Simplex.reduced

    def with_little_rounding(*given):
        part = reduced(*given)
        part.scale = 1.0
        return part

    monkeypatch.setattr(bregman.Simplex, "reduced", with_little_rounding)
    monkeypatch.setattr(bregman.Simplex, "scale", 1 / spaces.ROUNDING)
    table = np.random.default_rng(0).dirichlet(np.ones(20), 14)
    assert learn_features(table, 2, loss="log", prove=True).gap_floor.value == 0


@pytest.mark.parametrize("min_share", [0, 0.01])
@pytest.mark.parametrize("loss", ["log", "zero-one"])
def test_a_local_search_does_not_pass_for_an_exact_one(loss, min_share, monkeypatch):
    monkeypatch.setattr(actions, "EXHAUSTIVE_WORK", 0)
    found = learn_features(TABLE, 2, loss=loss, min_share=min_share, prove=True)
    assert found.gap_floor.method == "lagrangian" and found.gap_floor.value < found.gap
