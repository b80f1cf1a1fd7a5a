import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loss_cases import awkward_tables

from lecam import (
    ConvergenceWarning,
    InputError,
    feature_gap,
    hellman_raviv_bound,
    learn_chain,
    learn_reconstruction,
    reconstruction,
    reconstruction_regret,
    regret,
)
from lecam.problems.features.one_loss import actions

SEEDS = pytest.mark.parametrize("seed", range(6))


def problem(seed, n=6, k=3):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(n, 2))
    metric = np.linalg.norm(points[:, None] - points, axis=2)
    return rng, rng.dirichlet([1] * n), rng.dirichlet([0.3] * k, n), metric


def round_trip(prior, encoder, decoder, metric):
    return np.einsum("x,xz,zw,xw", prior, encoder, decoder, metric)


@SEEDS
def test_the_decoder_is_the_best_of_all(seed):
    _, prior, encoder, metric = problem(seed)
    metric = np.triu(metric) + 3 * np.tril(metric)
    result = reconstruction(prior, encoder, metric)
    decoders = np.eye(6)[list(itertools.product(range(6), repeat=3))]
    assert result.error == pytest.approx(
        min(round_trip(prior, encoder, d, metric) for d in decoders)
    )
    assert result.error == pytest.approx(round_trip(prior, encoder, result.decoder, metric))


@SEEDS
def test_theorem_5_the_error_bounds_every_task_and_one_attains_it(seed):
    rng, prior, encoder, _ = problem(seed)
    error = reconstruction(prior, encoder).error
    for _ in range(20):
        joint, loss = prior[:, None] * rng.dirichlet([0.1] * 4, 6), rng.normal(size=(4, 5))
        assert feature_gap(joint, encoder, loss) <= error * np.ptp(loss)
    assert feature_gap(np.diag(prior), encoder, "zero-one") == pytest.approx(error)


@SEEDS
@pytest.mark.parametrize("loss", ["log", "brier", "zero-one"])
def test_theorem_7_the_metric_error_bounds_smooth_tasks_and_one_attains_it(seed, loss):
    rng, prior, encoder, metric = problem(seed)
    error, posteriors = reconstruction(prior, encoder, metric).error, rng.dirichlet([2] * 3, 6)
    joint = prior[:, None] * posteriors
    regrets = np.array([[regret(p, q, loss) for q in posteriors] for p in posteriors])
    assert reconstruction_regret(joint, loss) == pytest.approx(regrets)
    assert (
        feature_gap(joint, encoder, loss) <= error * (regrets / (metric + np.eye(6))).max() + 1e-15
    )
    assert feature_gap(np.diag(prior), encoder, metric) == pytest.approx(error)


@SEEDS
def test_theorem_8_and_its_autoencoder_form(seed):
    rng, prior, encoder, _ = problem(seed)
    joint = prior[:, None] * encoder
    bound, decoder = hellman_raviv_bound(prior, encoder), rng.dirichlet([1] * 6, 3)
    assert 1 - joint.max(axis=0).sum() <= bound <= hellman_raviv_bound(prior, encoder, decoder)
    assert hellman_raviv_bound(prior, encoder, (joint / joint.sum(axis=0)).T) == pytest.approx(
        bound
    )
    cross_entropy = -(joint * np.log2(decoder.T)).sum()
    assert hellman_raviv_bound(prior, encoder, decoder) == pytest.approx(cross_entropy / 2)


def test_hellman_raviv_is_tight_for_a_fair_coin_only_in_bits():
    assert hellman_raviv_bound([1, 1], [0, 0]) == reconstruction([1, 1], [0, 0]).error
    assert hellman_raviv_bound([1, 1], [0, 0], [[1, 0]]) == np.inf


@SEEDS
@pytest.mark.parametrize("kind", ["discrete", "exact", "swaps"])
def test_learnt_maps_match_brute_force(seed, kind, monkeypatch):
    _, prior, _, metric = problem(seed, n=9)
    distances = 1 - np.eye(9) if kind == "discrete" else metric
    if kind == "swaps":
        monkeypatch.setattr(actions, "EXHAUSTIVE_WORK", 0)
    best = min(prior @ distances[:, c].min(axis=1) for c in itertools.combinations(range(9), 3))
    result = learn_reconstruction(prior, 3, None if kind == "discrete" else metric)
    assert result.error == pytest.approx(best)


@pytest.mark.parametrize("ordered", [False, True])
def test_unseen_values_join_their_nearest_representative(ordered):
    x = np.array([0, 1, 9, 10])
    result = learn_reconstruction([1, 0, 0, 1], 2, abs(x[:, None] - x), ordered=ordered)
    assert result.encoder.argmax(axis=1).tolist() == result.groups.tolist() == [0, 0, 1, 1]


@SEEDS
@pytest.mark.parametrize("discrete", [True, False])
def test_ordered_maps_match_every_choice_of_cuts(seed, discrete):
    rng, prior, _, metric = problem(seed, n=9)
    prior[rng.integers(9, size=seed)] = 0
    prior, metric = prior / prior.sum(), None if discrete else metric
    runs = (np.searchsorted(c, range(9), "right") for c in itertools.combinations(range(1, 9), 2))
    result = learn_reconstruction(prior, 3, metric, ordered=True)
    assert (np.diff(result.groups) >= 0).all()
    assert result.error == pytest.approx(min(reconstruction(prior, g, metric).error for g in runs))


@pytest.mark.parametrize(("k", "error"), [(2, 1 - 2 / np.pi), (8, 0.03455), (32, 0.002505)])
def test_lloyd_max_quantisers_of_a_normal(k, error):
    x = np.linspace(-5.5, 5.5, 801)
    prior = np.exp(-(x**2) / 2) / np.exp(-(x**2) / 2).sum()
    result = learn_reconstruction(prior, k, (x[:, None] - x) ** 2, ordered=True)
    assert result.error == pytest.approx(error, rel=4e-3)


def test_an_outlier_does_not_blur_the_other_runs():
    x = np.array([-1e12, 0, 1, 5, 6, 7, 1e12])
    result = learn_reconstruction([1] * 7, 4, (x[:, None] - x) ** 2, ordered=True)
    assert result.groups.tolist() == [0, 1, 1, 2, 2, 2, 3]


@SEEDS
@pytest.mark.parametrize("discrete", [True, False])
def test_groups_give_what_their_channels_give(seed, discrete):
    rng, prior, soft, metric = problem(seed, n=8, k=4)
    metric, groups, pairs = None if discrete else metric, rng.permutation(8) % 4, np.arange(4) // 2
    for layers in ([groups, pairs], [soft, pairs], [groups, soft[:4]]):
        dense = [np.eye(step.max() + 1)[step] if step.ndim == 1 else step for step in layers]
        one, other = learn_chain(prior, layers, metric), learn_chain(prior, dense, metric)
        assert (one.least_error, one.error) == pytest.approx((other.least_error, other.error))
        assert one.encoder == pytest.approx(other.encoder)
    for decoder in (None, rng.dirichlet([1] * 8, 4)):
        bound = hellman_raviv_bound(prior, np.eye(4)[groups], decoder)
        assert hellman_raviv_bound(prior, groups, decoder) == pytest.approx(bound)


def test_many_hard_groups_need_no_matrix():
    prior, groups = np.ones(200_000), np.arange(200_000) // 200
    assert reconstruction(prior, groups).error == pytest.approx(199 / 200)
    assert hellman_raviv_bound(prior, groups) == pytest.approx(np.log2(200) / 2)
    assert learn_chain(prior, [2000, 1000]).error == pytest.approx(199 / 200)


@SEEDS
@pytest.mark.parametrize("discrete", [True, False])
def test_the_union_bound(seed, discrete):
    rng, prior, encoder, metric = problem(seed, n=12, k=7)
    distances = 1 - np.eye(12) if discrete else metric
    chain = learn_chain(
        prior, [encoder, 4, rng.dirichlet([0.3] * 2, 4)], None if discrete else metric
    )
    down = np.linalg.multi_dot([layer.encoder for layer in chain.layers])
    up = np.linalg.multi_dot([layer.decoder for layer in chain.layers[::-1]])
    error = round_trip(prior, down, up, distances)
    assert np.array_equal(chain.decoder, up)
    assert chain.error == pytest.approx(error)
    assert error <= sum(layer.error for layer in chain.layers) + 1e-15
    assert chain.union_bound == pytest.approx(sum(layer.error for layer in chain.layers))
    assert chain.least_error == pytest.approx(reconstruction(prior, down, distances).error)


def test_labels_are_aligned_on_both_axes_of_the_metric():
    _, prior, encoder, metric = problem(0)
    names = list("abcdef")
    frame = pd.DataFrame(metric, names, names).loc[list("fcabed"), list("bdface")]
    named = reconstruction(pd.Series(prior, names), pd.DataFrame(encoder, names)[::-1], frame)
    assert named.error == pytest.approx(reconstruction(prior, encoder, metric).error)
    assert named.x_labels == tuple(names)


def test_running_out_of_time_is_reported():
    _, prior, _, metric = problem(0, n=100)
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        result = learn_reconstruction(prior, 9, metric, time_limit=0)
    assert result.error == pytest.approx(round_trip(prior, result.encoder, result.decoder, metric))


SQUARED = (np.arange(3)[:, None] - np.arange(3)) ** 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: reconstruction([1, 1], [0, 0], np.eye(2)), "similarities"),
        (lambda: reconstruction([1, 1], [0, 0], [[0, -1], [1, 0]]), "negative"),
        (lambda: reconstruction([1, 1], [0, 0], np.zeros((2, 3))), "metric"),
        (lambda: hellman_raviv_bound([1, 1, 1], [0, 0, 1], np.eye(2)), "decoder"),
        (lambda: learn_chain([1, 1], 2), "layers must list"),
        (lambda: learn_chain([1, 1], [2, [0, 0, 1]]), r"layers\[1\]"),
        (lambda: learn_chain([1, 9, 90], [[0, 0, 1], 1], SQUARED), "triangle"),
    ],
)
def test_bad_arguments_are_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()


@settings(derandomize=True, deadline=None, max_examples=80)
@given(awkward_tables(max_rows=12), st.integers(1, 5), st.integers(0, 99))
def test_awkward_tables(table, k, seed):
    prior = table.sum(axis=1) / table.sum()
    x = np.random.default_rng(seed).integers(5, size=len(table))
    metric = abs(x[:, None] - x)
    result = learn_reconstruction(prior, k, metric)
    assert learn_reconstruction(prior[::-1], k, 1e9 * metric[::-1, ::-1]).error == pytest.approx(
        1e9 * result.error
    )
    error = reconstruction(prior, result.encoder).error
    assert error <= hellman_raviv_bound(prior, result.encoder) + 1e-15
    chain = learn_chain(prior, [k + 1, k, 1], metric)
    assert chain.least_error <= chain.error <= chain.union_bound
    assert (reconstruction_regret(table, "log") >= 0).all()
