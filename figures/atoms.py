"""The few inputs that attain a capacity, and the few actions that attain a rate."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..core.arrays import Array, Labels
from ..core.errors import InputError
from ..core.inputs import align, as_finite
from ..problems.information.bound import DistortionBound
from ..problems.information.capacity import Capacity
from ..problems.information.rate_distortion import RateDistortion
from .canvas import axes_or_new, plain

_LEAST_SHOWN = 1e-6  # as a share of the heaviest atom
_MOST_NAMES = 30
_LARGEST_AREA = 400.0


def plot_atoms(
    result: Capacity | RateDistortion | DistortionBound,
    ax: Axes | None = None,
    *,
    at: Any = None,
    color: Any = "C0",
) -> Axes:
    """Draw a capacity's `input_prior`, or the `output_prior` of a rate or a bound.

    Numbers are stems, points are discs on their first two axes, and forecasts are the rows of an
    image. `at` gives the number for which each input, or each column of a cost matrix, stands.
    """
    ax = axes_or_new(ax)
    if isinstance(result, Capacity):
        noun, masses, names, actions = "Input", result.input_prior, result.x_labels, None
    elif getattr(result, "output_prior", None) is None:
        raise InputError("result must be a capacity, or a rate or a bound with its output_prior.")
    else:
        masses = np.asarray(result.output_prior)
        noun, names, actions = "Action", result.action_labels, result.actions
    if at is not None:
        actions = align(as_finite(at, "at", 1), "at", len(masses), names, f"{noun.lower()}s").values
    used = np.flatnonzero(masses > _LEAST_SHOWN * masses.max())
    if actions is not None and actions.dtype.kind == "i":
        names = tuple(", ".join(str(names[a] if names else a) for a in row) for row in actions)
        noun, actions = "Strategy: the action for each value of S", None
    if actions is None:
        _draw_stems(ax, used, masses[used], noun, color)
        _name_ticks(ax, len(masses), names)
    elif actions.ndim == 1:
        _draw_stems(ax, actions[used], masses[used], noun, color)
    elif _are_forecasts(result, actions):
        _draw_forecasts(ax, actions[used], masses[used], getattr(result, "y_labels", None))
    else:
        x, y = np.pad(actions[used], ((0, 0), (0, 1))).T[:2]
        ax.scatter(x, y, _LARGEST_AREA * masses[used] / masses.max(), color=color, alpha=0.7)
        ax.set(xlabel="First coordinate of the action", ylabel="Second coordinate")
        ax.set_title("Area is probability")
    return ax


def _are_forecasts(result: Any, actions: Array) -> bool:
    is_by_label = actions.shape[1] == len(result.potentials)
    return is_by_label and actions.min() >= 0 and np.allclose(actions.sum(axis=1), 1)


def _draw_stems(ax: Axes, places: Array, masses: Array, noun: str, color: Any) -> None:
    ax.vlines(places, 0, masses, color=color)
    ax.plot(places, masses, "o", color=color)
    ax.set(xlabel=noun, ylabel="Probability", ylim=(0, 1.05 * ax.dataLim.ymax))


def _name_ticks(ax: Axes, count: int, names: Labels) -> None:
    ax.set_xlim(-0.5 - count / 100, count * 1.01 - 0.5)
    if names is None or count > _MOST_NAMES:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        ax.set_xticks(range(count), [*map(plain, names)], rotation=45, ha="right")


def _draw_forecasts(ax: Axes, forecasts: Array, masses: Array, names: Labels) -> None:
    """Each forecast is a row, as high as its probability."""
    order = np.lexsort((-forecasts.max(axis=1), forecasts.argmax(axis=1)))
    edges = np.arange(forecasts.shape[1] + 1) - 0.5, np.append(0, np.cumsum(masses[order]))
    mesh = ax.pcolormesh(*edges, forecasts[order], cmap="Blues", vmin=0)
    ax.figure.colorbar(mesh, ax=ax, label="Probability that the forecast gives the label")
    _name_ticks(ax, forecasts.shape[1], names)
    ax.set(xlabel="Label", ylabel="Forecasts in use, by cumulative probability", ylim=(1, 0))
