import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loss_cases import LOSSES, awkward_tables, make_loss, random_joint
from scipy.special import entr, rel_entr

import lecam
from lecam import (
    Alpha,
    InformationLoss,
    InputError,
    KernelLoss,
    ProperLoss,
    SquaredError,
    TiltedLoss,
    bayes_act,
    bayes_risk,
    feature_gap,
    information,
    learn_features,
    regret,
)
from lecam.core.divergences import NAMED
from lecam.core.losses import BrierLoss, Loss, as_loss

P, Q = np.array([0.5, 0.3, 0.2]), np.array([0.1, 0.2, 0.7])


def test_regrets_have_their_closed_forms():
    points = np.array([[0, 1], [2, 0], [3, 3.0]])
    assert regret(P, Q, "log") == pytest.approx(rel_entr(P, Q).sum())
    assert regret(P, Q, "brier") == pytest.approx(((P - Q) ** 2).sum())
    assert regret(P, Q, "zero-one") == pytest.approx(0.3)
    kernel = KernelLoss(points @ points.T)
    assert regret(P, Q, kernel) == pytest.approx((((P - Q) @ points) ** 2).sum())
    assert regret(P, [1, 0, 0], "log") == np.inf


@pytest.mark.parametrize(
    ("risk", "name"), [(lambda p: entr(p).sum(), "log"), (lambda p: 1 - p @ p, "brier")]
)
def test_theorem_14_recovers_a_loss_from_its_bayes_risk(risk, name):
    assert bayes_act(Q, ProperLoss(risk)).costs == pytest.approx(bayes_act(Q, name).costs, abs=1e-8)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("tilt", [None, [1, 10, 2]])
def test_every_loss_is_proper_and_within_its_span(name, tilt):
    loss = make_loss(name, 3) if tilt is None else TiltedLoss(make_loss(name, 3), tilt)
    bound = as_loss(loss, P, None)
    forecasts = np.random.default_rng(0).dirichlet([0.5] * 3, 100)
    costs = bound.costs(forecasts)
    assert (forecasts @ costs.T).min(axis=1) == pytest.approx(bound.risk(forecasts), abs=1e-7)
    assert np.ptp(costs) <= bound.span(3) + 1e-12


def test_the_span_of_a_tilt_counts_the_losses_of_known_labels():
    class Shifted(Loss):
        def costs(self, posteriors):
            return BrierLoss().costs(posteriors) + 1

        def span(self, n_labels):
            return 2.0

    # Losses run from 1 to 3, and so after the tilt from 1 to 30.
    assert as_loss(TiltedLoss(Shifted(), [1, 10, 2]), P, None).span(3) == 29


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("seed", range(3))
def test_theorem_1_the_gap_is_the_mean_regret(name, seed):
    rng = np.random.default_rng(seed)
    joint, encoder, loss = random_joint(rng, 5, 3), rng.dirichlet([0.5] * 3, 5), make_loss(name, 3)
    coarse = encoder.T @ joint
    mean = sum(
        row.sum() * encoder[x, z] * regret(row / row.sum(), c / c.sum(), loss, prior=joint.sum(0))
        for x, row in enumerate(joint)
        for z, c in enumerate(coarse)
    )
    assert feature_gap(joint, encoder, loss) == pytest.approx(mean, abs=1e-8)


@pytest.mark.parametrize("f", [*NAMED, Alpha(0.3), lambda t: (t**0.5 - 1) ** 2])
def test_the_information_loss_loses_f_information(f):
    rng = np.random.default_rng(1)
    joint, encoder = random_joint(rng, 6, 3, 2), rng.dirichlet([0.5] * 2, 6)
    lost = information(joint, f) - information(encoder.T @ joint, f)
    assert feature_gap(joint, encoder, InformationLoss(f)) == pytest.approx(lost, abs=1e-12)


def test_information_follows_definition_9():
    joint = random_joint(np.random.default_rng(2), 4, 3)
    product = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    assert information(joint) == pytest.approx(rel_entr(joint, product).sum())
    assert information(joint, lambda t: t * np.log(t)) == pytest.approx(
        rel_entr(product, joint).sum()
    )


def test_tilting_follows_section_7_1():
    tilt = np.array([1, 10, 1])
    tilted = P * tilt / (P @ tilt)
    assert bayes_risk([P], TiltedLoss("log", tilt)) == pytest.approx(P @ tilt * entr(tilted).sum())
    assert bayes_act(P, TiltedLoss("zero-one", tilt)).action == 1


def test_labels_are_aligned_and_actions_named():
    joint = pd.DataFrame([[8, 2], [1, 9]], index=["dry", "wet"], columns=["sun", "rain"])
    costs = pd.DataFrame([[5, 1], [0, 1]], index=["rain", "sun"], columns=["hat", "coat"])
    assert bayes_risk(joint, costs) == pytest.approx(1.0)
    assert bayes_act({"sun": 0.9, "rain": 0.1}, costs).action == "hat"
    assert regret({"sun": 0.9, "rain": 0.1}, {"rain": 0.9, "sun": 0.1}, costs) == pytest.approx(0.5)
    gram = pd.DataFrame(np.diag([1.0, 2, 5]), index=list("cab"), columns=list("cab"))[list("bca")]
    named = pd.DataFrame([P], columns=list("abc"))
    plain = bayes_risk([P], KernelLoss(np.diag([2, 5, 1])))
    assert bayes_risk(named, KernelLoss(gram)) == pytest.approx(plain)
    tilt = TiltedLoss("brier", {"b": 10, "c": 1, "a": 2})
    assert bayes_risk(named, tilt) == pytest.approx(
        bayes_risk([P], TiltedLoss("brier", [2, 10, 1]))
    )


def test_forbidden_actions_cost_nothing_where_their_label_is_absent():
    loss = [[0, np.inf, 1], [np.inf, 0, 1]]
    assert bayes_risk([[1, 0], [1, 1], [0, 1]], loss) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bayes_risk([P], "hinge"), "must be one of"),
        (lambda: bayes_risk([P], [[0, 1], [1, 0]]), "3 labels"),
        (lambda: bayes_risk([[1, 1]], [[0, np.nan], [1, 0]]), "NaN"),
        (lambda: bayes_risk([[1, 1]], [[0, -np.inf], [1, 0]]), "infinite"),
        (lambda: KernelLoss([[0, 1], [1, 0]]), "not distances"),
        (lambda: TiltedLoss("log", [1, 0]), "positive"),
        (lambda: bayes_risk([P], ProperLoss(lambda p: p @ p)), "concave"),
        (lambda: bayes_risk([[1, 0]], ProperLoss(lambda p: -p @ np.log(p))), "0 log 0"),
        (lambda: bayes_risk([P], ProperLoss(lambda p: p * (1 - p))), "one number"),
        (lambda: bayes_risk(np.eye(2), InformationLoss("reverse-kl")), "Smooth"),
        (lambda: feature_gap([[1, 1]], [0], [[0, np.inf], [np.inf, 0]]), "forbids"),
        (lambda: regret(P, [0.5, 0.5], "log"), "forecast"),
    ],
)
def test_bad_losses_are_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()


@settings(derandomize=True, deadline=None, max_examples=100)
@given(awkward_tables(), st.sampled_from(LOSSES), st.integers(0, 99))
def test_awkward_tables(table, name, seed):
    rng = np.random.default_rng(seed)
    loss, groups = make_loss(name, table.shape[1]), rng.integers(3, size=len(table))
    gap, order = feature_gap(table, groups, loss), rng.permutation(len(table))
    assert 0 <= gap <= feature_gap(table, 0 * groups, loss) + 1e-12
    assert feature_gap(table[order] * 7, 2 - groups[order], loss) == pytest.approx(gap, abs=1e-12)
    if name == "costs":
        assert feature_gap(table, groups, 1e6 * loss + 3) == pytest.approx(1e6 * gap, abs=1e-6)
    truth, forecast = (row / row.sum() for row in (table.sum(axis=0), table[table.any(axis=1)][0]))
    assert regret(truth, forecast, loss) >= 0
    assert regret(forecast, forecast, loss) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("prior", [[0.2, 0.3, 0.5], [0.4, 0, 0.6], [0, 1, 0]])
def test_certain_risks_are_those_of_the_corners(name, prior):
    bound = as_loss(make_loss(name, 3), np.array(prior, float), None)
    assert bound.certain_risks(3) == pytest.approx(bound.risk(np.eye(3)), abs=1e-14)


def test_the_zero_one_loss_on_many_labels_is_its_matrix():
    joint, matrix = random_joint(np.random.default_rng(0), 5, 300), 1 - np.eye(300)
    bound = as_loss("zero-one", joint.sum(axis=0), None)
    assert bound.expected(joint) == pytest.approx(joint @ matrix)
    assert np.array_equal(bound.matrix, matrix)
    assert bayes_act(joint[0] / joint[0].sum(), "zero-one").action == joint[0].argmax()
    assert bayes_risk([[1] + [1e-30] * 299], "zero-one") == pytest.approx(299e-30, 1e-9, 0)


def test_numerical_costs_do_not_depend_on_the_size_of_a_batch():
    loss, posteriors = (
        ProperLoss(lambda p: 1 - p @ p),
        np.random.default_rng(0).dirichlet([1] * 7, 2),
    )
    loss.batch_cells = 30
    assert loss.costs(posteriors) == pytest.approx(BrierLoss().costs(posteriors), abs=1e-7)


@pytest.mark.parametrize("name", ["log", "brier", "zero-one", "tilted", "hellinger", "squared"])
def test_nothing_is_labels_by_labels(name):
    """Such an array would take 13 GB."""
    m, rng = 40_000, np.random.default_rng(0)
    loss = {
        "tilted": TiltedLoss("log", 1 + rng.random(m)),
        "hellinger": InformationLoss("hellinger"),
        "squared": SquaredError(np.arange(m)),
    }.get(name, name)
    one, other = rng.random((2, m))
    joint = np.array([one, other, 2 * one])
    assert learn_features(joint, 2, loss=loss).groups.tolist() == [0, 1, 0]
    lost = bayes_risk(joint.sum(axis=0)[None], loss) - bayes_risk(joint, loss)
    assert feature_gap(joint, [0, 0, 0], loss) == pytest.approx(lost) and lost > 0


class Clock(lecam.Loss):
    """A loss from outside, in one class: the squared distance to an hour's place on a dial."""

    def __init__(self, n_labels, claimed_radius=1.0):
        angles = 2 * np.pi * np.arange(n_labels) / n_labels
        self.dial, self.claimed_radius = np.c_[np.cos(angles), np.sin(angles)], claimed_radius

    def costs(self, posteriors):
        return ((self.dial - (posteriors @ self.dial)[..., None, :]) ** 2).sum(axis=-1)

    def structure(self):
        return lecam.LossStructure(points=self.claimed_radius * self.dial)


def test_a_loss_from_outside_gets_the_methods_of_its_structure():
    loss = Clock(4)
    kernel = lecam.KernelLoss(loss.dial @ loss.dial.T)
    table = np.random.default_rng(0).dirichlet(np.ones(4), 30)
    ours, theirs = (lecam.learn_features(table, 3, loss=one, prove=True) for one in (loss, kernel))
    assert ours.gap == pytest.approx(theirs.gap) and ours.gap_floor.value > 0.99 * ours.gap
    risks = [lecam.minimax_risk(table[:4], one, solver="scs").value for one in (loss, kernel)]
    assert risks[0] == pytest.approx(risks[1], abs=1e-7)
    rates = [lecam.rate_distortion(table[0], one, 0.4, tol=1e-4).value for one in (loss, kernel)]
    assert rates[0] == pytest.approx(rates[1], abs=1e-4)


def test_a_structure_that_is_not_the_losss_own_is_refused():
    with pytest.raises(lecam.InputError, match="does not give its Bayes risk"):
        lecam.bayes_risk(np.eye(4) + 1, Clock(4, claimed_radius=2.0))


def test_a_subclass_with_other_costs_inherits_no_structure():
    class Doubled(lecam.SquaredError):
        def costs(self, posteriors):
            return 2 * super().costs(posteriors)

    channel, values = [[0.8, 0.2], [0.3, 0.7]], [0, 3]
    plain, doubled = (lecam.minimax_risk(channel, k(values)) for k in (lecam.SquaredError, Doubled))
    assert doubled.value == pytest.approx(2 * plain.value)
