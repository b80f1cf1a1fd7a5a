"""Exact points, made from a result's floats. None of this is trusted."""
