"""Hard rates, bounds and capacities, each checked by a route that does not share its arithmetic.

Every problem is solved twice. Its twin has its labels and actions in another order and its loss
without the offset and in other units, so the two true values are the same. On top of that come
closed forms, finite grids for proper losses, and `verify`.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from generated import awkward_channel
from scipy import sparse
from scipy.special import entr

import lecam

Outcome = tuple[str, bool, bool]

NAMED = (
    "mutual",
    "hellinger",
    "chi2",
    "reverse-chi2",
    "reverse-kl",
    "jensen-shannon",
    "triangular",
)
FS = (*NAMED, "mutual", "variational", *(lecam.Alpha(b) for b in (-0.5, 0.8, 1.5)))
ROUNDING = 1e-12
WRITTEN_OUT = {
    "mutual": lambda t: -np.log(t),
    "hellinger": lambda t: (np.sqrt(t) - 1) ** 2,
    "chi2": lambda t: (t - 1) ** 2 / t,
    "reverse-kl": lambda t: t * np.log(t),
    "triangular": lambda t: (t - 1) ** 2 / (t + 1),
}
"""As a user would give them."""
PATIENCE = 20.0  # seconds for a problem that is not stopped early


def draw_effort(rng: np.random.Generator) -> dict[str, float]:
    early = rng.random() < 0.1
    return {"time_limit": rng.choice([0, 1e-3, 4e-3]) if early else PATIENCE}


def outcome(what: str, effort: dict[str, float], found: Any) -> Outcome:
    return what, effort["time_limit"] < PATIENCE, found.converged


def _prior(rng: np.random.Generator, m: int) -> np.ndarray:
    prior = rng.exponential(size=m)
    kind = rng.integers(6)
    if kind == 0:
        prior = 10 ** rng.uniform(rng.choice([-18, -9]), 0, m)
    elif kind == 1:
        prior[rng.integers(m)] = rng.choice([0, 1e-18, 1e-12, 1e-6])
    elif kind == 2:
        prior = np.ones(m)
    return prior / prior.sum()


def _loss(rng: np.random.Generator, m: int, n: int) -> np.ndarray:
    """In 64ths, so that an offset of up to 1e13 leaves it exact. Some cells may be penalised."""
    kind, loss = rng.integers(6), rng.random((m, n))
    if kind == 1:
        loss = np.round(3 * loss)
    elif kind == 2:
        loss = 4 * (np.linspace(0, 1, m)[:, None] - np.linspace(0, 1, n)) ** 2
    elif kind == 3:
        loss = 1 - np.eye(m)
    loss = np.round(64 * loss) / 64
    if kind > 3:
        penalty = np.inf if kind == 4 else 10.0 ** rng.integers(3, 16)
        loss[:, 1:][rng.random((m, n - 1)) < 0.3] = penalty
    return loss


def _overlap(one: Any, lower: Any, upper: Any, unit: float = 1.0) -> None:
    slack = ROUNDING * max(unit, abs(float(lower)) if np.isfinite(float(lower)) else 0.0)
    assert one.lower <= one.upper, one
    assert not (one.lower - slack > upper or one.upper + slack < lower), (one, lower, upper)


def _proved(found: Any, *problem: Any, unit: float = 1.0, **options: Any) -> None:
    proof = lecam.verify(found, *problem, **options)
    _overlap(found, proof.lower, proof.upper, unit)


def _is_the_point_asked(
    found: Any, prior: np.ndarray, loss: np.ndarray, f: Any, asked: dict[str, Any], rival: float
) -> None:
    """Its channel has what was asked. At a slope, no rival's rate + slope * distortion is less."""
    if found.upper == np.inf:
        return
    joint, by_rate = prior[:, None] * found.test_channel, "rate" in asked
    costs = joint[joint > 0] * loss[joint > 0]
    rate, distortion = (asked["rate"], found.upper) if by_rate else (found.upper, found.distortion)
    assert costs.sum() <= distortion + ROUNDING * np.abs(costs).sum(), found
    if joint[prior > 0][:, joint.any(axis=0)].all():  # or else a product may have underflowed
        assert lecam.information(joint, f) <= rate * (1 + 1e-9) + ROUNDING, found
    assert by_rate or distortion == asked.get("distortion", distortion), found
    assert np.allclose(joint.sum(axis=0), asked.get("output_prior", found.output_prior), 1e-9)
    if "slope" in asked and found.converged:
        reached, rounding = rate + asked["slope"] * distortion, asked["slope"] * np.abs(costs).sum()
        assert reached <= rival + 1e-7 * max(rate, 1) + ROUNDING * rounding, (found, rival)


def _spread(prior: np.ndarray, loss: np.ndarray) -> tuple[float, float]:
    """The least distortion, and how far above it the best blind action is."""
    seen, least = loss[prior > 0], loss[prior > 0].min(axis=1)
    return prior[prior > 0] @ least, (prior[prior > 0] @ (seen - least[:, None])).min()


def check_rate(rng: np.random.Generator) -> Outcome:
    m, n = rng.integers(2, rng.choice([5, 12, 30]), 2)
    prior, plain, f, effort = (
        _prior(rng, m),
        _loss(rng, m, n),
        FS[rng.integers(len(FS))],
        draw_effort(rng),
    )
    offset, scale = rng.choice([0, 0, 0, -3.0, 1e6, 1e12, 1e15]), 2.0 ** rng.choice([-20, 0, 20])
    loss = (plain + offset) * scale
    plain = loss / scale - offset  # what is left of it after rounding
    rows, columns = rng.permutation(m), rng.permutation(plain.shape[1])
    twin = prior[rows], plain[np.ix_(rows, columns)]
    (least, spread), goal = _spread(prior, plain), rng.choice(["slope", "rate", "distortion"])
    if goal == "rate":
        rate = 10 ** rng.uniform(-6, 0.5)
        found = lecam.distortion_bound(prior, loss, rate=rate, f=f, **effort)
        other = lecam.distortion_bound(*twin, rate=rate, f=f, time_limit=PATIENCE)
        ends = (
            (Fraction(end) + Fraction(offset)) * Fraction(scale)
            for end in (other.lower, other.upper)
        )
        _overlap(found, *ends, unit=scale * spread) if np.isfinite(other.upper) else None
        _proved(found, prior, loss, unit=scale * spread, rate=rate, f=f)
        _is_the_point_asked(found, prior, loss, f, {"rate": rate}, np.inf)
        return outcome(f"bound, {f}", effort, found)
    if goal == "slope":
        asked = {"slope": 10 ** rng.uniform(-1, 3) / scale / (spread or 1)}
    else:
        share = rng.choice([rng.random(), rng.random(), 10 ** rng.uniform(-9, 0), 0.0])
        asked = {"distortion": (least + share * spread + offset) * scale}
    found = lecam.rate_distortion(prior, loss, f=f, **asked, **effort)
    level, rival = found.distortion / scale - offset, np.inf
    if goal == "slope":
        other = lecam.rate_distortion(*twin, slope=asked["slope"] * scale, f=f, time_limit=PATIENCE)
        rival = other.upper + asked["slope"] * scale * (other.distortion + offset)
    _is_the_point_asked(found, prior, loss, f, asked, rival)
    exact = Fraction(level) + Fraction(offset) == Fraction(found.distortion / scale)
    # A level that rounding leaves short of the least stands for it, and has an infinite slope.
    if exact and level >= least and not (offset and np.isinf(found.slope)):
        other = lecam.rate_distortion(*twin, level, f=f, time_limit=PATIENCE)
        _overlap(found, other.lower, other.upper)
        if level > least + 1e-9 * abs(least):
            _proved(found, prior, loss, f=f, **asked)
    return outcome(f"{goal}, {f}", effort, found)


def check_own_f(rng: np.random.Generator) -> Outcome:
    """A function gives what the same f does by name."""
    m, n = rng.integers(2, 8, 2)
    prior, loss, effort = rng.dirichlet(np.ones(m)), _loss(rng, m, n), draw_effort(rng)
    name, (least, spread) = str(rng.choice([*WRITTEN_OUT])), _spread(prior, loss)
    asked = [
        {"rate": 10 ** rng.uniform(-3, 0.5)},
        {"distortion": least + spread * rng.random()},
        {"slope": 10 ** rng.uniform(-1, 2) / (spread or 1)},
    ][rng.integers(3)]
    solve = partial(
        lecam.distortion_bound if "rate" in asked else lecam.rate_distortion, prior, loss
    )
    found, named = solve(f=WRITTEN_OUT[name], **asked, **effort), solve(f=name, **asked)
    rival = named.upper + asked["slope"] * named.distortion if "slope" in asked else np.inf
    _is_the_point_asked(found, prior, loss, name, asked, rival)
    if "slope" in asked:
        named = solve(found.distortion, f=name)
    _overlap(found, named.lower, named.upper, 1e3)
    return outcome(f"{[*asked]}, {name} written out", effort, found)


def check_side(rng: np.random.Generator) -> Outcome:
    """Side information, and unique information."""
    (m, n, k), effort = rng.integers(2, [7, 5, 4]), draw_effort(rng)
    prior, side = rng.dirichlet(np.full(m, 0.5)), awkward_channel(rng, m, k)
    if rng.random() < 0.3:
        joint = awkward_channel(rng, m * n, k).reshape(m, n, k) * prior[:, None, None]
        _proved(found := lecam.unique_information(joint, **effort), joint)
        return outcome("unique information", effort, found)
    options = {"side_information": side, "known_to": str(rng.choice(["decoder", "both"]))}
    loss, rate = _loss(rng, m, n), 10 ** rng.uniform(-3, 0)
    found = lecam.distortion_bound(prior, loss, rate=rate, **options, **effort)
    _proved(found, prior, loss, rate=rate, **options)
    return outcome(f"side information at {options['known_to']}", effort, found)


def check_hamming(rng: np.random.Generator) -> Outcome:
    """Below (m - 1) times the least mass, the rate is H(Y) - h(D) - D log(m - 1)."""
    m, effort = rng.integers(2, 12), draw_effort(rng)
    prior = _prior(rng, m) + 1e-18
    level = (m - 1) * prior.min() * 10 ** rng.uniform(-6, 0)
    truth = entr(prior).sum() - entr([level, 1 - level]).sum() - level * np.log(m - 1)
    found = lecam.rate_distortion(prior, "zero-one", level, **effort)
    _overlap(found, truth, truth)
    return outcome("Hamming", effort, found)


def check_constrained(rng: np.random.Generator) -> Outcome:
    """The limits are those of a random channel: slack, tight, repeated or met with equality."""
    m, n = rng.integers(2, rng.choice([5, 12]), 2)
    prior, loss, f, effort = (
        rng.dirichlet(np.ones(m)),
        _loss(rng, m, n),
        FS[rng.integers(9)],
        draw_effort(rng),
    )
    full = f in ("reverse-chi2", "reverse-kl")
    allowed = (loss < 1e3).all(axis=0) * np.ones(loss.shape) if full else loss < 1e3
    channel = (
        np.exp(-3 * rng.random() * np.where(allowed, loss, 0)) * rng.random(loss.shape) * allowed
    )
    channel /= channel.sum(axis=1, keepdims=True)
    joint, limits = prior[:, None] * channel, []
    for kind in rng.integers(5, size=rng.integers(0, 3)):
        matrix = rng.random(loss.shape)
        mean = np.sum(joint * matrix)
        limits += [(matrix, mean + 0.3 * (kind == 0))] * (2 if kind == 1 else 1)
        limits += [(-matrix, -mean)] if kind == 2 else []
    options: dict[str, Any] = {"f": f, "constraints": limits}
    if not limits or rng.random() < 0.2:
        options["output_prior"] = joint.sum(axis=0)
    rate, distortion = lecam.information(joint, f), np.sum(joint * np.where(allowed, loss, 0))
    slope = 10 ** rng.uniform(-1, rng.choice([2, 6]))
    goals = {"distortion": distortion + 1e-3}, {"rate": 1.01 * rate + 1e-9}, {"slope": slope}
    asked = goals[rng.integers(3)] | options
    solve = lecam.distortion_bound if "rate" in asked else lecam.rate_distortion
    found = solve(prior, loss, **asked, **effort)
    assert "slope" in asked or found.lower <= (distortion if "rate" in asked else rate) + ROUNDING
    _is_the_point_asked(found, prior, loss, f, asked, rate + slope * distortion)
    _proved(found, prior, loss, **asked)
    for matrix, limit in limits if found.upper < np.inf else ():
        assert prior @ (found.test_channel * matrix).sum(axis=1) <= limit + ROUNDING
    return outcome(f"constrained, {f}, {[*asked]}", effort, found)


def check_best_f(rng: np.random.Generator) -> Outcome:
    """It lies between each named bound and the Bayes risk of a learner that sees the output."""
    m, n, k = rng.integers(2, rng.choice([4, 7]), 3)
    prior, loss, effort = _prior(rng, m), _loss(rng, m, n), draw_effort(rng)
    channel, unit = awkward_channel(rng, m, k, 1e-18), _spread(prior, loss)[1]
    found = lecam.distortion_bound(prior, loss, channel, prior, f="best", **effort)
    named = lecam.distortion_bound(prior, loss, channel, prior, f=FS[rng.integers(9)], time_limit=1)
    _overlap(found, named.lower, lecam.bayes_risk(channel.T * prior, loss), unit)
    return outcome("best f", effort, found)


def check_proper(rng: np.random.Generator) -> Outcome:
    """Finitely many actions need at least the rate, and the test channel has what it claims."""
    kind, effort = rng.integers(6), draw_effort(rng)
    m = rng.integers(2, {4: 30, 5: 10}.get(kind, 4))
    prior, values = _prior(rng, m), rng.normal(size=m) * 10 ** rng.uniform(-3, 3)
    loss = [
        "brier",
        "log",
        lecam.TiltedLoss("brier", 10 ** rng.uniform(0, 2, m)),
        lecam.KernelLoss(np.outer(values, values)),
        lecam.SquaredError(values + rng.choice([0, 1e6])),
        lecam.SquaredError(np.column_stack([values, rng.permutation(values)])),
    ][kind]
    f, spread = FS[rng.integers(9)], lecam.bayes_risk(prior[None], loss)
    forecasts = np.vstack([np.eye(m), prior, rng.dirichlet(np.full(m, 0.5), 20)])
    grid = np.column_stack([lecam.bayes_act(one, loss).costs for one in forecasts])
    solve: Callable[..., Any] = partial(lecam.distortion_bound, rate=10 ** rng.uniform(-3, 0.3))
    by_rate = rng.random() < 0.5
    if not by_rate:
        solve = partial(
            lecam.rate_distortion, distortion=spread * rng.random() * (rng.random() > 0.1)
        )
    found, coarse = solve(prior, loss, f=f, **effort), solve(prior, grid, f=f, time_limit=1)
    unit = np.abs(grid[np.isfinite(grid)]).max() if by_rate else 1e3
    _overlap(found, -np.inf, coarse.upper, unit)
    joint = prior[:, None] * found.test_channel
    most = found.upper if by_rate else found.distortion
    assert lecam.bayes_risk(joint.T, loss) <= most + ROUNDING * max(unit, spread), found
    assert (
        lecam.information(joint, f)
        <= (found.rate if by_rate else found.upper) * (1 + 1e-9) + ROUNDING
    )
    return outcome(f"proper loss {kind}, {f}", effort, found)


def check_capacity(rng: np.random.Generator) -> Outcome:
    n, m = rng.integers(2, rng.choice([6, 20, 60]), 2)
    n += 300 * (rng.random() < 0.03)  # enough for sweeps and a working set
    channel, effort, options = awkward_channel(rng, n, m), draw_effort(rng), {}
    channel = sparse.csr_array(channel) if rng.random() < 0.2 else channel
    if rng.random() < 0.6:
        cost = rng.random((rng.integers(1, 3), n)) ** rng.choice([1, 8]) * 10 ** rng.uniform(-3, 3)
        budget = cost @ rng.dirichlet(np.full(n, 0.5))
        if rng.random() < 0.15:
            cost, budget = np.vstack([cost, -cost[0]]), np.append(budget, -budget[0])
        elif rng.random() < 0.15:
            cost, budget = cost[:1], cost[:1].min(axis=1)
        options = {"cost": cost, "budget": budget}
    found = lecam.capacity(channel, **options, **effort)
    _proved(found, channel, **options)
    return outcome(f"capacity {[*options]}", effort, found)
