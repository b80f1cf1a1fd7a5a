"""The native methods for rates, distortion bounds and capacities."""
