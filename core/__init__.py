"""Channels, losses, f-divergences and errors, in plain NumPy. Internal: import from lecam."""
