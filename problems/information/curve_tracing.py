"""Tracing a rate-distortion curve between its chords, which lie above it, and its tangents."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.parallel import track
from ...core.settings import Settings
from ...solvers.forms import Goal
from ...solvers.run import Start
from .curve_points import CurvePoint
from .sources.finite import Source

_HINTS = 12  # actions of a proper loss that are passed on to the neighbours


class Node(NamedTuple):
    """A point without its channel. The curve lies above `lower - slope * (D - distortion)`."""

    distortion: float
    lower: float
    upper: float
    slope: float
    solver: str
    potentials: Array
    output: Array
    actions: Array


def trace(
    solve: Callable[[Goal, Start | None], CurvePoint],
    source: Source,
    n_points: int,
    settings: Settings,
) -> tuple[list[Node], list[Node]]:
    """Up to `n_points` nodes in order of distortion, and all solves, for their tangents."""
    solved: list[Node] = []

    def node(goal: Goal, start: Start | None = None) -> Node:
        point = solve(goal, start)
        if start is not None and not point.converged:
            point = solve(goal, None)
        output, actions = np.empty(0), np.empty((0, len(source.labels)))
        if isinstance(point.test_channel, np.ndarray):  # a closed form defers it
            output = source.given_prior @ point.test_channel
            shown = source.present(point.test_channel, point.potentials)[2]
            if not source.is_finite and shown is not None:
                actions = shown[np.argsort(-output)[:_HINTS]]
        lower = point.tangent if np.isfinite(point.slope) else point.lower
        evidence = point.slope, point.solver, point.potentials, output, actions
        solved.append(Node(point.distortion, lower, point.upper, *evidence))
        return solved[-1]

    source.allows(np.inf)
    least, greatest = source.ends()
    nodes = [node(Goal.at_distortion(least))]
    last = node(Goal.at_distortion(greatest) if np.isfinite(greatest) else Goal.at_slope(0.0))
    if last.distortion <= least:
        return nodes, solved
    width = last.distortion - least
    if np.isinf(nodes[0].upper) and n_points > 2:
        # Every chord to an infinite end is vertical, so stop a little short of it.
        nodes.append(node(Goal.at_distortion(least + width / (2 * n_points))))
    nodes.append(last)
    height = max([n.upper for n in nodes if np.isfinite(n.upper)], default=0.0)
    straight: set[float] = set()
    for _ in track(range(2 * n_points), "Tracing the curve", settings.progress):
        gaps = [
            (sag / np.hypot(height, slope * width), i, slope, sag)
            for i, (left, right) in enumerate(pairwise(nodes))
            if left.distortion not in straight and np.isfinite(left.upper)
            for slope, sag in [_chord(left, right)]
            if sag > 2 * settings.tol and slope > 0
        ]
        if len(nodes) >= n_points or not gaps or settings.deadline.passed:
            break
        _, i, slope, sag = max(gaps)
        left, right = nodes[i], nodes[i + 1]
        new = node(Goal.at_slope(slope), source.start_between(left, right, slope, sag))
        drop = left.upper - slope * (new.distortion - left.distortion) - new.upper
        if drop > settings.tol and left.distortion < new.distortion < right.distortion:
            nodes.insert(i + 1, new)
        else:
            straight.add(left.distortion)
    return nodes, solved


def _chord(left: Node, right: Node) -> tuple[float, float]:
    """The slope of a chord, and its height above the point where the two tangents meet."""
    run = right.distortion - left.distortion
    slope = (left.upper - right.upper) / run
    steeper, flatter = left.slope - slope, slope - right.slope
    if min(steeper, flatter) <= 0:
        return slope, 0.0
    return slope, run / (1 / steeper + 1 / flatter)
