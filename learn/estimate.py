"""The deficiency that a map has in the population from which a table was sampled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array, normalise_rows
from ..core.display.trials import draws_sheet
from ..core.errors import warn
from ..core.inputs import Counts, Labelled, as_map
from ..core.parallel import parallel_map
from ..core.pickles import stored
from ..core.results import Result
from ..core.settings import Settings, as_count
from ..problems.deficiency.measure import map_program
from ..solvers import Backend
from ..solvers.solving import refine
from .smoothing import as_counts, as_strength

DRAWS = 20

DRAW_TOL = 1e-4
"""The draws differ by far more than this, so they need no narrower bracket."""


@stored()
@dataclass(frozen=True, eq=False, repr=False)
class DeficiencyEstimate(Result):
    """An estimate of a map's deficiency in the population. It is neither a bound nor an interval.

    Attributes:
        value: The mean over the draws.
        deficiencies: `[draw]`. Their spread leaves out the error of the model that they are drawn
            from, so it is no confidence interval.
        smoothing: The model's pseudo-counts per row.
        finished: False if `time_limit` left out some draws, or cut their solves short.
    """

    value: float
    deficiencies: Array
    smoothing: float
    finished: bool

    def _repr_html_(self) -> str:
        title = f"The deficiency in the population is estimated at {self.value:.3g}"
        return draws_sheet(title, "draw", self.deficiencies, self.finished).html()


def estimate_deficiency(
    counts: Any,
    groups: Any,
    *,
    smoothing: Any = "auto",
    n_draws: int = DRAWS,
    solver: str | Backend = "auto",
    tol: float = DRAW_TOL,
    time_limit: float | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> DeficiencyEstimate:
    """Estimate a map's deficiency in the population, from a sample of it.

    `feature_deficiency` brackets the deficiency on the table as observed, which sampling noise
    inflates. This averages it over populations drawn from the posterior of the smoothing model:
    a row's label distribution is Dirichlet(counts + smoothing * prior), and its mass is
    proportional to Gamma(total + 1/2).

    Args:
        counts: `[x, y]`, of independent observations.
        groups: One group for each x, or a channel `[x, z]`. It may be learnt from `counts`.
        smoothing: Pseudo-counts per row, or `"auto"` for `smoothing_strength`.
        n_draws: How many populations.
        time_limit: Seconds for the whole call, after which no more populations are drawn.

    The other arguments are those of `learn_features`.

    >>> same = [[6, 4], [4, 6], [5, 5], [7, 3], [3, 7], [5, 5]]
    >>> estimate_deficiency(same, [0] * 6).value < 0.01  # it is 0.2 on the table itself
    True
    """
    settings = Settings.read(solver, tol, time_limit, random_state, n_jobs, progress)
    table = as_counts(counts, smoothing)
    encoder = as_map(groups, len(table.values), table.rows)
    found = draw_deficiencies(table, encoder, smoothing, as_count(n_draws, "n_draws"), settings)
    if not found.finished:
        done = len(found.deficiencies)
        doubt = " If that one was cut short, the estimate is too high." * (done == 1)
        warn(f"time_limit allowed {done} of {n_draws} draws.{doubt}")
    return found


def draw_deficiencies(
    table: Counts, encoder: Labelled, smoothing: Any, n_draws: int, settings: Settings
) -> DeficiencyEstimate:
    """`estimate_deficiency` of checked arguments."""
    strength = as_strength(smoothing, table.values)
    draw = partial(_draw, table, encoder, strength)
    values = whole_draws(parallel_map(draw, range(n_draws), settings, "draws"))
    finished = not settings.deadline.cut_short
    return DeficiencyEstimate(float(values.mean()), values, strength, finished)


class Draw(NamedTuple):
    """The deficiency on one random table, and whether there was time to find it."""

    deficiency: float
    finished: bool


def whole_draws(draws: Sequence[Draw]) -> Array:
    """The deficiencies that were finished, or else the first. The others are too high."""
    return np.array([draw.deficiency for draw in draws if draw.finished] or [draws[0].deficiency])


def _draw(table: Counts, encoder: Labelled, strength: float, turn: int, settings: Settings) -> Draw:
    counts, rng = table.values, settings.generator(turn)
    prior = normalise_rows(counts.sum(axis=0))
    rows = normalise_rows(rng.gamma(counts + strength * prior), prior)
    joint = rows * rng.gamma(counts.sum(axis=1, keepdims=True) + 0.5)
    solution = refine(map_program(Counts(joint).normalised().values, encoder.values), settings)
    return Draw(solution.upper, solution.status == "optimal" or not settings.deadline.passed)
