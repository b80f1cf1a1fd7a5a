"""The search for the map of least deficiency, its floors and its path."""

import pickle
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from certificates import check_deficiency

from lecam import InputError, feature_deficiency, feature_path, learn_features
from lecam.core.settings import Deadline, Settings
from lecam.problems.features.every_loss import floor
from lecam.solvers.run import Run


def random_joint(seed, n, m):
    return np.random.default_rng(seed).dirichlet(np.full(n * m, 0.7)).reshape(n, m)


def gaussians(n, means):
    joint = np.exp(-((np.linspace(-5, 5, n)[:, None] - means) ** 2) / 2)
    return joint / joint.sum()


@pytest.mark.parametrize(("n", "m", "k"), [(7, 3, 2), (5, 4, 3), (6, 2, 3)])
def test_tiny_tables_match_brute_force_and_the_floor_is_below(n, m, k):
    joint = random_joint(n, n, m)
    joint[1] = 0.3 * joint[0]
    best = min(feature_deficiency(joint, (0, *g)).value for g in product(range(k), repeat=n - 1))
    assert learn_features(joint, k).deficiency.value == pytest.approx(best, abs=2e-8)
    soft = learn_features(joint, k, hard=False, floor=True)
    assert 0 < soft.floor.value <= soft.deficiency.value <= best + 2e-8


@pytest.mark.parametrize(("n", "k", "exhaustive"), [(9, 3, True), (24, 3, False)])
def test_ordered_groups_match_brute_force(n, k, exhaustive, monkeypatch):
    if not exhaustive:
        monkeypatch.setattr("lecam.problems.features.every_loss.hard_maps._MAX_CANDIDATES", 0)
    joint = gaussians(n, [-2, 0, 1.5])
    maps = (np.digitize(np.arange(n), cuts) for cuts in combinations(range(1, n), k - 1))
    best = min(feature_deficiency(joint, groups).value for groups in maps)
    found = learn_features(joint, k, ordered=True)
    assert found.deficiency.value == pytest.approx(best, abs=2e-8)
    assert np.array_equal(found.groups, np.digitize(np.arange(n), found.cuts))


@pytest.mark.parametrize("seed", range(3))
def test_the_local_search_finds_the_exhaustive_optimum(seed, monkeypatch):
    joint = random_joint(seed, 11, 4)
    best = learn_features(joint, 3).deficiency.value
    monkeypatch.setattr("lecam.problems.features.every_loss.hard_maps._MAX_CANDIDATES", 0)
    assert learn_features(joint, 3).deficiency.value <= 1.005 * best


@pytest.mark.parametrize("k", [2, 3, 6])
@pytest.mark.parametrize("joint", [gaussians(80, [-1, 1]), np.floor(99 * random_joint(0, 30, 2))])
def test_two_labels_are_solved_globally(joint, k):
    soft = learn_features(joint, k, hard=False, floor=True)
    assert soft.floor.method == "two-label"
    assert 0 <= soft.deficiency.value - soft.floor.value < 2e-7
    # Halving a label changes no deficiency, but hides the table from the two-label method.
    disguised = learn_features(joint @ [[1, 0, 0], [0, 0.5, 0.5]], k, hard=False).deficiency.value
    assert soft.floor.value <= disguised <= 1.05 * soft.floor.value


@pytest.mark.parametrize("hard", [True, False])
def test_the_search_beats_the_alternation_and_both_are_certified(hard):
    joint = random_joint(5, 40, 4)
    found = [learn_features(joint, 3, hard=hard, method=m) for m in ("auto", "alternating")]
    for one in found:
        check_deficiency(one.deficiency, joint, one.encoder.T @ joint)
        assert (np.diff(one.history) <= 0).all() and one.history[-1] == one.deficiency.value
        assert np.isin(one.encoder, (0, 1)).all() or not hard
        assert one.finished and one.gap is None
    assert found[0].deficiency.value <= found[1].deficiency.value + 1e-8


def test_planted_groups_are_found_through_the_coarse_levels():
    rng = np.random.default_rng(0)
    planted = np.r_[0:4, rng.integers(4, size=2500)]
    joint = (np.eye(5)[planted] + 0.2) * rng.uniform(0.9, 1.1, (2504, 5))
    found = learn_features(joint, 4, floor=True)
    assert np.array_equal(found.groups, planted)
    assert 0 <= found.floor.value <= found.deficiency.value
    assert learn_features(joint, 2, floor=True).floor.value > 0.3


def test_workers_do_not_change_the_result():
    joint = random_joint(6, 60, 4)
    one, two = (learn_features(joint, 4, hard=False, n_jobs=n) for n in (1, 2))
    assert np.array_equal(one.encoder, two.encoder)


def test_a_time_limit_returns_a_certified_map():
    joint = random_joint(7, 300, 5)
    early = learn_features(joint, 5, time_limit=0)
    check_deficiency(early.deficiency, joint, early.encoder.T @ joint)
    assert not early.finished


def test_enough_features_lose_nothing_and_groups_go_by_first_row():
    frame = pd.DataFrame([[1, 9], [5, 5], [0, 0], [2, 18], [9, 1], [1, 1]], index=list("uvwxyz"))
    found = learn_features(frame, 5)
    assert found.mapping == {"u": 0, "v": 1, "w": 1, "x": 0, "y": 2, "z": 1}
    assert found.encoder.shape == (6, 5) and found.deficiency.value < 1e-15
    assert found.log_likelihood_ratios[2] == pytest.approx([0, np.log((1 / 34) / (9 / 18))])


def test_with_a_loss_the_deficiency_waits_until_it_is_read():
    joint = random_joint(8, 30, 3)
    found = pickle.loads(pickle.dumps(learn_features(joint, 3, loss="log")))
    assert "deficiency" not in vars(found) and "gap=" in repr(found)
    check_deficiency(found.deficiency, joint, found.encoder.T @ joint)


@pytest.mark.parametrize("options", [{}, {"hard": False}, {"ordered": True}, {"loss": "brier"}])
def test_the_path_never_rises_and_ends_at_zero(options):
    joint = random_joint(9, 5, 3)
    path = feature_path(joint, 7, **options)
    values = path.deficiencies if path.gaps is None else path.gaps
    assert (np.diff(values) <= 0).all() and values[0] > 0.01 and values[4] < 1e-12
    for k, found in zip(path.n_features, path.maps, strict=True):
        assert found.encoder.shape == (5, k)
        check_deficiency(found.deficiency, joint, found.encoder.T @ joint)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_features": 0}, "n_features must be a whole number"),
        ({"n_features": 2.5}, "n_features must be a whole number"),
        ({"n_features": 10**9}, "limit"),
        ({"method": "k-means"}, "method must be one of"),
        ({"method": "alternating", "loss": "log"}, "neither a loss"),
        ({"hard": False, "ordered": True}, "Ordered groups are hard"),
        ({"solver": "blahut-arimoto"}, "cannot take"),
        ({"random_state": "seven"}, "random_state"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_settings_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        learn_features(np.eye(3), **{"n_features": 2, **options})


@pytest.mark.parametrize("bound", [floor._zero_one, floor._rank, floor._relaxation])
def test_each_floor_is_below_a_map_that_exists(bound):
    more = [Deadline()] if bound is floor._relaxation else []
    assert bound(np.eye(4) / 4, 2, *more) <= 1 + 1e-12
    joint = np.diag([0.7, 0.2, 0.05, 0.05]) + 0.001
    best = feature_deficiency(joint, [0, 1, 1, 1]).upper
    assert 0 < bound(joint / joint.sum(), 2, *more) <= best


def test_a_two_label_floor_stopped_early_still_holds():
    joint = gaussians(80, [-1, 1])
    best = learn_features(joint, 3, hard=False).deficiency.upper
    run = Run(Settings(deadline=Deadline(0)))
    floor.prove_floors(joint, 3, run)
    assert 0 <= run.lower <= best


def test_the_relaxation_holds_whatever_point_the_solver_gives(monkeypatch):
    joint = np.diag([0.91, 0.03, 0.03, 0.03])

    def one_large_saving(linear, deadline):
        values = np.zeros(len(linear.cost))
        values[:16] = linear.cost[:16] > 0.5
        return values, np.zeros(linear.matrix.shape[0])

    monkeypatch.setattr(floor, "solve_linear", one_large_saving)
    assert floor._relaxation(joint, 2, Deadline()) <= feature_deficiency(joint, [0, 1, 1, 1]).upper


def test_a_mapping_over_repeated_names_is_refused():
    found = learn_features(pd.DataFrame([[9, 1], [1, 9], [8, 2]], list("aab")), 2)
    assert found.groups.tolist() == [0, 1, 0]
    with pytest.raises(InputError, match="More than one row is named 'a'"):
        _ = found.mapping


def test_a_table_too_large_for_an_encoder_is_searched_coarsely(monkeypatch):
    monkeypatch.setattr("lecam.problems.features.every_loss.search.MAX_CELLS", 500)
    planted = np.arange(300) % 3
    joint = (np.eye(3)[planted] + 0.2) * np.random.default_rng(0).uniform(0.9, 1.1, (300, 3))
    found = learn_features(joint, 3)
    assert np.array_equal(found.groups, planted)
    check_deficiency(found.deficiency, joint / joint.sum(), found.encoder.T @ joint / joint.sum())


@pytest.mark.parametrize("solver", ["auto", "highs"])
def test_the_certificate_names_the_solver_that_gave_it(solver):
    found = learn_features(random_joint(0, 6, 3), 2, solver=solver).deficiency
    assert found.converged and found.solver == solver.replace("auto", "native")
