"""Plots of results. Each takes a result and, optionally, axes, and solves nothing."""
