"""The first problems of the sweep in `benchmarks/`, which raises at a false bracket."""

import pytest
from sweep import KINDS, check_one

PROBLEMS = 150


@pytest.mark.parametrize("kind", [kind for kind, (_, share) in KINDS.items() if share])
def test_brackets_hold_and_converge(kind):
    outcomes = [check_one(kind, seed) for seed in range(round(PROBLEMS * KINDS[kind][1]))]
    assert not [what for what, early, converged in outcomes if not (early or converged)]
