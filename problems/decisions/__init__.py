"""Risks, and the assessment of a given map."""
