"""Turning a decoder whose error is nearly 0 into one whose error is rounding.

An interior-point method stalls near 1e-10 when posteriors differ by about that much. If the error
can be 0, the decoder need only meet linear equations. Each step here is the least change, relative
to each entry, that meets them. QR factors keep the small differences that squaring would lose.
"""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import TINY, Array, normalise_rows
from ..forms import Decoding

MOST_CELLS = 20_000_000

_MAX_STEPS, _PATIENCE = 40, 10
_DAMPING = 1e-11  # lets an output's equations go unmet where its sources cannot meet them
_LEAST_SHARE = 1e-13  # so that an entry of 0 can grow
_MOST_SHRINKING = 100.0


def is_tractable(form: Decoding) -> bool:
    return (
        form.target.size * sum(form.source.shape) <= MOST_CELLS
        and len(form.source) ** 2 <= MOST_CELLS
    )


def nearer_garblings(form: Decoding, decoder: Array) -> Iterator[Array]:
    """Decoders `[z, x]` that come from this one, for as long as their errors fall."""
    (k, m), posteriors = form.source.shape, normalise_rows(form.source)
    masses, needs = np.maximum(form.source.sum(axis=1), TINY), form.target.sum(axis=1)
    damping = _DAMPING * np.sqrt(needs + TINY)[:, None, None] * np.eye(m)
    weights, scale, errors = decoder + _LEAST_SHARE * needs, masses**-0.5, []
    for _ in range(_MAX_STEPS):
        flows = normalise_rows(weights).T * masses
        residuals = form.target - flows @ posteriors
        errors.append(np.abs(residuals).sum())
        if len(errors) - np.argmin(errors) > _PATIENCE:
            return
        # Each output meets its own equations, and then multipliers restore the sources' masses.
        roots = np.sqrt(flows)
        bases, triangles = np.linalg.qr(np.hstack([roots[..., None] * posteriors, damping]))
        bases = bases[:, :k]
        own = (bases @ np.linalg.solve(triangles.swapaxes(1, 2), residuals[..., None]))[..., 0]
        held = (bases * (roots * scale)[..., None]).swapaxes(0, 1).reshape(k, -1)
        schur = (1 + _LEAST_SHARE) * np.eye(k) - held @ held.T
        shared = roots * scale * np.linalg.solve(schur, -scale * (roots * own).sum(axis=0))
        shared -= (bases @ (shared[:, None] @ bases).swapaxes(1, 2))[..., 0]
        weights = np.maximum(flows + roots * (own + shared), flows / _MOST_SHRINKING).T
        yield weights
