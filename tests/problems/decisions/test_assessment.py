import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loss_cases import LOSSES, awkward_tables, make_loss, random_joint

import lecam
from lecam import SquaredError, assess_features, bayes_risk, distortion_bound
from lecam.cli.features.assessment import assessment_fields, assessment_text
from lecam.figures import plot_assessment
from lecam.figures.canvas import new_figure

JOINT, GROUPS = [[4, 0], [3, 1], [1, 3], [0, 4]], [0, 0, 1, 1]


def assert_ordered(result, slack=1e-7):
    assert result.floor <= result.risk + 1e-12
    assert result.raw_risk <= result.risk <= result.deficiency_ceiling + 1e-12
    assert result.deficiency_ceiling <= result.reconstruction_ceiling + slack
    assert result.reconstruction_ceiling <= result.entropy_ceiling + 1e-12


@pytest.mark.parametrize("name", LOSSES)
def test_the_risk_lies_between_its_bounds(name):
    rng = np.random.default_rng(0)
    joint, encoder, loss = random_joint(rng, 6, 3), rng.dirichlet([0.4] * 3, 6), make_loss(name, 3)
    metric = abs(np.arange(6)[:, None] - np.arange(6))
    result = assess_features(joint, encoder, loss, metric=metric, tol=1e-2)
    assert result.risk == pytest.approx(bayes_risk(encoder.T @ joint, loss))
    assert result.risk <= result.metric_ceiling < math.inf
    assert_ordered(result, slack=1e-2 * result.loss_range)


def test_all_but_the_entropy_bound_are_tight_for_a_noisy_copy_of_the_label():
    result = assess_features(np.eye(2), [[0.9, 0.1], [0.1, 0.9]], "zero-one")
    tight = [result.floor, result.risk, result.deficiency_ceiling, result.reconstruction_ceiling]
    assert tight == pytest.approx([0.1] * 4, abs=1e-7)
    assert result.entropy_ceiling == pytest.approx(-(0.1 * np.log2(0.1) + 0.9 * np.log2(0.9)) / 2)


def test_the_floor_is_that_of_figure_2():
    encoder, loss = [[0.8, 0.1, 0.1], [0.1, 0.4, 0.5]], [[0, 1], [4, 0]]
    floors = [assess_features(np.eye(2), encoder, loss, f=f).floor for f in ("mutual", "hellinger")]
    assert floors == pytest.approx([0.19767353, 0.22597436], abs=1e-6)


def test_many_labels_fall_back_to_the_known_label_floor():
    joint, groups = np.eye(8) + 1, [0, 1] * 4
    spherical = lecam.ProperLoss(lambda p: 1 - np.linalg.norm(p))
    own, brier, log = (assess_features(joint, groups, loss) for loss in (spherical, "brier", "log"))
    assert (own.floor, own.floor_method) == (0, "known-label")
    assert "known-label floor" in assessment_text(own, 1)
    assert 0.5 < brier.floor <= 0.75  # two groups of four labels attain 3/4
    assert log.floor == pytest.approx(np.log(8) - np.log(2))


def test_labels_are_aligned():
    joint = pd.DataFrame([[9, 1], [5, 2], [1, 4]], list("abc"), ["no", "yes"])
    loss = pd.DataFrame([[4, 0], [0, 1]], ["yes", "no"])
    named = assess_features(joint, {"c": "high", "a": "low", "b": "low"}, loss)
    plain = assess_features(joint.to_numpy(), [0, 0, 1], [[0, 1], [4, 0]])
    assert (named.floor, named.risk) == pytest.approx((plain.floor, plain.risk))


def test_only_information_is_converted_to_bits():
    log, errors = (assess_features(JOINT, GROUPS, loss) for loss in ("log", "zero-one"))
    assert assessment_fields(log, math.log(2))["risk"] == pytest.approx(0.5435644)
    fields = assessment_fields(errors, math.log(2))
    assert (fields["risk"], fields["rate"]) == pytest.approx((0.125, 1))
    assert "unbounded" in assessment_text(log, 1)
    assert "0.625" in assessment_text(errors, 1)


@pytest.mark.parametrize(("loss", "n_infinite"), [("log", 3), ("zero-one", 0)])
def test_the_plot_marks_infinite_ceilings(loss, n_infinite):
    ax = plot_assessment(assess_features(JOINT, GROUPS, loss), new_figure().add_subplot())
    assert [text.get_text() for text in ax.texts].count("infinite") == n_infinite


@settings(derandomize=True, deadline=None, max_examples=40)
@given(awkward_tables(max_rows=8), st.sampled_from(LOSSES[:6]), st.integers(0, 99))
def test_awkward_tables(table, name, seed):
    groups = np.random.default_rng(seed).integers(3, size=len(table))
    assert_ordered(assess_features(table, groups, make_loss(name, table.shape[1])))


@pytest.mark.filterwarnings("ignore::lecam.ConvergenceWarning")
def test_bounds_stopped_early_are_the_safe_ends():
    joint = [[9, 1, 0], [1, 7, 2], [0, 2, 8], [3, 3, 3]]
    late = assess_features(joint, [0, 1, 1, 0], "zero-one")
    early = assess_features(joint, [0, 1, 1, 0], "zero-one", time_limit=0)
    assert not early.converged
    assert early.floor <= late.floor + 1e-8 and early.deficiency_ceiling >= late.deficiency_ceiling


def test_squared_error_on_many_values_has_the_rate_distortion_floor():
    joint, groups, loss = np.eye(8) + 0.1, np.arange(8) // 2, SquaredError(range(8))
    report = assess_features(joint, groups, loss)
    bound = distortion_bound(np.ones(8), loss, rate=math.log(4))
    assert report.floor_method == "rate-distortion"
    assert 0.2 < report.floor == pytest.approx(bound.value, rel=1e-3)
