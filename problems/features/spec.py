"""What is asked of a feature map, and the checks on it."""

from dataclasses import dataclass, replace
from typing import Any

from ...core.errors import InputError
from ...core.inputs import Labelled
from ...core.limits import FEWER_FEATURES, check_size
from ...core.losses import as_loss
from ...core.settings import Settings, as_choice, as_count, as_flag, as_number
from ...solvers.solving import backends_for
from ..deficiency.programs import DecoderProgram

TRENDS = ("increasing", "decreasing", "auto")


@dataclass(frozen=True)
class MapSpec:
    """The arguments of `learn_features` that describe the map. Searches check none of them."""

    n_features: int
    loss: Any = None
    hard: bool = True
    ordered: bool = False
    min_share: float = 0.0
    monotone: str | None = None
    method: str = "auto"
    floor: bool = False
    prove: bool = False

    def checked(self, table: Labelled, settings: Settings) -> "MapSpec":
        """A user's specification, checked against a joint and with its loss bound to that."""
        k, prior = as_count(self.n_features, "n_features"), table.values.sum(axis=0)
        min_share, monotone = as_constraints(self.min_share, self.monotone)
        as_choice(self.method, "method", ("auto", "alternating"))
        for flag in ("hard", "ordered", "floor", "prove"):
            as_flag(getattr(self, flag), flag)
        self._refuse_conflicts()
        check_size("The table of features by labels", k, len(prior), remedy=FEWER_FEATURES)
        if self.loss is None and (self.method == "alternating" or not self.hard):
            check_size("The encoder", len(table.values), k, remedy=FEWER_FEATURES)
        loss = None if self.loss is None else as_loss(self.loss, prior, table.columns)
        backends_for(DecoderProgram(table.values, prior[None]), settings.solver)
        return replace(self, n_features=k, loss=loss, min_share=min_share, monotone=monotone)

    def _refuse_conflicts(self) -> None:
        if self.method == "alternating" and (self.loss is not None or self.ordered):
            raise InputError("method='alternating' takes neither a loss nor ordered=True.")
        if self.loss is None and (self.monotone or self.min_share):
            raise InputError(
                f"{'monotone' if self.monotone else 'min_share'} needs a loss, such as loss='log'. "
                "The search for the least deficiency takes no constraints."
            )
        if self.monotone and not self.ordered:
            raise InputError(
                "monotone needs groups that are intervals, but these rows have no order. "
                "Pass ordered=True, or leave out monotone."
            )
        if self.prove and self.loss is None:
            raise InputError(
                "prove needs a loss, such as loss='log'. For a floor under the deficiency, pass "
                "floor=True."
            )
        if self.ordered and not self.hard:
            raise InputError("Ordered groups are hard. Leave out hard=False, or ordered=True.")


def as_constraints(min_share: Any, monotone: Any) -> tuple[float, str | None]:
    """Check a least share and a trend."""
    share = as_number(min_share, "min_share", 0)
    if share > 1:
        raise InputError(f"min_share must be a fraction, such as 0.05 for 5%; got {min_share}.")
    return share, None if monotone is None else as_choice(monotone, "monotone", TRENDS)
