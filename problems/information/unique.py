"""What two features tell about a label: unique, shared and synergistic information."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arrays import EPS, TINY, Array, normalise_rows
from ...core.divergences import MUTUAL
from ...core.inputs import as_joint, as_weights
from ...core.limits import MAX_MARGINALS, check_size
from ...core.results import Certified
from ...core.settings import DEFAULT_TOL, Settings
from ...solvers import Backend
from ...solvers.forms import Costs, Goal, SourceDual
from ...solvers.program import Points
from ...solvers.run import Run, warn_if_wide
from ...solvers.solving import refine
from .programs.rate import RateProgram
from .sources.constrained import ConstrainedSource
from .sources.constraints import Constraints

_ROUNDING = 64 * EPS  # of a mutual information


@dataclass(frozen=True, eq=False, repr=False)
class UniqueInformation(Certified):
    """I(Y; A, B) in four parts, in nats. `value`, which is `upper`, is what only A tells.

    The bracket is on `value`, and the other three parts are as close to their true values.

    Attributes:
        other: What only B tells.
        shared: What each tells alone.
        synergy: What only the two together tell.
        coupling: A joint `[a, b, y]` with the given pairs (A, Y) and (B, Y), whose I(Y; A | B) is
            `upper`.
        a_potentials: The dual point `[a, y]`. With the next it proves `lower`.
        b_potentials: The dual point `[b, y]`.
    """

    other: float
    shared: float
    synergy: float
    coupling: Array
    a_potentials: Array
    b_potentials: Array


def unique_information(
    joint: Any,
    *,
    solver: str | Backend = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
) -> UniqueInformation:
    """The decomposition of Bertschinger, Rauh, Olbrich, Jost and Ay.

    What only A tells is the least I(Y; A | B) of any joint distribution with the given pairs
    (A, Y) and (B, Y). It is 0 exactly if A is a garbling of B.

    Args:
        joint: Counts or probabilities `[a, b, y]`, which may hold zeros.

    >>> found = unique_information([[[1, 0], [0, 1]], [[0, 1], [1, 0]]])  # exclusive or
    >>> round(found.value, 6), round(found.shared, 6), round(found.synergy, 6)
    (0.0, 0.0, 0.693147)
    """
    settings, counts = Settings.read(solver, tol, time_limit), as_weights(joint, "joint", 3).values
    pairs = as_joint(counts.reshape(-1, counts.shape[-1])).values
    table: Array = pairs.reshape(counts.shape)
    program = _Couplings.of(table, settings)
    solution = refine(program, settings)
    coupling = program.coupling(solution.primal)
    from_a, from_b = (MUTUAL.information(table.sum(axis=axis)) for axis in (1, 0))
    # The least joint information is at least each feature's own.
    least = max(solution.lower - _ROUNDING * (1 + from_b), from_a - _ROUNDING, from_b)
    run = Run.between(least - from_b, max(solution.upper - from_b, 0.0), settings)
    (lower, upper), both = run.ends(), MUTUAL.information(pairs)
    a_potentials, b_potentials = program.potentials(solution.dual)
    result = UniqueInformation(
        value=upper,
        lower=lower,
        upper=upper,
        converged=run.done,
        solver=solution.solver,
        other=max(upper + from_b - from_a, 0.0),
        shared=max(from_a - upper, 0.0),
        synergy=max(both - upper - from_b, 0.0),
        coupling=coupling,
        a_potentials=a_potentials,
        b_potentials=b_potentials,
    )
    warn_if_wide(result, "The unique information")
    return result


@dataclass(frozen=True, eq=False, repr=False)
class _Couplings(RateProgram):
    """The least I(Y; A, B). An action is a pair (a, b), and the marginals with y are equalities.

    `stated` marks those that are, as `[a and then b, y]`.
    """

    table: Any = None
    stated: Any = None

    @classmethod
    def of(cls, table: Array, settings: Settings) -> "_Couplings":
        from scipy import sparse

        (n_a, n_b, m), sums = table.shape, np.vstack([table.sum(axis=1), table.sum(axis=0)])
        stated = sums > 0
        allowed = stated[:n_a, None] & stated[n_a:]
        for part in (slice(n_a), slice(n_a, None)):  # a label's own mass implies one of each
            stated[part][sums[part].argmax(axis=0), np.arange(m)] = False
        remedy = "Merge or drop rare values."
        check_size("The features' marginals", stated.sum(), limit=MAX_MARGINALS, remedy=remedy)
        y, a, b = np.indices((m, n_a, n_b)).reshape(3, -1)
        cells = np.append(a * m + y, (n_a + b) * m + y), np.tile(np.arange(table.size), 2)
        rows = sparse.csr_array((np.ones(2 * table.size), cells))[np.flatnonzero(stated)]
        count = rows.shape[0]
        costs = Costs(rows if count else rows.toarray(), (m, n_a * n_b))
        marginals = Constraints(
            costs, sums[stated], np.ones(count, bool), np.ones(count), ["a marginal"] * count
        )
        prior = table.sum(axis=(0, 1))
        loss = np.where(allowed.reshape(-1, m).T | (prior == 0)[:, None], 0.0, np.inf)
        source = ConstrainedSource(prior, loss, False, settings.deadline, marginals, None)
        return cls(source, MUTUAL, source.standardise(Goal.at_slope(0.0)), None, table, stated)

    def _trivial(self) -> Points:
        source, m = self.source, self.table.shape[2]
        apart = self.table.sum(axis=1)[:, None] * normalise_rows(self.table.sum(axis=0).T).T
        for joint in (self.table, apart):
            yield (
                joint.reshape(-1, m).T[np.ix_(source.labels, source.actions)],
                self._slope_alone(0.0),
            )

    def coupling(self, channel: Array) -> Array:
        joint = self.source.export_channel(channel).T * self.source.given_prior
        return np.asarray(joint.reshape(self.table.shape))

    def potentials(self, dual: SourceDual) -> tuple[Array, Array]:
        """Such that no pair has sum over y of exp(potentials[a, y] + potentials[b, y]) above 1."""
        given, source = self.source.export_dual(dual), self.source
        potentials = np.zeros(self.stated.shape)
        potentials[self.stated] = -given.slopes[1:]
        n_a, logs = len(self.table), np.log(np.maximum(source.given_prior, TINY))
        potentials[:n_a] += given.potentials + logs
        sums = np.vstack([self.table.sum(axis=1), self.table.sum(axis=0)])
        potentials[sums == 0] = -np.inf
        return potentials[:n_a], potentials[n_a:]
