"""Modes, layers and H-scores."""
