"""The result of a proof."""

from dataclasses import dataclass

from .....core.results import Result


@dataclass(frozen=True, eq=False, repr=False)
class GapFloor(Result):
    """A number that the gap of no map with this many features, hard or soft, is below.

    With `ordered`, `monotone` or `min_share`, it is for the hard maps that meet them.

    Attributes:
        value: The floor.
        method: `"exact"` if the search has ruled out every better map; otherwise `"lagrangian"`,
            `"spectral"`, `"entropy"`, `"blocks"`, `"unconstrained"` or `"trivial"`.
    """

    value: float
    method: str
