"""`verify`, and the proofs that it gives. FLINT is loaded only when one is asked for."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from ...core.files import PathLike


@dataclass(frozen=True, eq=False, repr=False)
class Proof:
    """A bracket that holds exactly, with no allowance for rounding.

    Attributes:
        lower: The true value is at least this. It is a `Fraction`, or else an infinite float.
        upper: The true value is at most this. It is infinite if no point met the limits exactly.
        kind: Which problem the bracket is for, such as `"capacity"` or `"worst_deficiency"`.
    """

    lower: Fraction | float
    upper: Fraction | float
    kind: str
    _problem: dict[str, Any]
    _points: dict[str, Any]

    def __repr__(self) -> str:
        from .proof_file import decimal_text

        lower, upper = decimal_text(self.lower), decimal_text(self.upper)
        return f"Proof(lower={lower}, upper={upper}, kind={self.kind!r})"

    def save(self, path: PathLike) -> None:
        """Write the problem, the points and the bracket as JSON, for `lecam verify` to recheck."""
        from .proof_file import write_proof

        write_proof(path, self.kind, self._problem, self._points, (self.lower, self.upper))


def verify(result: Any, /, *problem: Any, **options: Any) -> Proof:
    """Prove a result's bracket in rational and ball arithmetic.

    The result supplies only points, which are made exactly feasible and evaluated afresh. So with
    another problem's result the bracket is wide, and still true.

    Args:
        result: From `deficiency`, `feature_deficiency`, `capacity`, `rate_distortion`,
            `distortion_bound`, `minimax_risk` or `unique_information`.
        *problem: The arguments of that call. Fractions and text such as `"0.1"` or `"1/3"` are
            taken exactly, and floats at their binary values. A distribution is divided by its sum.
        **options: Its keywords. Settings such as `tol` are ignored.

    >>> z_channel = [[1, 0], [0.5, 0.5]]
    >>> proof = verify(capacity(z_channel), z_channel)
    >>> proof.lower < np.log(5 / 4) < proof.upper < proof.lower + 1e-8
    True
    """
    from .calls import state
    from .proof_file import spell

    statement = state(result, problem, options)
    lower, upper = statement.bracket()
    return Proof(lower, upper, statement.kind, spell(statement.problem), spell(statement.points))
