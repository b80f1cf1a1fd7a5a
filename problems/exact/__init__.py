"""Brackets proved in rational and ball arithmetic.

A proof rests on `arithmetic`, `divergences`, `polytope`, `risks` and `rates` alone. The other
modules read problems and propose points, and a poor point can only widen a bracket.
"""
