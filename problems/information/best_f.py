"""The bound for the best f, which is never below that of a named one."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.divergences import NAMED, Divergence
from ...core.settings import Deadline, Settings
from ...solvers.forms import RATE, Goal
from ...solvers.solving import refine
from .curve_points import CurvePoint, between
from .problem import RateProblem, read_point
from .programs.forecasts import ForecastTightest
from .programs.ratios import Ratios
from .programs.tightest import FiniteTightest

_SHARE_FOR_NAMED = 0.15  # of the time
_GRACE = 1.0  # seconds for the named divergences, however short the time limit


def best_f_point(problem: RateProblem, joint: Array) -> CurvePoint:
    settings, ratios = problem.settings, Ratios.of(joint)

    def named(f: Divergence, settings: Settings) -> CurvePoint:
        return problem.solve(f, Goal.at_rate(f.information(joint)), settings)

    # If the channel has no zeros, the best f allows the test channel none.
    source: Any = problem.source(full_support=bool(ratios.values[0] > 0))
    source.check_size()
    if not source.allows(np.inf):
        # No action is left, under this or any other f that needs full support.
        return named(NAMED["reverse-kl"], settings)
    tightest = (FiniteTightest if source.is_finite else ForecastTightest)(source, ratios)
    inner = refine(tightest, settings.share(1 - _SHARE_FOR_NAMED))
    ordinary, dual = tightest.for_best_f(inner.dual)
    if problem.limits is not None and np.isinf(inner.upper):
        # The channel may carry too little for the constraints, which this raises for.
        problem.solve(ordinary.f, Goal.at_rate(ordinary.goal.limits[RATE]))
    found = below = read_point(ordinary, replace(inner, dual=dual), settings)
    deadline = Deadline(max(settings.deadline.remaining, _GRACE))
    for f in sorted(NAMED.values(), key=lambda f: not f.smooth):
        if not (found.converged or deadline.passed):
            effort = replace(settings, solver="native" if f.smooth else "auto", deadline=deadline)
            below = max(below, named(f, effort), key=lambda point: point.lower)
    return found if below is found else between(below, found, settings, source.units.scale)
