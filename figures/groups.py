"""The plot of a map's groups: what each holds, and what it forecasts."""

import math
import re
import textwrap
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ..core.display.groups import MOST_LABELS, GroupProfiles
from ..core.display.names import shorten
from ..core.display.sheet import heaviest
from ..core.errors import InputError
from .canvas import BLUE, axes_or_new, legend_beside, plain

WIDTH = 9.0
FEW_TICKS = 5
"""Long names of groups can leave the numbers little room."""

_NAME_HEIGHT, _TALLEST = 0.16, 14.0
"""Inches, for one line of a group's name and for a whole plot."""

_LINE, _TWO_LINE_GROUPS, _LETTERS_PER_INCH = 34, 8, 11
_LEADING_NUMBER = re.compile(r"[\[(]?([-+]?(?:\d*\.?\d+(?:e[-+]?\d+)?|inf\b))")


def plot_features(
    result: Any,
    ax: Axes | None = None,
    *,
    column: str | None = None,
    target: str | None = None,
    label_order: Sequence[Hashable] | None = None,
) -> Axes:
    """Draw each group's label rates as a stacked bar, or its mean, beside its members and share.

    Ordered labels get ordered colours. Labels count as ordered if they start with numbers, or if
    the table has them in an order other than the alphabet's.

    Args:
        result: A `FeatureMap`, or a `lecam.learn.Grouping`.
        ax: The axes to draw on. By default they are new.
        column: The name of what was grouped. A `Grouping` knows its own.
        target: The name of the label.
        label_order: All the labels, from least to greatest.
    """
    profiles: GroupProfiles = result._profiles()
    ordered = _label_order(profiles, label_order)
    ax, places = axes_or_new(ax, WIDTH, height_for(result)), np.arange(len(profiles.order))
    if profiles.means is None:
        _draw_rates(ax, profiles, ordered, target)
    else:
        ax.plot(profiles.means[profiles.order], places, "o", color=BLUE)
        overall = float(profiles.masses @ profiles.means)
        ax.axvline(overall, color="0.45", ls=":", label="overall mean")
        ax.grid(axis="y", alpha=0.3)
        ax.set_xlabel(f"Mean of {plain(target or 'the target')} in the group")
        legend_beside(ax)
    inches = ax.bbox.height / ax.figure.dpi
    name, step = column or profiles.column, math.ceil(len(places) * _NAME_HEIGHT / inches)
    ax.set_yticks(places[::step], _group_names(profiles)[::step], fontsize="small")
    ax.set_ylim(len(places) - 0.4, -0.6)
    title = f"Groups of {shorten([name], _LINE)[0]}" if name else "Groups"
    ax.set_ylabel(plain(textwrap.fill(title, max(int(inches * _LETTERS_PER_INCH), _LINE // 2))))
    ax.locator_params(axis="x", nbins=FEW_TICKS)
    return ax


def height_for(result: Any) -> float:
    """The inches that `plot_features` needs for a map's groups and labels."""
    k, n_labels = np.count_nonzero(result.masses), min(result.posteriors.shape[1], MOST_LABELS)
    lines = max(2 * k if k <= _TWO_LINE_GROUPS else k, n_labels)
    return float(min(1.4 + 1.4 * _NAME_HEIGHT * lines, _TALLEST))


def _group_names(profiles: GroupProfiles) -> list[str]:
    room = _LINE if len(profiles.order) <= _TWO_LINE_GROUPS else _LINE // 2
    names = []
    for group, members in zip(profiles.order, profiles.members(room), strict=True):
        size = f"group {group}, {profiles.masses[group]:.1%}"
        members = textwrap.fill(members, 2 * _LINE)
        names.append(plain(f"{members}\n({size})" if room == _LINE else f"{members} ({size})"))
    return names


def _label_order(profiles: GroupProfiles, given: Sequence[Hashable] | None) -> list[int] | None:
    """The labels' places from least to greatest, or None if they have no order."""
    names = profiles.labels
    if given is not None:
        labels = list(profiles.y_labels or range(len(names)))
        if len(given) != len(labels) or set(given) != set(labels):
            raise InputError(f"label_order must list each of the labels {labels} once.")
        return [labels.index(label) for label in given]
    numbers = [float(found[1]) for name in names if (found := _LEADING_NUMBER.match(name))]
    if len(numbers) == len(names):
        return sorted(range(len(names)), key=numbers.__getitem__)
    named = [name for name in names if name != "(missing)"]
    arranged = named not in (sorted(named), sorted(named, key=str.casefold))
    return list(range(len(names))) if arranged or len(names) <= 2 else None


def _draw_rates(
    ax: Axes, profiles: GroupProfiles, ordered: list[int] | None, target: str | None
) -> None:
    labels = np.array(ordered or range(len(profiles.labels)))
    crowded = len(labels) > MOST_LABELS
    if crowded:
        labels = labels[heaviest(profiles.prior[labels], MOST_LABELS - 1)]
    short, rates = shorten(profiles.labels), profiles.posteriors[profiles.order][:, labels]
    names = [plain(short[y]) for y in labels]
    if ordered:
        colours = list(colormaps["YlGnBu"](np.linspace(0.15, 0.9, len(labels))))
    else:
        colours = list(colormaps["tab10" if len(labels) <= 10 else "tab20"](range(len(labels))))
    if crowded:
        names, colours = [*names, "all others"], [*colours, "0.92"]
        rates = np.column_stack([rates, 1 - rates.sum(axis=1)])
    starts, places = np.cumsum(rates, axis=1) - rates, np.arange(len(rates))
    if len(names) == 2:  # the second class is the event, which is read from the axis
        starts = np.column_stack([rates[:, 1], np.zeros(len(rates))])
    bars = [
        ax.barh(places, rate, left=start, color=colour)
        for rate, start, colour in zip(rates.T, starts.T, colours, strict=True)
    ]
    rare = len(names) == 2 and 0 < rates[:, 1].max() < 0.2
    ax.set(xlim=(0, 1.25 * rates[:, 1].max() if rare else 1), xlabel="Share of the group")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    legend_beside(ax, bars, names, title=plain(shorten([target or "Label"])[0]))
