"""Interior-point methods that exploit the structure of a standard form."""
