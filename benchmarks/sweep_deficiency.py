"""Hard deficiencies, each checked by routes that do not share its arithmetic.

`verify` proves every bracket again in rationals. On top of that come closed forms, a twin with the
same true value, and the order between the weighted and the worst prior.
"""

from typing import Any

import numpy as np
from generated import awkward_channel, awkward_weights

import lecam

Outcome = tuple[str, bool, bool]
Effort = dict[str, float]

ROUNDING = 1e-14
PATIENCE = 20.0  # seconds for a problem that is not stopped early


def _overlap(found: lecam.Deficiency, lower: Any, upper: Any) -> None:
    assert 0 <= found.lower <= found.upper <= 2, found
    assert found.lower - ROUNDING <= upper, (found, upper)
    assert found.upper + ROUNDING >= lower, (found, lower)


def _proved(found: lecam.Deficiency, *problem: Any) -> None:
    """The exact bracket of the result's own points must lie within the one that it states."""
    proof = lecam.verify(found, *problem)
    assert found.lower - ROUNDING <= proof.lower, (found, float(proof.lower))
    assert found.upper + ROUNDING >= proof.upper, (found, float(proof.upper))


def _prior(rng: np.random.Generator, m: int) -> np.ndarray:
    kind, prior = rng.integers(4), rng.exponential(size=m)
    if kind == 0:
        prior = 10 ** rng.uniform(rng.choice([-18, -9]), 0, m)
    elif kind == 1:
        prior[rng.integers(m)] = rng.choice([0, 1e-18, 1e-12, 1e-6])
    return prior / prior.sum()


def _shape(rng: np.random.Generator) -> np.ndarray:
    """Numbers of target outputs, labels and source outputs."""
    return rng.integers(
        2, (rng.choice([8, 60, 400]), rng.choice([4, 12, 25]), rng.choice([5, 12, 70]))
    )


def _disguised(rng: np.random.Generator, experiment: np.ndarray) -> np.ndarray:
    """An equivalent experiment: one output is split in two, and all are shuffled."""
    twin = np.column_stack([experiment, experiment[:, 0] / 2])
    twin[:, 0] /= 2
    return twin[:, rng.permutation(twin.shape[1])]


def _check_experiments(rng: np.random.Generator, effort: Effort) -> tuple[str, lecam.Deficiency]:
    """The target is unrelated to the source, or is a garbling of it, or nearly so."""
    n, m, k = _shape(rng)
    source, target, prior = awkward_channel(rng, m, k), awkward_channel(rng, m, n), _prior(rng, m)
    noise = rng.choice([1, 1, 1, 0, 10 ** rng.uniform(-9, 0)])
    target = noise * target + (1 - noise) * source @ awkward_channel(rng, k, n)
    worst, labels = rng.random() < 0.6, rng.permutation(m)
    found = lecam.deficiency(source, target, "worst" if worst else prior, **effort)
    _proved(found, source, target, "worst" if worst else prior)
    _overlap(found, 0, 2 * noise)
    twin = _disguised(rng, source)[labels], _disguised(rng, target)[labels]
    other = lecam.deficiency(*twin, found.prior[labels], time_limit=PATIENCE)
    _overlap(found, other.lower, other.upper)  # the least favourable prior attains `lower`
    return f"{'worst' if worst else 'weighted'}, {n} x {m} x {k}, noise {noise:.0e}", found


def _check_map(rng: np.random.Generator, effort: Effort) -> tuple[str, lecam.Deficiency]:
    """The map is soft, random or sensible. No loss may lose more than `upper` by it."""
    (n, m, k), kind = _shape(rng), rng.integers(3)
    joint = awkward_weights(rng, n, m)
    if rng.random() < 0.3:
        joint = joint * np.maximum(_prior(rng, m), 1e-18)
    if kind == 0:
        encoder = awkward_channel(rng, n, k)
    elif kind == 1:
        encoder = rng.integers(k, size=n)
    else:
        encoder = (joint @ rng.normal(size=(m, k))).argmax(axis=1)
    found = lecam.feature_deficiency(joint, encoder, **effort)
    _proved(found, joint, encoder)
    _overlap(found, lecam.feature_gap(joint, encoder, rng.choice([-1, 1], (m, 5))), 2)
    return f"map of kind {kind}, {n} x {m} x {k}", found


def _check_closed_form(rng: np.random.Generator, effort: Effort) -> tuple[str, lecam.Deficiency]:
    """Against seeing the label, the deficiency is twice the least chance of guessing it wrong.

    Under the worst prior, that is e (m - 1) / m for an erasure channel.
    """
    m, k = rng.integers(2, 25, 2)
    if rng.random() < 0.5:
        source, prior = awkward_channel(rng, m, k), _prior(rng, m)
        found = lecam.deficiency(source, np.eye(m), prior, **effort)
        truth = 2 * np.sort(source.T * prior)[:, :-1].sum()
    else:
        erased = rng.choice([rng.random(), 10 ** rng.uniform(-18, 0)])
        source = np.column_stack([(1 - erased) * np.eye(m), np.full(m, erased)])
        found = lecam.deficiency(source, np.eye(m), "worst", **effort)
        truth = 2 * erased * (m - 1) / m
    _overlap(found, truth, truth)
    return f"closed form, {m} labels", found


def check(rng: np.random.Generator) -> Outcome:
    """What one drawn problem was, whether it was stopped early, and whether it converged."""
    early = bool(rng.random() < 0.1)
    effort = {"time_limit": rng.choice([0, 1e-3, 4e-3, 2e-2]) if early else PATIENCE}
    checks = _check_experiments, _check_map, _check_closed_form
    what, found = checks[rng.choice(3, p=[0.55, 0.35, 0.1])](rng, effort)
    return what, early, found.converged
