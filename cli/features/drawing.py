"""The pictures that `lecam features --plot` writes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ...core.display.names import names_of, shorten
from ...figures.canvas import BLUE, plain
from ...figures.features import plot_feature_path, plot_held_out_risk
from ...figures.groups import FEW_TICKS, WIDTH, height_for, plot_features
from ...formats.grouping import Grouping
from .means import MeanFindings
from .ranking import Ranked, Ranking
from .study import Findings
from .wording import target_name

_CURVE_HEIGHT, _BAR_HEIGHT = 3.4, 0.22
_MOST_BARS, _MOST_GROUPED = 30, 3


class Panel(NamedTuple):
    """What draws on some axes, with its title and its height in inches."""

    draw: Callable[[Axes], Any]
    title: str
    height: float = _CURVE_HEIGHT


def draw(found: Findings | MeanFindings | Ranking, figure: Figure) -> None:
    """Stack the panels of a report, and fit the figure to them."""
    panels = _ranking_panels(found) if isinstance(found, Ranking) else _column_panels(found)
    heights = [panel.height for panel in panels]
    figure.set_size_inches(WIDTH, sum(heights))
    grid = figure.add_gridspec(len(panels), 1, height_ratios=[height - 0.9 for height in heights])
    for i, panel in enumerate(panels):
        panel.draw(ax := figure.add_subplot(grid[i]))
        ax.set_title(plain(panel.title))


def _column_panels(found: Findings | MeanFindings) -> list[Panel]:
    """One for the groups, and one for each check that is a curve."""
    panels = [_groups_panel(found.grouping, target_name(found.args))]
    if isinstance(found, Findings) and found.path is not None:
        panels.append(Panel(partial(plot_feature_path, found.path), "On the observed table"))
    if isinstance(found, Findings) and found.held_out is not None:
        title = f"{found.held_out.n_folds}-fold cross-validation"
        panels.append(Panel(partial(plot_held_out_risk, found.held_out), title))
    return panels


def _ranking_panels(ranking: Ranking) -> list[Panel]:
    """The columns' gains, and the groups of the best few."""
    columns, target = ranking.best_first, target_name(ranking.args)
    shown = columns[:_MOST_BARS]
    title = f"What each column alone says about {target}"
    if len(shown) < len(columns):
        title += f": the best {len(shown)} of {len(columns):,}"
    panels = [Panel(partial(_plot_gains, shown), title, 1.2 + _BAR_HEIGHT * len(shown))]
    return panels + [
        _groups_panel(c.grouping, target) for c in columns[:_MOST_GROUPED] if c.gain.is_clear
    ]


def _plot_gains(columns: list[Ranked], ax: Axes) -> None:
    places, colours = range(len(columns)), [BLUE if c.gain.is_clear else "0.7" for c in columns]
    bars = ax.barh(places, [column.share for column in columns], color=colours)
    notes = [f"{c.share:.1%}" if c.gain.is_clear else "no clear gain" for c in columns]
    for place, bar, note in zip(places, bars, notes, strict=True):
        end = max(bar.get_width(), 0), place
        ax.annotate(note, end, (4, 0), textcoords="offset points", va="center", size="small")
    names = shorten(names_of(column.name for column in columns), 40)
    ax.set_yticks(places, list(map(plain, names)), fontsize="small")
    ax.set(ylim=(len(columns) - 0.4, -0.6), xlabel="Fall in the loss on held-out data")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.locator_params(axis="x", nbins=FEW_TICKS)
    ax.margins(x=0.15)


def _groups_panel(grouping: Grouping, target: str | None) -> Panel:
    title = grouping._profiles().title() + (", smoothed" if grouping.smoothing else "")
    return Panel(partial(plot_features, grouping, target=target), title, height_for(grouping) + 0.3)
