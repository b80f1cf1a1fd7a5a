"""Rechecks of results from their fields alone, written without any of lecam's own arithmetic."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import xlogy
from sweep_forecasts import G

# The conjugate of each named g on t >= 0, with its pole.
CONJUGATES = {
    "mutual": (np.expm1, 60.0),
    "hellinger": (lambda u: u / (1 - u), 1.0),
    "chi2": (lambda u: np.where(u > -2, u + u * u / 4, -1.0), 1e4),
    "reverse-chi2": (lambda u: 2 - 2 * np.sqrt(1 - u), 1.0),
    "reverse-kl": (lambda u: -np.log1p(-u), 1.0),
    "variational": (lambda u: np.maximum(u, -1.0), 1.0),
    "jensen-shannon": (lambda u: -np.log(2 - np.exp(2 * u)) / 2, np.log(2) / 2),
    "triangular": (lambda u: np.where(u > -3, 4 - u - 4 * np.sqrt(np.abs(1 - u)), -1.0), 1.0),
}
SMOOTH = [name for name in G if name != "variational"]


def information(joint, f):
    product = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    used = product > 0
    return float(product[used] @ G[f](joint[used] / product[used]))


def support(result, prior, loss, f):
    """p.alpha - max h, which rate + slope * distortion never goes below."""
    conjugate, pole = CONJUGATES[f]
    prices = []
    for scores in result.potentials - result.slope * loss.T:

        def value(level, below=scores - scores.max()):  # noqa: B008
            return prior @ conjugate(below + level) - level

        found = minimize_scalar(value, bounds=(-1e-9, pole), options={"xatol": 1e-14})
        ends = [value(1.0)] if f == "variational" else []
        prices.append(min([found.fun, *ends]) + scores.max())
    return prior @ result.potentials - max(prices)


def check_channel(channel):
    assert channel.min() >= 0
    np.testing.assert_allclose(channel.sum(axis=1), 1, atol=1e-12)


def check_rate(result, prior, loss, f):
    check_channel(result.test_channel)
    joint = prior[:, None] * result.test_channel
    assert np.sum(joint * loss) <= result.distortion + 1e-12 * np.ptp(loss)
    assert abs(information(joint, f) - result.upper) < 1e-11
    assert support(result, prior, loss, f) - result.slope * result.distortion > result.lower - 1e-9
    assert result.lower <= result.upper == result.value


def check_bound(result, prior, loss, f):
    check_channel(result.test_channel)
    joint = prior[:, None] * result.test_channel
    assert information(joint, f) <= result.rate + 1e-12
    assert abs(np.sum(joint * loss) - result.upper) <= 1e-12 * np.ptp(loss)
    floor = (support(result, prior, loss, f) - result.rate) / result.slope
    assert floor > result.lower - 1e-9 * np.ptp(loss)
    assert result.value == result.lower <= result.upper


def check_deficiency(result, target, source):
    """`target` is the joint [x, y], and `source` the joint [z, y]."""
    check_channel(result.decoder)
    assert np.abs(result.witness).max() <= 1
    assert np.abs(target - result.decoder.T @ source).sum() <= result.upper + 1e-13
    risks = [(table @ result.witness).min(axis=1).sum() for table in (source, target)]
    assert risks[0] - risks[1] >= result.lower - 1e-13
    assert 0 <= result.lower <= result.upper == result.value <= 2


def entropy(p):
    return float(-xlogy(p, p).sum())


def binary_entropy(p):
    return entropy(np.array([p, 1 - p]))
