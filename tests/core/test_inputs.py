"""Input that would have to be changed to be used is refused, and never silently changed."""

import math

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import poisson

import lecam
from lecam import InputError, KernelLoss, TiltedLoss
from lecam.core.inputs import as_channel, as_prior
from lecam.learn import FeatureGrouper, ModalFeatures

JOINT = np.array([[30.0, 2], [20, 8], [2, 18]])
WIDE = [[-1e308, 1e308], [1e308, -1e308]]


@pytest.mark.parametrize(
    "arguments",
    [
        (JOINT, np.ma.masked_array([0, 0, 1], [0, 1, 0])),
        (np.ma.masked_equal(JOINT, 8), [0, 0, 1]),
        (list(np.ma.masked_equal(JOINT, 8)), [0, 0, 1]),
    ],
)
def test_a_mask_is_not_ignored(arguments):
    with pytest.raises(InputError, match="masked entries"):
        lecam.feature_gap(*arguments, "log")


def test_a_mask_that_hides_nothing_is_no_fault():
    groups = np.ma.masked_array([0, 1, 2], False)
    assert lecam.feature_gap(np.ma.masked_array(JOINT), groups, "log") == pytest.approx(0)


@pytest.mark.parametrize(
    "call",
    [
        lambda: lecam.distortion_bound([1, 1], WIDE, rate=0.1),
        lambda: lecam.bayes_risk(JOINT, TiltedLoss([[0, 1e200], [1, 0]], [1e200, 1])),
        lambda: KernelLoss(1e308 * np.eye(2)),
        lambda: lecam.information([[10**400, 1], [1, 1]]),
    ],
)
def test_a_range_that_overflows_is_refused(call):
    with pytest.raises(InputError, match="overflows"):
        call()


def test_the_largest_floats_and_forbidden_actions_still_serve():
    assert lecam.information(JOINT * 5e306) == pytest.approx(lecam.information(JOINT))
    assert lecam.bayes_risk([[1, 1]], [[0, 1e308], [np.inf, 1e308]]) == 1e308
    with pytest.raises(InputError, match="sums to inf"):
        lecam.bayes_act([1e308, 1e308, 0.5], "log")


def test_the_estimators_refuse_masks_and_weights_that_overflow():
    X, y = np.arange(8.0)[:, None] % 2, np.arange(8) % 2
    fitted = FeatureGrouper(2, "log").fit(X, y)
    for call in (
        lambda: FeatureGrouper().fit(np.ma.masked_equal(X, 1), y),
        lambda: ModalFeatures().fit(X, np.ma.masked_equal(y, 1)),
        lambda: fitted.transform(np.ma.masked_equal(X, 1)),
        lambda: fitted.groupings_[0].assign(np.ma.masked_equal(y, 1)),
    ):
        with pytest.raises(InputError, match="masked entries"):
            call()
    with pytest.raises(InputError, match=r"sample_weight .* Divide it"):
        fitted.set_params(weighting="counts").fit(X, y, np.full(8, 1e308))


@pytest.mark.parametrize("kind", [np.uint8, np.int8, np.float32, bool])
def test_repeated_entries_of_a_sparse_table_add_up_in_any_type(kind):
    counts = np.array([[1500, 70], [420, 25], [90, 6], [20, 2]])
    cells = np.divmod(np.repeat(np.arange(8), counts.ravel()), 2)
    table = sparse.coo_array((np.ones(counts.sum(), kind), cells))
    assert lecam.information(table) == lecam.information(counts)
    first = sparse.coo_array((table.data[cells[1] == 0], [at[cells[1] == 0] for at in cells]))
    assert lecam.h_score(first, [0, 0, 1, 1], shrinkage=0.9) == pytest.approx(
        lecam.h_score(counts[:, 0], [0, 0, 1, 1], shrinkage=0.9)
    )


TAIL = poisson.pmf(np.arange(40), 10.0)


@pytest.mark.parametrize(
    "row",
    [
        [0.333] * 3,
        [0.33] * 3,
        [0.167] * 6,
        [0.13, 0.88],
        [0.994, 0, 0] + [0] * 20,
        np.array([33.3] * 3) / 100,
        np.float32([0.333] * 3),
        *(TAIL.round(places) for places in (3, 4, 5, 6)),
        *([float(f"{p:.{digits}g}") for p in TAIL] for digits in (2, 3, 4, 5)),
        TAIL.astype(np.float16),
        TAIL * (1 + 1e-7),
    ],
)
def test_a_rounded_distribution_is_rescaled(row):
    scaled = np.asarray(row, float) / np.asarray(row, float).sum()
    assert np.allclose(as_channel([row, scaled]).values, scaled, rtol=1e-14, atol=0)
    assert np.allclose(as_prior(row).values, scaled, rtol=1e-14, atol=0)


@pytest.mark.parametrize(
    "row",
    [
        TAIL[:19],
        TAIL[:27],
        TAIL[:19].round(6),
        TAIL[:19].astype(np.float32),
        [0.331, 0.331, 0.331],
        [0.503, 0.503] + [0] * 20,
    ],
)
def test_a_sum_that_rounding_does_not_explain_is_refused(row):
    with pytest.raises(InputError, match=r"row 1 sums to .* digits given"):
        lecam.capacity([np.eye(len(row))[0], row])
    with pytest.raises(InputError, match="digits given"):
        lecam.bayes_act(row, "log")


@pytest.mark.parametrize(
    "f",
    [
        lambda t: np.log(np.cosh(t - 1)),
        lambda t: math.log(math.cosh(t - 1)),
        lambda t: t * np.log(np.cosh(1 / t - 1)),
        lambda t: (t - 1) ** 2 / ((t + 1) ** 4) ** 0.25,
    ],
)
def test_a_formula_that_overflows_is_not_taken_for_an_infinite_f(f):
    with pytest.raises(InputError, match="formula of f overflows"):
        lecam.information(np.eye(2), f)


@pytest.mark.parametrize(
    ("f", "rate"),
    [
        (lambda t: np.logaddexp(t - 1, 1 - t) - np.log(2), np.log(np.cosh(0.5)) + 0.5),
        (lambda t: (t**8 + 1) ** 0.125 - 2**0.125, (0.5**8 + 1) ** 0.125 - 2**0.125 + 0.5),
        (lambda t: np.exp(t) - np.e, np.inf),
        (lambda t: t**5 - 1, np.inf),
    ],
)
def test_a_limit_that_shows_before_any_overflow_is_found(f, rate):
    assert lecam.information(np.eye(2), f) == pytest.approx(rate)


def test_only_a_call_with_features_is_told_to_ask_for_fewer():
    with pytest.raises(InputError, match="Ask for fewer features"):
        lecam.learn_features(JOINT, 10**9)
    with pytest.raises(InputError, match="over the limit") as refusal:
        lecam.information(sparse.coo_array((10**5, 10**5)))
    assert "features" not in str(refusal.value)
