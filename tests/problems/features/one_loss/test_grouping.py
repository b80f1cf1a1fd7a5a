import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loss_cases import LOSSES, awkward_tables, make_loss, random_joint

from lecam import InformationLoss, SquaredError, TiltedLoss, feature_gap, learn_features
from lecam.core.arrays import sum_by_group
from lecam.core.inputs import as_joint
from lecam.core.losses import NAMED, as_loss
from lecam.core.settings import Settings
from lecam.problems.features.one_loss import actions, methods
from lecam.problems.features.spec import MapSpec


def solve(table, k, loss, ordered=False, **options):
    bound, search = as_loss(loss, table.sum(axis=0), None), Settings.read(**options)
    run = methods.best_groups(table, MapSpec(k, bound, ordered=ordered), search)
    return run.primal, [*run.history[:-1], run.upper], not search.deadline.cut_short


def brute_force(table, k, loss):
    bound = as_loss(loss, table.sum(axis=0), None)
    maps = np.array(list(itertools.product(range(k), repeat=len(table) - 1)))
    encoders = np.eye(k)[np.pad(maps, ((0, 0), (1, 0)))]
    risks = bound.risk(encoders.transpose(0, 2, 1) @ table).sum(axis=1)
    return risks.min() - bound.risk(table).sum()


def quadratic_program(table, k, loss):
    bound = as_loss(loss, table.sum(axis=0), None)
    best = np.full((k + 1, len(table) + 1), np.inf)
    best[:, 0] = 0
    for stop in range(1, len(table) + 1):
        runs = bound.risk(np.cumsum(table[:stop][::-1], axis=0)[::-1])
        best[1:, stop] = (best[:-1, :stop] + runs).min(axis=1)
    return best[-1, -1] - bound.risk(table).sum()


def bumps(n, means):
    table = np.exp(-((np.linspace(-6, 6, n)[:, None] - means) ** 2) / 2)
    return table / table.sum()


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize(("n_labels", "k"), [(2, 2), (2, 4), (3, 2), (4, 3), (5, 4)])
def test_exact_methods_match_brute_force(name, n_labels, k):
    table = random_joint(np.random.default_rng(n_labels + k), 7, n_labels)
    loss = make_loss(name, n_labels)
    groups, history, finished = solve(table, k, loss)
    assert finished
    assert groups.max() < k
    assert feature_gap(table, groups, loss) == pytest.approx(history[-1], abs=1e-13)
    assert history[-1] == pytest.approx(brute_force(table, k, loss), abs=1e-13)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("n_labels", [2, 3])
def test_ordered_groups_match_every_choice_of_cuts(name, n_labels):
    table = random_joint(np.random.default_rng(n_labels), 9, n_labels)
    loss = make_loss(name, n_labels)
    groups, history, _ = solve(table, 3, loss, ordered=True)
    gaps = [
        feature_gap(table, np.searchsorted(cuts, np.arange(9), side="right"), loss)
        for cuts in itertools.combinations(range(1, 9), 2)
    ]
    assert (np.diff(groups) >= 0).all()
    assert history[-1] == pytest.approx(min(gaps), abs=1e-13)


@pytest.mark.parametrize("name", ["log", "tilted", "costs"])
@pytest.mark.parametrize("kind", ["sorted", "smooth", "noisy", "noise"])
@pytest.mark.parametrize("k", [2, 7])
def test_pruned_programs_match_the_quadratic_one(name, kind, k):
    rng = np.random.default_rng(k)
    table = {
        "sorted": bumps(500, [-1, 1]),
        "smooth": bumps(1100, [-2, 0, 3]),
        "noisy": bumps(600, [-2, 0, 3]) * rng.uniform(0.5, 1.5, (600, 3)),
        "noise": random_joint(rng, 300, 2),
    }[kind]
    table, loss = table / table.sum(), make_loss(name, table.shape[1])
    _, history, finished = solve(table, k, loss, ordered=True)
    assert finished
    assert history[-1] == pytest.approx(quadratic_program(table, k, loss), abs=1e-12)


@pytest.mark.parametrize("tilt", [None, [1, 9, 2, 1, 4]])
@pytest.mark.parametrize("ordered", [False, True])
def test_groups_for_squared_error_are_exact_at_any_offset(tilt, ordered):
    table, values = random_joint(np.random.default_rng(0), 8, 5), np.array([3, -1, 0, 8, 5])
    near, far = (SquaredError(values + offset) for offset in (0, 1e15))
    near, far = (loss if tilt is None else TiltedLoss(loss, tilt) for loss in (near, far))
    best = (quadratic_program if ordered else brute_force)(table, 3, near)
    assert solve(table, 3, far, ordered=ordered)[1][-1] == pytest.approx(best, rel=1e-12)


def test_outliers_do_not_hide_the_differences_between_other_means():
    loss = SquaredError([-1e12, 0, 1, 5, 6, 7, 1e12])
    assert learn_features(np.eye(7), 4, loss=loss).groups.tolist() == [0, 1, 1, 2, 2, 2, 3]


@pytest.mark.parametrize("concentration", [0.03, 1])
def test_no_single_move_improves_the_compiled_search(concentration):
    table = random_joint(np.random.default_rng(0), 300, 6, concentration)
    table, loss = table[table.any(axis=1)], NAMED["log"]
    groups = solve(table, 5, "log")[0]
    sums = sum_by_group(table, groups, 5)
    saved = loss.risk(sums[groups]) - loss.risk(np.maximum(sums[groups] - table, 0))
    added = loss.risk(sums + table[:, None]) - loss.risk(sums)
    added[np.arange(len(table)), groups] = np.inf
    assert (saved - added.min(axis=1)).max() < 1e-9


@pytest.mark.parametrize("loss", [None, "log", "zero-one"])
def test_rows_that_hold_one_class_each_stay_apart(loss):
    assert learn_features([[20, 0], [0, 20]], 2, loss=loss).groups.tolist() == [0, 1]


def test_far_tails_survive_in_the_sums_of_runs():
    table, loss = bumps(60, [-4, 4]), InformationLoss("reverse-kl")
    assert solve(table, 5, loss)[1][-1] == pytest.approx(quadratic_program(table, 5, loss))


@pytest.mark.parametrize("name", LOSSES)
def test_local_searches_find_the_exhaustive_optimum(name, monkeypatch):
    table, loss = random_joint(np.random.default_rng(5), 12, 5, 0.3), make_loss(name, 5)
    exact = solve(table, 3, loss)[1][-1]
    monkeypatch.setattr(methods, "EXHAUSTIVE_ROWS", 0)
    assert solve(table, 3, loss)[1][-1] == pytest.approx(exact, abs=1e-12)
    monkeypatch.setattr(actions, "EXHAUSTIVE_WORK", 0)
    assert solve(table, 3, loss)[1][-1] == pytest.approx(exact, abs=1e-12)


def test_search_on_a_large_table_is_as_good_as_the_best_runs():
    table = bumps(1500, [-3, -1, 1, 3])
    shuffled = np.random.default_rng(0).permutation(table)
    assert solve(shuffled, 6, "log")[1][-1] <= 1.001 * solve(table, 6, "log", ordered=True)[1][-1]


def test_forbidden_actions_are_avoided(monkeypatch):
    table = np.random.default_rng(1).random((8, 3)) * (np.arange(24).reshape(8, 3) % 4 > 0)
    table /= table.sum()
    loss = [[0, np.inf, 1, 3, 0.1], [np.inf, 0, 1, 3, 2], [1, 1, np.inf, 3, 2]]
    monkeypatch.setattr(methods, "EXHAUSTIVE_ROWS", 0)
    assert solve(table, 2, loss)[1][-1] == pytest.approx(brute_force(table, 2, loss))
    ordered = solve(table, 3, loss, ordered=True)[1][-1]
    assert ordered == pytest.approx(quadratic_program(table, 3, loss))


@pytest.mark.parametrize("loss", ["log", "brier"])
def test_the_number_of_jobs_changes_nothing(loss):
    from joblib import parallel_config

    table = random_joint(np.random.default_rng(0), 300, 5)
    with parallel_config(backend="threading"):
        assert np.array_equal(solve(table, 6, loss)[0], solve(table, 6, loss, n_jobs=2)[0])


@pytest.mark.parametrize("name", ["log", "costs"])
@pytest.mark.parametrize(("n_labels", "ordered"), [(2, False), (9, True), (9, False)])
def test_no_time_still_gives_groups(name, n_labels, ordered, monkeypatch):
    monkeypatch.setattr(actions, "EXHAUSTIVE_WORK", 0)
    table, loss = random_joint(np.random.default_rng(0), 400, n_labels), make_loss(name, n_labels)
    groups, history, finished = solve(table, 3, loss, time_limit=0, ordered=ordered)
    assert not finished
    assert groups.max() < 3
    assert history[-1] == pytest.approx(feature_gap(table, groups, loss))


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    awkward_tables(max_rows=30),
    st.sampled_from([name for name in LOSSES if name != "spherical"]),
    st.integers(1, 5),
    st.booleans(),
)
def test_awkward_tables(table, name, k, ordered):
    table = as_joint(table).values
    table, loss = table[table.any(axis=1)], make_loss(name, table.shape[1])
    groups, history, finished = solve(table, k, loss, ordered=ordered)
    assert finished
    assert sum_by_group(table, groups, k).shape == (k, table.shape[1])
    assert history == sorted(history, reverse=True)
    assert history[-1] == pytest.approx(feature_gap(table, groups, loss), abs=1e-12)
    runs = quadratic_program(table, k, loss)
    assert history[-1] == pytest.approx(runs, abs=1e-12) if ordered else history[-1] <= runs + 1e-9


def test_swaps_end_when_rounding_leaves_a_negative_regret():
    settings = Settings.read(time_limit=5)
    run = actions.swap_actions(1 - np.eye(3, 2) - 1e-16, np.array([0, 2]), settings)
    assert sorted(run.primal) == [0, 1] and not settings.deadline.cut_short
