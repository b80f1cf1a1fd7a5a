import itertools
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loss_cases import LOSSES, awkward_tables, deal, make_loss, random_joint

from lecam import InformationLoss, InputError, SquaredError, TiltedLoss, feature_gap, learn_features
from lecam.problems.features import learning
from lecam.problems.features.one_loss import actions
from lecam.problems.features.one_loss.floor import boxes, work


def clouds(n_rows, n_labels, seed=0):
    return np.random.default_rng(seed).dirichlet(np.full(n_labels, 2.0), n_rows)


def share(found):
    return found.gap_floor.value / found.gap


@pytest.mark.parametrize("name", ["log", "brier", "tilted", "kernel", "tilted log", "mutual"])
def test_nearly_all_of_the_gap_is_proved(name):
    others = {"tilted log": TiltedLoss("log", [1, 30, 0.2]), "mutual": InformationLoss()}
    table, loss = clouds(60, 3), others.get(name) or make_loss(name, 3)
    found = learn_features(table, 3, loss=loss, prove=True)
    assert 0.99 <= share(found) <= 1 and found.gap_floor.method == "lagrangian"
    assert found.gap == pytest.approx(feature_gap(table, found.groups, loss))


@pytest.mark.parametrize("name", ["log", "brier", "costs", "zero-one"])
def test_better_centres_go_back_to_the_search(name, monkeypatch):
    table, loss = random_joint(np.random.default_rng(1), 12, 4), make_loss(name, 4)
    least = learn_features(table, 3, loss=loss).gap
    monkeypatch.setattr(learning, "best_groups", deal)
    found = learn_features(table, 3, loss=loss, prove=True)
    assert found.history[0] > found.history[-1] == found.gap == pytest.approx(least)
    assert found.gap == pytest.approx(feature_gap(table, found.groups, loss))
    assert 0.9 * least <= found.gap_floor.value <= least


@settings(derandomize=True, deadline=None, max_examples=60)
@given(awkward_tables(9, 5), st.sampled_from(LOSSES), st.integers(2, 4), st.floats(5, 8))
def test_no_floor_passes_the_optimum_wherever_it_stops(table, name, k, digits):
    loss = make_loss(name, table.shape[1])
    least = learn_features(table, k, loss=loss).gap
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learning, "best_groups", deal)
        patch.setattr(work, "DEFAULT_WORK", 10**digits)
        assert 0 <= learn_features(table, k, loss=loss, prove=True).gap_floor.value <= least


def test_more_effort_never_lowers_the_floor(monkeypatch):
    values = []
    for amount in (1, 3e7, 1e8, 3e8):
        monkeypatch.setattr(work, "DEFAULT_WORK", amount)
        values.append(share(learn_features(clouds(80, 4), 3, loss="log", prove=True)))
    assert values == sorted(values) and values[0] < 0.5 < 0.9 < values[-1]


def test_the_floor_holds_with_no_time_and_with_little_memory(monkeypatch):
    table = clouds(80, 4)
    best = learn_features(table, 2, loss="log", prove=True)
    stopped = learn_features(table, 2, loss="log", prove=True, time_limit=0)
    assert 0 < stopped.gap_floor.value < best.gap_floor.value and not stopped.finished
    monkeypatch.setattr(boxes.Boxes, "max_open_cells", 400)
    monkeypatch.setattr(work, "DEFAULT_WORK", 3e8)
    cramped = learn_features(table, 2, loss="log", prove=True)
    assert stopped.gap_floor.value < cramped.gap_floor.value <= best.gap and cramped.finished


@pytest.mark.parametrize(
    ("shape", "loss", "options"),
    [
        ((300, 2), "log", {}),
        ((12, 5), "brier", {}),
        ((300, 5), "zero-one", {}),
        ((300, 5), SquaredError(np.arange(5)), {}),
        ((300, 5), "log", {"ordered": True}),
        ((40, 2), "log", {"ordered": True, "monotone": "auto", "min_share": 0.1}),
    ],
)
def test_an_exact_search_is_its_own_floor(shape, loss, options):
    found = learn_features(clouds(*shape), 3, loss=loss, prove=True, **options)
    assert found.gap_floor.value == found.gap > 0 and found.gap_floor.method == "exact"


@pytest.mark.parametrize(("shape", "ordered"), [((500, 2), False), ((500, 4), True)])
def test_an_exact_search_that_is_stopped_proves_nothing_false(shape, ordered):
    table, options = clouds(*shape), {"loss": "log", "ordered": ordered}
    stopped = learn_features(table, 4, prove=True, time_limit=0, **options)
    assert stopped.gap_floor.value <= learn_features(table, 4, **options).gap < stopped.gap


def test_a_least_share_gets_the_floor_of_all_maps():
    table = clouds(40, 2)
    found = learn_features(table, 5, loss="log", min_share=0.24, prove=True)
    assert found.gap_floor.value == learn_features(table, 4, loss="log").gap < found.gap
    assert found.gap_floor.method == "unconstrained" and found.masses[:4].min() >= 0.24


def brier_optimum(counts, k):
    """By enumeration, in rational arithmetic."""

    def score(rows):
        sums = [sum(map(int, column)) for column in rows.T]
        return Fraction(sum(s * s for s in sums), sum(sums) or 1)

    maps = map(np.array, itertools.product(range(k), repeat=len(counts)))
    kept = max(sum(score(counts[groups == z]) for z in range(k)) for groups in maps)
    return (sum(score(row[None]) for row in counts) - kept) / int(counts.sum())


@pytest.mark.parametrize("base", [10**4, 10**6, 10**8, 10**10])
@pytest.mark.parametrize("exact", [True, False])
def test_rounding_is_allowed_for_when_the_posteriors_nearly_agree(base, exact, monkeypatch):
    counts = base + np.random.default_rng(base).integers(10, size=(7, 3))
    if not exact:
        monkeypatch.setattr(learning, "best_groups", deal)
    floor = learn_features(counts, 2, loss="brier", prove=True).gap_floor
    assert Fraction(floor.value) <= brier_optimum(counts, 2)


@pytest.mark.parametrize(("offset", "penalty"), [(0, np.inf), (2.0**45, np.inf), (0, 1e15)])
def test_costs_with_offsets_and_forbidden_actions(offset, penalty, monkeypatch):
    rng = np.random.default_rng(0)
    table = rng.poisson(0.5, (60, 8)) + np.eye(8)[rng.integers(8, size=60)]
    forbidden = (rng.random((8, 14)) < 0.2) & (np.arange(14) > 0)
    costs = rng.integers(20, size=(8, 14)).astype(float)
    least = learn_features(table, 4, loss=np.where(forbidden, np.inf, costs)).gap
    monkeypatch.setattr(actions, "EXHAUSTIVE_WORK", 0)
    loss = np.where(forbidden, penalty, costs) + offset
    found = learn_features(table, 4, loss=loss, prove=True)
    assert 0.9 * least <= found.gap_floor.value <= least == pytest.approx(found.gap)


@pytest.mark.parametrize(("loss", "least"), [("log", np.log(8)), ("brier", 7 / 8)])
def test_closed_forms_are_tight_for_pure_rows(loss, least):
    """Four even groups of 32 labels are best."""
    found = learn_features(np.eye(32), 4, loss=loss, prove=True)
    assert least * (1 - 1e-9) <= found.gap_floor.value <= least


@pytest.mark.parametrize("loss", ["log", "brier"])
def test_many_labels_are_approached_through_few(loss, monkeypatch):
    """Splitting each label into ten equal parts changes no log gap, and divides Brier's by ten."""
    monkeypatch.setattr(work, "DEFAULT_WORK", 5e8)
    few = clouds(50, 4)
    least = learn_features(few, 3, loss=loss).gap / (1 if loss == "log" else 10)
    found = learn_features(np.repeat(few, 10, axis=1), 3, loss=loss, prove=True)
    assert 0.9 * least <= found.gap_floor.value <= least


def test_any_loss_has_a_floor_from_blocks_of_rows():
    found = learn_features(clouds(30, 4), 2, loss=InformationLoss("hellinger"), prove=True)
    assert 0.5 < share(found) < 1 and found.gap_floor.method == "blocks"


def test_the_option_and_the_field():
    table = clouds(20, 3)
    with pytest.raises(InputError, match="prove needs a loss"):
        learn_features(table, 2, prove=True)
    plain = learn_features(table, 2, loss="log", floor=True)
    both = learn_features(table, 2, loss="log", floor=True, prove=True, n_jobs=2)
    assert plain.gap_floor is None and both.floor.value == plain.floor.value
    assert pickle.loads(pickle.dumps(both)).gap_floor.value == both.gap_floor.value
    assert f"gap_floor={both.gap_floor.value:.9g}" in repr(both)


@pytest.mark.parametrize("seed", range(4))
def test_a_gap_that_drowns_in_a_heavy_rows_risk_raises_no_alarm(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    table, costs = np.r_[rng.random((1, 4)) * 1e14, np.eye(4)], rng.random((4, 9))
    monkeypatch.setattr(learning, "best_groups", deal)
    found = learn_features(table, 2, loss=costs, prove=True)
    assert 0 <= found.gap_floor.value <= found.gap < 1e-13
