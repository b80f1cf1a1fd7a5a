"""Bounds on deficiencies and minimax risks, which hold for any points at all.

Every argument is an array of rationals. The problem's come first, and then the points.
"""

import numpy as np
from flint import arb

from ...core.arrays import Array
from .arithmetic import (
    INFINITY,
    ONE,
    ZERO,
    Ends,
    Number,
    as_distributions,
    ceiling,
    check_exact_size,
    distributions,
    each,
    floor,
    product,
    split_costs,
    x_log_x,
)
from .sparse import Sparse, Table


def deficiency(source: Array, target: Array, prior: Array, decoder: Table, witness: Array) -> Ends:
    masses = distributions(prior)[:, None]
    have, want = masses * distributions(source), masses * distributions(target)
    return _risk_gap(have, want, witness), _errors(have, want, decoder).sum()


def worst_deficiency(
    source: Array, target: Array, decoder: Table, witness: Array, prior: Array
) -> Ends:
    have, want, masses = distributions(source), distributions(target), as_distributions(prior)
    lower = _risk_gap(masses[:, None] * have, masses[:, None] * want, witness)
    return lower, max(map(ceiling, _errors(have, want, decoder)))


def feature_deficiency(joint: Array, encoder: Array, decoder: Table, witness: Array) -> Ends:
    want = distributions(joint.ravel()).reshape(joint.shape).T
    have = product(want, distributions(encoder))
    return _risk_gap(have, want, witness), _errors(have, want, decoder).sum()


def _errors(have: Array, want: Array, decoder: Table) -> Array:
    """Each label's L1 error, when the decoder imitates `want[y, x]` from `have[y, z]`."""
    return np.asarray(abs(_decoded(have, decoder) - want).sum(axis=1))


def _decoded(have: Array, decoder: Table) -> Array:
    """`have @ as_distributions(decoder)`, without making a sparse decoder dense."""
    if not isinstance(decoder, Sparse):
        return product(have, as_distributions(decoder))
    kept = decoder.holding(np.where(decoder.values > 0, decoder.values, ZERO))
    sums = kept.row_sums()
    empty = sums == 0
    spread_evenly = have[:, empty].sum(axis=1, initial=ZERO) / decoder.width
    decoded = np.array([kept.combined(row) for row in have / np.where(empty, ONE, sums)])
    return np.asarray(decoded + spread_evenly[:, None])


def _risk_gap(have: Array, want: Array, witness: Array) -> Number:
    """No decoder's error is below the extra risk that it brings under a loss in [-1, 1]."""
    loss = np.clip(witness, -ONE, ONE)
    actions = {str(action): action for action in loss.T.tolist()}  # two labels need only three
    risks = product(have.T, np.array(list(actions.values())).T)
    bayes_risk = each(floor, risks).min(axis=1).sum()
    return max(floor(bayes_risk - (want * loss).sum()), arb(0))


def minimax_risk(experiment: Array, loss: Array, prior: Array, rule: Array) -> Ends:
    """The minimax risk lies between any prior's Bayes risk and any rule's largest risk."""
    likelihoods, (costs, finite) = distributions(experiment), split_costs(loss)
    # A rule of finite risk avoids each action that is forbidden for a label which can give x.
    allowed = ~((experiment > 0).T @ ~finite)
    if not allowed.any(axis=1).all():
        return INFINITY, INFINITY
    expected = each(floor, product(likelihoods.T * as_distributions(prior), costs))
    risks = (product(likelihoods, as_distributions(rule, allowed)) * costs).sum(axis=1)
    return np.where(allowed, expected, INFINITY).min(axis=1).sum(), max(map(ceiling, risks))


def minimax_log_loss(experiment: Array, prior: Array, rule: Array) -> Ends:
    likelihoods, joint, masses = _observe(experiment, prior)
    forecasts, possible = as_distributions(rule).T, experiment > 0
    costs = -each(arb.log, np.where(possible, forecasts, arb(1)))
    return each(x_log_x, masses).sum() - each(x_log_x, joint).sum(), _worst(likelihoods, costs)


def minimax_brier_loss(experiment: Array, prior: Array, rule: Array) -> Ends:
    likelihoods, joint, masses = _observe(experiment, prior)
    forecasts = as_distributions(rule).T
    costs = 1 - 2 * forecasts + (forecasts * forecasts).sum(axis=0)
    return 1 - ((joint * joint).sum(axis=0) / masses).sum(), _worst(likelihoods, costs)


def minimax_squared_error(experiment: Array, values: Array, prior: Array, rule: Array) -> Ends:
    return minimax_squared_distance(experiment, values[:, None], prior, rule[:, None])


def minimax_squared_distance(experiment: Array, values: Array, prior: Array, rule: Array) -> Ends:
    """Labels stand for the points `values[y, d]`, and the rule's estimates are `[x, d]`."""
    check_exact_size("labels by outputs by dimensions", len(values), *rule.shape)
    likelihoods, joint, masses = _observe(experiment, prior)
    deviations = _squared_distances(values, product(joint.T, values) / masses[:, None])
    return (joint * deviations).sum(), _worst(likelihoods, _squared_distances(values, rule))


def _squared_distances(points: Array, others: Array) -> Array:
    differences = points[:, None] - others
    return np.asarray((differences * differences).sum(axis=2))


def _observe(experiment: Array, prior: Array) -> tuple[Array, Array, Array]:
    """The likelihoods `[y, x]`, and the joint and the masses of the outputs that can occur."""
    likelihoods = distributions(experiment)
    joint = as_distributions(prior)[:, None] * likelihoods
    masses = joint.sum(axis=0)
    occurs = ~(masses == 0)
    return likelihoods, joint[:, occurs], masses[occurs]


def _worst(likelihoods: Array, costs: Array) -> Number:
    return max(map(ceiling, (likelihoods * costs).sum(axis=1)))
