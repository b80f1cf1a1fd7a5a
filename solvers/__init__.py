"""One interface to every back end: `solve(program)` returns a certified `Solution`."""

from ..core import pickles as _pickles
from .forms import LinearProgram
from .program import Program, Solution
from .run import Backend
from .solving import solve

__all__ = ["Backend", "LinearProgram", "Program", "Solution", "solve"]
_pickles.publish(__name__)
