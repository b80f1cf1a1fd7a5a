"""Every bound of section 4.2 on one feature map's Bayes risk, beside the risk itself."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arrays import Array, expect, merge_rows
from ...core.divergences import MUTUAL
from ...core.inputs import Labelled, as_divergence, as_joint, as_map
from ...core.limits import check_size
from ...core.losses import Loss, as_loss, gap_between
from ...core.results import Result
from ...core.settings import DEFAULT_TOL, Settings
from ...solvers import Backend
from ..deficiency.measure import Deficiency, map_deficiency
from ..features import reconstruction
from ..information.bound import distortion_bound
from ..information.prices.simplex import MOST_LABELS

_FEW_LABELS = 100


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Result):
    """A feature map's Bayes risk between its floor and its ceilings, in the loss's units.

    `floor <= risk <= deficiency_ceiling <= reconstruction_ceiling <= entropy_ceiling`, up to `tol`.
    Those three ceilings are infinite if `loss_range` is.

    Attributes:
        floor: The rate-distortion bound, which holds for every experiment with these marginals.
        floor_method: `"rate-distortion"`, or `"known-label"` if the loss has a continuum of actions
            on too many labels to search. The floor is then only the risk when the label is known.
        raw_risk: The Bayes risk from x itself.
        risk: The Bayes risk from the features.
        gap: `risk - raw_risk`.
        deficiency_ceiling: `raw_risk + deficiency.upper * loss_range / 2` (Theorem 4).
        reconstruction_ceiling: `raw_risk + reconstruction_error * loss_range` (Theorem 5).
        entropy_ceiling: `raw_risk + loss_range * H(X|Z) / 2`, with H in bits (Theorem 8).
        metric_ceiling: Theorem 7's ceiling with the least valid constant, if a metric was given.
        rate: I(X;Z) in nats.
        conditional_entropy: H(X|Z) in nats.
        reconstruction_error: The least probability of failing to rebuild x from z.
        loss_range: The largest loss less the smallest, or a number above that.
        deficiency: The map's certified deficiency.
        risk_unit: `"nats"` for log loss, otherwise `"loss units"`.
        converged: Whether the floor and the deficiency both reached `tol`. All bounds hold anyway.
    """

    floor: float
    floor_method: str
    raw_risk: float
    risk: float
    gap: float
    deficiency_ceiling: float
    reconstruction_ceiling: float
    entropy_ceiling: float
    metric_ceiling: float | None
    rate: float
    conditional_entropy: float
    reconstruction_error: float
    loss_range: float
    deficiency: Deficiency
    risk_unit: str
    converged: bool


def assess_features(
    joint: Any,
    encoder: Any,
    loss: Any,
    *,
    f: Any = "mutual",
    metric: Any = None,
    solver: str | Backend = "auto",
    tol: float | None = None,
    time_limit: float | None = None,
) -> Assessment:
    """The Bayes risk of a given feature map, between a floor and ceilings that bound it.

    Args:
        f: The information for the floor, as in `distortion_bound`; `"best"` takes the highest.
        metric: Distances `[x, x']`, for one more ceiling that can be finite even for log loss.
        solver: The back end for the deficiency. The floor picks its own.
        tol: The width of bracket to aim for in both. None leaves each its own default.

    Examples:
        >>> report = assess_features([[4, 0], [3, 1], [1, 3], [0, 4]], [0, 0, 1, 1], "zero-one")
        >>> [round(v, 6) for v in (report.risk, report.deficiency_ceiling, report.entropy_ceiling)]
        [0.125, 0.1875, 0.625]
    """
    settings = Settings.read(solver, DEFAULT_TOL if tol is None else tol, time_limit)
    table = as_joint(joint)
    channel = as_map(encoder, len(table.values), table.rows)
    input_prior, prior = table.values.sum(axis=1), table.values.sum(axis=0)
    bound = as_loss(loss, prior, table.columns)
    gap = gap_between(table.values, merge_rows(table.values, channel.values), bound)
    raw_risk, span = float(bound.risk(table.values).sum()), bound.span(len(prior))
    metric_ceiling = None
    if metric is not None:
        apart = reconstruction.as_metric(metric, len(input_prior), channel.rows, "rows of joint")
        regrets = reconstruction.pairwise_regrets(table.values, bound)
        constant = _least_constant(regrets, apart.values, input_prior > 0)
        distance = reconstruction.best_decoder(input_prior, channel, apart.values).error
        metric_ceiling = _ceiling(raw_risk, distance, constant)
    certified = map_deficiency(table, channel, settings.share(0.5))
    inputs, outputs = _equally_informative(input_prior, channel.values)
    error = reconstruction.best_decoder(input_prior, channel, None).error
    half_bits = reconstruction.hellman_raviv_bound(input_prior, channel.values)
    if _has_curve(bound, f, int(np.count_nonzero(prior))):
        labelled, seconds = Labelled(prior, table.columns), settings.deadline.remaining
        found = distortion_bound(labelled, loss, outputs, inputs, f=f, tol=tol, time_limit=seconds)
        floor, method, converged = found.lower, "rate-distortion", found.converged
    else:
        known = float(expect(prior, bound.certain_risks(len(prior))))
        floor, method, converged = known, "known-label", True
    return Assessment(
        floor=floor,
        floor_method=method,
        raw_risk=raw_risk,
        risk=raw_risk + gap,
        gap=gap,
        deficiency_ceiling=_ceiling(raw_risk, certified.upper / 2, span),
        reconstruction_ceiling=_ceiling(raw_risk, error, span),
        entropy_ceiling=_ceiling(raw_risk, half_bits, span),
        metric_ceiling=metric_ceiling,
        rate=MUTUAL.information(inputs[:, None] * outputs),
        conditional_entropy=half_bits * math.log(4),
        reconstruction_error=error,
        loss_range=span,
        deficiency=certified,
        risk_unit="nats" if bound.structure().entropy else "loss units",
        converged=converged and certified.converged,
    )


def _equally_informative(input_prior: Array, encoder: Array) -> tuple[Array, Array]:
    """A prior and a channel with the map's f-informations: for hard groups, Z and itself."""
    if encoder.ndim == 2:
        return input_prior, encoder
    masses = merge_rows(input_prior[:, None], encoder)[:, 0]
    masses = masses[masses > 0]
    check_size("The table of features by features", len(masses), len(masses))
    return masses, np.eye(len(masses))


def _has_curve(loss: Loss, f: Any, n_labels: int) -> bool:
    """Whether `distortion_bound` gives a narrow bracket soon."""
    structure = loss.structure()
    if loss._finite is not None or n_labels <= MOST_LABELS:
        return True
    if structure.points is not None:
        return bool(structure.points.shape[1] == 1)
    is_mutual = f != "best" and as_divergence(f) == MUTUAL
    return is_mutual and (structure.entropy or (structure.brier and n_labels <= _FEW_LABELS))


def _ceiling(raw_risk: float, error: float, price: float) -> float:
    return math.inf if math.isinf(price) else raw_risk + error * price


def _least_constant(regrets: Array, distances: Array, seen: Array) -> float:
    """The least c for which the regret is at most c times the distance, from each x seen."""
    matters = (regrets > 0) & seen[:, None]
    with np.errstate(divide="ignore", over="ignore"):
        return float((regrets[matters] / distances[matters]).max(initial=0.0))
