import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loss_cases import awkward_tables, make_loss, random_joint

from lecam import InputError, SquaredError, feature_path, learn_features
from lecam.core.arrays import sum_by_group
from lecam.core.inputs import as_joint
from lecam.core.losses import NAMED, as_loss
from lecam.core.settings import Settings
from lecam.problems.features.one_loss import methods, monotone
from lecam.problems.features.spec import MapSpec

TRENDS = [None, "increasing", "decreasing", "auto"]


def solve(table, k, loss, share, trend=None, ordered=True, **options):
    """The groups and their gap, once they are seen to meet the constraints."""
    table = as_joint(table).values
    bound = as_loss(loss, table.sum(axis=0), None)
    spec = MapSpec(k, bound, ordered=ordered, min_share=share, monotone=trend)
    run = methods.best_groups(table, spec, Settings.read(**options))
    groups = run.primal
    assert groups.max() < k
    assert not ordered or (np.diff(groups) >= 0).all()
    assert allowed(table, groups, loss, share - 1e-10, trend, 1e-12)
    return groups, run.upper


def allowed(table, groups, loss, share, trend, slack=0.0):
    merged = sum_by_group(table, groups, groups.max() + 1)
    values = loss.values if isinstance(loss, SquaredError) else np.arange(table.shape[1])
    steps = np.diff(merged @ values / merged.sum(axis=1))
    up, down = (steps >= -slack).all(), (steps <= slack).all()
    held = merged.sum(axis=1)
    return (
        held.min() >= share and dict(zip(TRENDS, [True, up, down, up or down], strict=True))[trend]
    )


def enumerate_cuts(table, k, loss, share, trend):
    table, n = table / table.sum(), len(table)
    bound = as_loss(loss, table.sum(axis=0), None)
    every = (c for size in range(k) for c in itertools.combinations(range(1, n), size))
    risks = {cuts: bound.risk(np.add.reduceat(table, [0, *cuts])).sum() for cuts in every}
    for cuts in sorted(risks, key=risks.get):
        groups = np.searchsorted(cuts, np.arange(n), side="right")
        if allowed(table, groups, loss, share - 1e-12, trend):
            return risks[cuts] - bound.risk(table).sum()
    raise AssertionError("One group is always allowed.")


def test_intervals_match_enumeration_on_500_small_tables(monkeypatch):
    for seed in range(500):
        monkeypatch.setattr(monotone, "DIRECT_PLACES", 80 * (seed % 3 == 0))
        rng = np.random.default_rng(seed)
        n, k, trend = rng.integers(2, 10), rng.integers(2, 6), TRENDS[seed % 4]
        name = rng.choice(["log", "log", "brier", "costs", "tilted", "squared"])
        m = 4 if name == "squared" else 2 if trend else rng.integers(2, 4)
        loss = SquaredError(rng.normal(size=m)) if name == "squared" else make_loss(name, m, seed)
        table = rng.integers(rng.choice([3, 30]), size=(n, m)).astype(float)
        table[~table.any(axis=1), 0] = 1
        share = rng.choice([0, 0.05, 0.1, 0.2, 0.3, 0.5])
        best = enumerate_cuts(table, k, loss, share, trend)
        gap = solve(table, k, loss, share, trend)[1]
        assert gap == pytest.approx(best, abs=1e-12), seed


def wavy(n, noise, seed=0):
    rng, x = np.random.default_rng(seed), np.linspace(0, 1, n)
    rates = 1 / (1 + np.exp(2 - 4 * x**3 - np.sin(9 * x) - noise * rng.normal(size=n)))
    return np.c_[1 - rates, rates] * (1.1 - x)[:, None]


@pytest.mark.parametrize("loss", ["log", SquaredError([5, 7])])
@pytest.mark.parametrize("noise", [0, 0.1, 2])
def test_hulls_that_are_replaced_by_tangents_lose_nothing(loss, noise, monkeypatch):
    monkeypatch.setattr(monotone, "HULL_EDGES", 2)
    monkeypatch.setattr(monotone, "DIRECT_PLACES", 0)
    table = wavy(70, noise)
    best = enumerate_cuts(table, 3, loss, 0.15, "increasing")
    assert solve(table, 3, loss, 0.15, "increasing")[1] == pytest.approx(best, abs=1e-12)


@pytest.mark.parametrize("noise", [0, 1])
def test_pruned_cells_with_a_least_share_match_the_quadratic_program(noise):
    table, loss = as_joint(wavy(700, noise)).values, NAMED["log"]
    best = np.full((7, 701), np.inf)
    best[:, 0] = 0
    for stop in range(1, 701):
        runs = np.cumsum(table[:stop][::-1], axis=0)[::-1]
        risks = np.where(runs.sum(axis=1) >= 0.11, loss.risk(runs), np.inf)
        best[1:, stop] = (best[:-1, :stop] + risks).min(axis=1)
    assert solve(table, 6, loss, 0.11)[1] == pytest.approx(best[-1, -1] - loss.risk(table).sum())


@pytest.mark.parametrize("name", ["log", "costs"])
def test_few_unordered_rows_match_every_partition(name):
    table, loss = random_joint(np.random.default_rng(2), 7, 3), make_loss(name, 3)
    bound = as_loss(loss, table.sum(axis=0), None)
    merged = np.eye(3)[list(itertools.product(range(3), repeat=7))].transpose(0, 2, 1) @ table
    held = merged.sum(axis=2)
    risks = bound.risk(merged).sum(axis=1)[((held == 0) | (held >= 0.3)).all(axis=1)]
    gap = solve(table, 3, loss, 0.3, ordered=False)[1]
    assert gap == pytest.approx(risks.min() - bound.risk(table).sum())


@pytest.mark.parametrize(("name", "m"), [("log", 2), ("log", 4), ("brier", 3), ("costs", 3)])
def test_the_search_with_a_least_share_comes_near_the_optimum(name, m, monkeypatch):
    table, loss = random_joint(np.random.default_rng(m), 12, m), make_loss(name, m)
    exact = solve(table, 4, loss, 0.2, ordered=False)[1]
    monkeypatch.setattr(methods, "EXHAUSTIVE_ROWS", 0)
    assert exact - 1e-12 <= solve(table, 4, loss, 0.2, ordered=False)[1] <= 1.02 * exact + 1e-12


@pytest.mark.parametrize(("trend", "ordered"), [("auto", True), (None, True), (None, False)])
def test_no_time_still_meets_the_constraints(trend, ordered):
    assert solve(wavy(500, 1), 8, "log", 0.1, trend, ordered, time_limit=0)[0].max() > 0


@settings(derandomize=True, deadline=None, max_examples=80)
@given(
    awkward_tables(max_rows=25),
    st.sampled_from(["log", "costs", "squared"]),
    st.sampled_from([0, 1e-9, 0.1, 0.5, 1]),
    st.sampled_from([*TRENDS, "unordered"]),
)
def test_awkward_tables(table, name, share, kind):
    m, ordered = table.shape[1], kind != "unordered"
    loss = SquaredError(np.arange(m) ** 2) if name == "squared" else make_loss(name, m)
    trend = kind if ordered and (m <= 2 or name == "squared") else None
    solve(table[as_joint(table).values.any(axis=1)], 4, loss, share, trend, ordered)


RISING = [[190, 10], [110, 90], [0, 0], [180, 20], [100, 100], [60, 140], [0, 30]]


def test_the_public_keywords_and_empty_rows():
    options = {"loss": "log", "ordered": True}
    assert learn_features(RISING, 4, monotone="auto", **options).cuts.tolist() == [1, 4, 6]
    assert learn_features(RISING, 4, monotone="decreasing", **options).cuts.tolist() == []
    path = feature_path(RISING, 4, monotone="increasing", min_share=0.1, **options)
    assert path.maps[-1].masses.min() >= 0.1


def test_a_share_that_is_met_exactly_is_met():
    table = [[9, 1], [1, 9]] * 5
    assert learn_features(table, 10, loss="log", ordered=True, min_share=0.1).gap == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_share": 0.1}, "min_share needs a loss"),
        ({"monotone": "auto", "ordered": True}, "monotone needs a loss"),
        ({"monotone": "auto", "loss": "log"}, "monotone needs groups that are intervals"),
        ({"monotone": "auto", "loss": "log", "ordered": True}, "monotone needs two labels"),
        ({"monotone": True, "loss": "log", "ordered": True}, "monotone must be one of"),
        ({"min_share": 5, "loss": "log"}, "min_share must be a fraction"),
    ],
)
def test_constraints_that_cannot_apply_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        learn_features(np.eye(3), 2, **options)
