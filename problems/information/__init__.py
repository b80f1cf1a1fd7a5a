"""Capacity, rate-distortion, and the bounds and curves that come from them."""
