"""Proofs that no map with k features has a much smaller gap than the one found."""
