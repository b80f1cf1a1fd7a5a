"""The bound for the best f, which is never below that of a named one."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.divergences import NAMED, Divergence
from ...core.settings import Deadline, Settings
from ...solvers.forms import RATE, Goal
from ...solvers.solving import refine
from .answers import Answer, between, export
from .programs.forecasts import ForecastTightest
from .programs.ratios import Ratios
from .programs.tightest import FiniteTightest, TightestProgram
from .question import Question
from .sources.constrained import ConstrainedSource
from .sources.finite import Source

_SHARE_FOR_NAMED = 0.15  # of the time
_GRACE = 1.0  # seconds for the named divergences, however short the time limit


def answer_best_f(question: Question, joint: Array) -> Answer:
    settings, ratios = question.settings, Ratios.of(joint)
    # If the channel has no zeros, the best f allows the test channel none.
    source = question.source(full_support=bool(ratios.values[0] > 0))
    tightest: TightestProgram[Any]
    if isinstance(source, Source):
        tightest = FiniteTightest(source, ratios)
    else:
        source.check_size()
        tightest = ForecastTightest(source, ratios)
    if not source.allows(np.inf):
        # No action is left, under this or any other f that needs full support.
        return _named(question, NAMED["reverse-kl"], joint, settings)
    inner = refine(tightest, settings.share(1 - _SHARE_FOR_NAMED))
    ordinary, dual = tightest.for_best_f(inner.dual)
    if isinstance(source, ConstrainedSource) and np.isinf(inner.upper):
        # The channel may carry too little for the constraints, which this raises for.
        question.answer(source, ordinary.f, Goal.at_rate(ordinary.goal.limits[RATE]))
    found = export(ordinary, replace(inner, dual=dual), settings)
    if found.converged:
        return found
    named = _best_named(question, joint)
    if named.lower <= found.lower:
        return found
    return between(named, found, settings.tol, settings.rtol, source.units.scale)


def _best_named(question: Question, joint: Array) -> Answer:
    deadline = Deadline(max(question.settings.deadline.remaining, _GRACE))
    answers: list[Answer] = []
    for f in sorted(NAMED.values(), key=lambda f: not f.smooth):
        if not answers or not deadline.passed:
            solver = "native" if f.smooth else "auto"
            settings = replace(question.settings, solver=solver, deadline=deadline)
            answers.append(_named(question, f, joint, settings))
    return max(answers, key=lambda found: found.lower)


def _named(question: Question, f: Divergence, joint: Array, settings: Settings) -> Answer:
    source = question.source(f.needs_full_support)
    return question.answer(source, f, Goal.at_rate(f.information(joint)), settings)
