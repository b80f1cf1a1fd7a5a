"""One interface to every back end: `solve(program)` returns a certified `Solution`."""

from .program import LinearProgram, Program, Solution
from .registry import solve

__all__ = ["LinearProgram", "Program", "Solution", "solve"]
