"""A transport problem as sparse matrices, for the general back ends."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.divergences import quiet
from ..core.limits import MAX_NONZEROS, check_size
from .forms import LinearProgram, SourceCoding, TransportDual

FARTHEST = 1e15
"""The largest ratio that a general solver is given."""

_STEEPEST = 1e14  # of g


class Shares:
    """Each cell (y, a) splits the probability of its action among its own list of ratios.

    The variables are the actions' probabilities, then the shares, each times its ratio if that is
    above 1. With `masses`, each of the `ratios` is one number, whose shares must have that mass.
    """

    def __init__(
        self, form: SourceCoding, ratios: Sequence[Any], masses: Array | None = None
    ) -> None:
        self.form, self.shape, self.masses = form, form.costs.shape, masses
        check_size("The linear program", *self.shape, len(ratios), 4, limit=MAX_NONZEROS)
        self.given = ratios
        self.columns: list[tuple[Array, Array]] = []
        for ratio in ratios:
            self.add(np.broadcast_to(ratio, self.shape), np.ones(self.shape, dtype=bool))

    def add(self, ratios: Array, wanted: Array) -> bool:
        """Offer one more ratio to each wanted cell. Says whether any could take it."""
        if self.form.forbidden is not None:
            wanted = wanted & (~self.form.forbidden | (ratios == 0))
        ratios = np.minimum(ratios, FARTHEST)
        if self.masses is None:
            with quiet():
                wanted = wanted & (
                    np.abs(self.form.f.g(ratios)) < _STEEPEST * np.maximum(ratios, 1.0)
                )
        self.columns.append((np.flatnonzero(wanted), ratios[wanted]))
        return bool(wanted.any())

    def to_linear(self) -> LinearProgram:
        from scipy import sparse

        form, goal, (m, n) = self.form, self.form.goal, self.shape
        cells, ratios = map(np.concatenate, zip(*self.columns, strict=True))
        y, a = np.divmod(cells, n)
        mass, share, flow = form.prior[y], 1 / np.maximum(ratios, 1.0), np.minimum(ratios, 1.0)
        with quiet():
            rate = share * form.f.g(ratios) if self.masses is None else np.zeros(len(y))
        spent = sparse.csc_array(form.costs.matrix)[:, cells] * (mass * flow)
        measures = sparse.vstack([sparse.csr_array((mass * rate)[None]), spent], format="csr")

        def sums(values: Array, rows: Array, count: int) -> Any:
            return sparse.coo_array((values, (rows, np.arange(len(rows)))), (count, len(rows)))

        each_action = sparse.eye_array(n)
        rows = {
            "prior": (None, sums(flow, y, m), np.ones(m)),
            "output": (each_action, sums(-mass * flow, a, n), np.zeros(n)),
            "cells": (
                sparse.kron(-np.ones((m, 1)), each_action),
                sums(share, cells, m * n),
                np.zeros(m * n),
            ),
            "limits": (None, measures[goal.limited], goal.limits[goal.limited]),
        }
        if self.masses is not None:
            places = np.repeat(np.arange(len(self.masses)), [len(c) for c, _ in self.columns])
            totals = self.masses * np.maximum(self.given, 1.0)
            rows["ratios"] = None, sums(mass, places, len(totals)), totals
        row_upper = np.concatenate([totals for *_, totals in rows.values()])
        row_lower, first = row_upper.copy(), m + n + m * n
        row_lower[first + np.flatnonzero(~goal.exact[goal.limited])] = -np.inf
        lower, upper = np.zeros(n + len(y)), np.full(n + len(y), np.inf)
        if form.output is not None:
            lower[:n] = upper[:n] = form.output
        matrix = sparse.block_array([row[:2] for row in rows.values()], format="csc")
        cost = np.append(np.zeros(n), goal.weights @ measures)
        return LinearProgram(cost, matrix, row_lower, row_upper, lower, upper)

    def from_linear(self, values: Array, multipliers: Array) -> tuple[Array, TransportDual, Array]:
        """The channel, the dual point, and the multipliers of the cells."""
        goal, (m, n) = self.form.goal, self.shape
        cells, ratios = map(np.concatenate, zip(*self.columns, strict=True))
        channel = np.bincount(cells, values[n:] * np.minimum(ratios, 1.0), m * n)
        ends = np.cumsum([m, n, m * n, len(goal.limited)])
        labels, actions, of_cells, limits, of_ratios = np.split(multipliers, ends)
        heights = of_ratios if self.masses is None else -of_ratios * np.maximum(self.given, 1.0)
        dual = TransportDual(labels / self.form.prior, -actions, goal.multipliers(-limits), heights)
        return channel.reshape(m, n), dual, of_cells.reshape(m, n)
