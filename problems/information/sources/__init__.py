"""Priors and losses in standard form: cost matrices, constraints and continua of actions."""
