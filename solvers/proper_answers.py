"""Rate-distortion for a proper loss, whose actions are all the forecasts in the simplex.

A finite set of forecasts gives a real channel, and so the upper end of the bracket. Its dual point
is then priced against the whole simplex, which gives the lower end and new forecasts to add.
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from ..core.arrays import EPS, Array, expect, normalise_rows
from ..core.divergences import MUTUAL, Divergence, quiet
from ..core.errors import InputError, SolverError
from ..core.limits import MAX_FORECAST_LABELS
from ..core.losses import LogLoss, Loss
from ..core.settings import DEFAULT_TOL
from .forecast_search import Simplex, highest_price
from .program import Settings
from .rate_answers import Answer, answer_matrix, answer_tightest, check_attainable
from .rate_program import Given, steep_slope
from .source import Source

_ROUNDS = 60


class ProperSource:
    """A prior and a proper loss. Its answers cover all the user's labels."""

    def __init__(self, prior: Array, loss: Loss) -> None:
        self.simplex = Simplex(loss, prior)
        self.prior = self.simplex.prior
        self.vertices = np.eye(len(self.prior))
        self.certain = self.simplex.risk(self.vertices)
        self.least = float(self.prior @ self.certain)
        self.greatest = max(float(self.simplex.risk(self.prior[None])[0]), self.least)
        self.blur = 4 * EPS * float(self.prior @ np.abs(self.certain))
        span = loss.span(len(prior))
        self.scale = (span if np.isfinite(span) else self.greatest - self.least) or 1.0

    def answer(
        self,
        f: Divergence,
        given: Given,
        level: float,
        settings: Settings,
        hints: Array | None = None,
    ) -> Answer:
        """`hints` are forecasts that were useful at nearby levels."""
        if given == "distortion":
            check_attainable(level, self.least, self.blur)
        if (
            f == MUTUAL
            and isinstance(self.simplex.loss, LogLoss)
            and settings.solver in ("auto", "native")
        ):
            return self._export(self._erasure(given, level))
        self._check_size()
        if level <= self.least + self.blur if given == "distortion" else np.isinf(level):
            return self._export(self._at_least(f, given, level, settings))

        def solve(costs: Array, inner: Settings) -> Answer:
            return answer_matrix(
                Source(self.prior, costs, f.needs_full_support), f, given, level, inner
            )

        return self._export(self._refine(solve, given, settings, hints))

    def answer_tightest(self, joint: Array, settings: Settings) -> Answer:
        self._check_size()

        def solve(costs: Array, inner: Settings) -> Answer:
            return answer_tightest(Source(self.prior, costs), joint, inner)

        return self._export(self._refine(solve, "rate", settings, None))

    def _check_size(self) -> None:
        if len(self.prior) > MAX_FORECAST_LABELS:
            raise InputError(
                f"This loss has a continuum of actions, which can be searched for at most "
                f"{MAX_FORECAST_LABELS} labels; the prior has {len(self.prior)}. Merge labels, or "
                "give a cost matrix. The log loss with mutual information has no such limit."
            )

    def _erasure(self, given: Given, level: float) -> Answer:
        """For log loss and mutual information, R = H(Y) - D, by revealing the label or nothing."""
        entropy = self.greatest
        distortion = {"slope": entropy * (level <= 1), "rate": entropy - level}.get(given, level)
        reached = min(max(distortion, 0.0), entropy)
        hidden = reached / entropy if entropy else 1.0
        channel = np.column_stack([(1 - hidden) * self.vertices, np.full(len(self.prior), hidden)])
        slope = level if given == "slope" else 1.0
        if distortion > entropy:
            slope = 0.0
        elif distortion < 0:
            slope = steep_slope(level)
        potentials = -min(slope, 1.0) * np.log(self.prior)
        value = reached if given == "rate" else entropy - reached
        rate = level if given == "rate" else value
        point = (
            level if given == "distortion" else reached,
            rate,
            slope,
            channel,
            potentials,
            MUTUAL,
        )
        return Answer(value, value, True, "exact", *point, np.vstack([self.vertices, self.prior]))

    def _at_least(self, f: Divergence, given: Given, level: float, settings: Settings) -> Answer:
        """The least distortion allows only the faces of the simplex on which the risk is linear."""
        faces = np.array(list(product((0.0, 1.0), repeat=len(self.prior)))[1:])
        centres = normalise_rows(faces)
        flat = self.simplex.risk(centres) - centres @ self.certain <= 1e-14 * self.scale
        costs = np.where(faces[flat] > 0, self.certain, np.inf).T
        settings = settings._replace(tol=min(settings.tol, DEFAULT_TOL))
        answer = answer_matrix(
            Source(self.prior, costs, f.needs_full_support), f, given, level, settings
        )
        return answer._replace(forecasts=centres[flat])

    def _refine(
        self,
        solve: Callable[[Array, Settings], Answer],
        given: Given,
        settings: Settings,
        hints: Array | None,
    ) -> Answer:
        tol = settings.tol * (self.scale if given == "rate" else 1.0)
        shares = np.array([0.0, 1e-12, 1e-8, 1e-4, 0.01, 0.1, 0.3, 0.6])[:, None, None]
        seeds = [self.prior[None], *((1 - shares) * self.vertices + shares * self.prior)]
        if hints is not None:
            seeds.append(hints[:, self.simplex.labels])
        forecasts = np.concatenate(seeds)
        costs = np.ascontiguousarray(self.simplex.costs(forecasts).T)
        best: Answer | None = None
        for _ in range(_ROUNDS):
            span = np.ptp(costs[np.isfinite(costs)]) if given == "rate" else 1.0
            answer = solve(costs, settings._replace(tol=0.05 * tol / (span or 1.0)))
            joint = answer.channel.T * self.prior
            surcharges = self._surcharges(joint, costs, forecasts)
            if surcharges is not None:
                costs = costs + surcharges
                continue
            with quiet():
                answer, new = self._certify(
                    answer._replace(forecasts=forecasts), given, tol, settings
                )
            if best is None or answer.upper - answer.lower < best.upper - best.lower:
                best = answer
            if best.converged or settings.deadline.passed or not len(new):
                break
            # Moving each used forecast to its own posterior can only lower the distortion.
            used = np.argsort(-joint.sum(axis=1))[: 3 * len(self.prior)]
            moved = normalise_rows(joint[used], self.prior) * (1 - 1e-12) + 1e-12 * self.prior
            new = np.concatenate([moved, new])
            forecasts = np.concatenate([forecasts, new])
            costs = np.hstack([costs, self.simplex.costs(new).T])
        if best is None:
            raise SolverError("No channel could be priced. Check that bayes_risk is concave.")
        return best

    def _surcharges(self, joint: Array, costs: Array, forecasts: Array) -> Array | None:
        """What to add to costs that undercut the Bayes risk on this channel, if any do.

        A numerical gradient at a corner of a user's risk can be an action that does not exist.
        """
        shortfalls = np.maximum(self.simplex.risk(joint) - expect(joint, costs.T), 0.0)
        if shortfalls.sum() <= 8 * EPS * np.abs(costs[np.isfinite(costs)]).max():
            return None
        # A certain forecast keeps its cost for its own label, which is exact.
        doubts = 1 - forecasts
        rates = (
            2
            * shortfalls
            / np.maximum((joint * doubts).sum(axis=1), 1e-9 * joint.sum(axis=1) + 1e-300)
        )
        return np.asarray((doubts * (rates + 1e-7 * self.scale)[:, None]).T)

    def _certify(
        self, answer: Answer, given: Given, tol: float, settings: Settings
    ) -> tuple[Answer, Array]:
        """Replace a finite problem's lower bound by one that holds for the continuum."""
        # With no search, concavity gives the least distortion, and no rate is negative.
        slope = steep_slope(answer.rate) / self.scale if given == "rate" else 0.0
        slope = answer.slope if given == "slope" else slope
        floor = self.least if given == "rate" else 0.0
        plain = answer._replace(
            lower=min(floor, answer.upper), slope=slope, potentials=slope * self.certain
        )
        if (answer.upper - floor <= tol and given != "slope") or np.isinf(answer.slope):
            return plain._replace(converged=answer.upper - floor <= tol), self.vertices[:0]
        unit = answer.slope if given == "rate" else 1.0
        highest, new = highest_price(
            self.simplex,
            answer.f,
            answer.potentials,
            answer.slope,
            0.6 * tol * unit,
            settings.deadline,
        )
        potentials = answer.potentials - highest
        support = self.prior @ potentials - 4 * EPS * (self.prior @ np.abs(potentials))
        if given == "rate":
            lower = (support - answer.rate - answer.f.rounding) / answer.slope
        else:
            lower = support - answer.slope * answer.distortion
        converged = bool(answer.upper - lower <= tol)
        if not np.isfinite(lower) or (lower < floor and given != "slope"):
            return plain._replace(converged=False), new
        lower = float(min(max(lower, floor), answer.upper))
        return answer._replace(lower=lower, potentials=potentials, converged=converged), new

    def _export(self, answer: Answer) -> Answer:
        """Keep the forecasts that are used, and give the labels of no mass their places back."""
        assert answer.forecasts is not None
        labels, used = self.simplex.labels, answer.channel.any(axis=0)
        channel = np.tile(self.prior @ answer.channel[:, used], (len(labels), 1))
        channel[labels] = answer.channel[:, used]
        return answer._replace(
            channel=channel,
            potentials=self.simplex.embed(answer.potentials),
            forecasts=self.simplex.embed(answer.forecasts[used]),
        )
