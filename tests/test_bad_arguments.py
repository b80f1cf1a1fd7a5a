"""A call with one argument altered gives an InputError, or an answer that is true."""

import dataclasses
import inspect
import warnings
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import lecam

ALTERATIONS_PER_CALL = 25

JOINT, GROUPS = [[30, 2], [20, 8], [2, 18]], [0, 0, 1]
CHANNEL, OTHER = [[0.8, 0.1, 0.1], [0.1, 0.4, 0.5]], [[0.9, 0.1], [0.2, 0.8]]
PRIOR, COSTS, METRIC = [0.4, 0.6], [[0, 1], [4, 0]], [[0, 1, 2], [1, 0, 1], [2, 1, 0]]
FEATURES, WEIGHTS = [[0.0], [1.0], [3.0]], [[-0.5], [0.5]]
SAMPLES, LABELS = [[0.0], [1], [2], [1], [2], [4]], [0, 0, 0, 1, 1, 1]
LIMITS = {"constraints": [([[0, 1], [0, 1]], 0.7)], "output_prior": [0.35, 0.65]}
BUDGET = {"cost": [0, 1], "budget": 0.3}


def proof(result, prior, loss, distortion, f="mutual", constraints=(), output_prior=None):
    if isinstance(result, str) and result == "solve":
        result = lecam.rate_distortion(PRIOR, COSTS, 0.4)
    options = {"f": f, "constraints": constraints, "output_prior": output_prior}
    return lecam.verify(result, prior, loss, distortion, **options)


def risk_under(loss):
    def call(*parts, **named):
        return lecam.bayes_risk(JOINT, loss(*parts, **named))

    call.__signature__, call.__name__ = inspect.signature(loss), loss.__name__
    return call


CALLS = [
    (lecam.aic_h_score, (1.0, 10, 100), {}),
    (lecam.assess_features, (JOINT, GROUPS, COSTS), {"metric": METRIC}),
    (lecam.backward_projection, (JOINT, WEIGHTS), {}),
    (lecam.bayes_act, (PRIOR, COSTS), {}),
    (lecam.bayes_risk, (JOINT, COSTS), {}),
    (lecam.blackwell_order, (CHANNEL, OTHER), {}),
    (lecam.bottleneck, (JOINT, 2, 5.0), {}),
    (lecam.bottleneck_curve, (JOINT, 2, [1.0, 5.0]), {}),
    (lecam.capacity, (CHANNEL,), BUDGET),
    (lecam.capacity_curve, (CHANNEL, [0, 1]), {"n_points": 3}),
    (lecam.compare_experiments, (CHANNEL, OTHER, PRIOR), {}),
    (lecam.deficiency, (CHANNEL, OTHER, PRIOR), {}),
    (lecam.distortion_bound, (PRIOR, COSTS, CHANNEL, PRIOR), {}),
    (lecam.distortion_bound, (PRIOR, COSTS, CHANNEL, "worst"), BUDGET),
    (lecam.distortion_bound, (PRIOR, COSTS), {"rate": 0.1, **LIMITS}),
    (lecam.error_exponent_metric, (JOINT, FEATURES), {}),
    (lecam.feature_deficiency, (JOINT, GROUPS), {}),
    (lecam.feature_gap, (JOINT, GROUPS, COSTS), {}),
    (lecam.feature_path, (JOINT, 2), {"loss": "log"}),
    (lecam.forward_projection, (JOINT, FEATURES), {}),
    (lecam.h_score, (SAMPLES, LABELS), {}),
    (lecam.h_score_bounds, (JOINT, FEATURES, WEIGHTS), {}),
    (lecam.hellman_raviv_bound, ([1, 2, 3], GROUPS, [[0.5, 0.5, 0], [0, 0, 1]]), {}),
    (lecam.hidden_layer, (JOINT, FEATURES, WEIGHTS), {}),
    (lecam.information, (JOINT,), {}),
    (lecam.learn_chain, ([1, 2, 3], [2, 1]), {"metric": METRIC}),
    (lecam.learn_features, (JOINT, 2), {}),
    (lecam.learn_features, (JOINT, 2), {"loss": COSTS}),
    (lecam.learn_reconstruction, ([1, 2, 3], 2), {"metric": METRIC}),
    (lecam.minimax_risk, (CHANNEL, COSTS), {}),
    (lecam.modes, (JOINT, 1), {}),
    (lecam.rate_distortion, (PRIOR, COSTS, 0.4), LIMITS),
    (lecam.rate_distortion, (PRIOR, COSTS), {"slope": 2.0}),
    (lecam.rate_distortion, (PRIOR, COSTS, 0.1), {"side_information": OTHER}),
    (lecam.rate_distortion_curve, (PRIOR, COSTS), {"n_points": 3}),
    (lecam.reconstruction, ([1, 2, 3], GROUPS), {"metric": METRIC}),
    (lecam.reconstruction_regret, (JOINT, COSTS), {}),
    (lecam.regret, (PRIOR, [0.5, 0.5], "log"), {"prior": PRIOR}),
    (lecam.repeated, (CHANNEL, 3), {}),
    (lecam.softmax_layer, (JOINT, 1), {}),
    (lecam.sufficient_statistic, (JOINT,), {}),
    (lecam.two_sided_h_score, (SAMPLES, LABELS, WEIGHTS), {}),
    (lecam.unique_information, ([JOINT, JOINT[::-1]],), {}),
    (proof, ("solve", PRIOR, COSTS, 0.4), LIMITS),
    (risk_under(lecam.InformationLoss), ("mutual",), {}),
    (risk_under(lecam.KernelLoss), ([[2, 1], [1, 2]],), {}),
    (risk_under(lecam.ProperLoss), (lambda p: 1 - p @ p,), {}),
    (risk_under(lecam.SquaredError), ([0, 3],), {}),
    (risk_under(lecam.TiltedLoss), ("brier", [1, 3]), {}),
]

STRANGERS = [
    *(None, True, -1, 0, 2.5, 1e308, 10**400, np.nan, np.inf, 1j, Fraction(1, 2), Decimal("0.5")),
    *("", "abc", b"abc", object(), float, {1, 2}, {}, {"a": None}, np.datetime64("2020")),
    *([], [[]], [None], ["a", "b"], [[1, 2], [3]], [[[1.0]]], [{}, {}], [([[1]], [[1], 2])]),
    *(np.array([1, 2]), np.array(0.5), np.ones((2, 2, 2)), [np.ones((2, 2)), np.ones((2, 3))]),
    *(pd.DataFrame(), pd.Series([1, 2], ["a", "a"]), sparse.eye_array(2), sparse.coo_array([1, 1])),
]


def alterations(value):
    """Values of other types, and for a table, the same with one fault or in another form."""
    yield from STRANGERS
    if isinstance(value, list) and not isinstance(value[0], tuple):
        table = np.array(value)
        yield from (table.T, table[1:], table[None], -table, 0 * table, 1e300 * table, iter(value))
        yield from (table.astype(str), table.astype(complex), table > 0, table.astype(np.float16))
        for entry in (np.nan, np.inf, -np.inf, -1, 0, 1e308, 5e-324, 10**400, None, "x", pd.NA, []):
            altered = table.astype(object)
            altered[(0,) * table.ndim] = entry
            yield altered.tolist()


def altered_calls(function, problem, options):
    call = inspect.signature(function).bind(*problem, **options)
    call.apply_defaults()
    for name, value in call.arguments.items():
        if name != "n_jobs":  # a count of workers would start them
            yield from ((name, call.arguments | {name: other}) for other in alterations(value))


def check(function, arguments):
    """No NaN comes back, and a bracket that `verify` takes meets the one that it proves."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("error", RuntimeWarning)
        try:
            found = function(**arguments)
        except lecam.InputError:
            return
    for value in vars(found).values() if dataclasses.is_dataclass(found) else [found]:
        assert not (isinstance(value, float) and np.isnan(value))
    if isinstance(getattr(found, "lower", None), float):
        assert found.lower <= found.upper
        try:
            exact = lecam.verify(found, **arguments)
        except lecam.InputError:
            return
        slack = 1e-9 * max(1, abs(found.lower))
        assert found.lower == exact.upper or found.lower - slack <= exact.upper
        assert exact.lower <= found.upper + slack


@pytest.mark.parametrize("call", CALLS, ids=[call[0].__name__ for call in CALLS])
def test_one_altered_argument(call):
    cases = list(altered_calls(*call))
    for index in np.random.default_rng(0).permutation(len(cases))[:ALTERATIONS_PER_CALL]:
        name, arguments = cases[index]
        try:
            check(call[0], arguments)
        except Exception as error:
            error.add_note(f"with {name}={arguments[name]!r}")
            raise
