"""Brackets proved in rational and ball arithmetic.

A proof rests on `statements` and what that imports. The other modules read problems, and
`proposals` makes points, of which a poor one can only widen a bracket.
"""
