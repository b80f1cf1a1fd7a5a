import numpy as np
import pytest

from lecam.core.losses import BrierLoss, LogLoss
from lecam.core.settings import Settings
from lecam.problems.features.one_loss.floor.boxes import Boxes
from lecam.problems.features.one_loss.floor.bregman import Simplex, as_points
from lecam.problems.features.one_loss.floor.pool import Pool
from lecam.problems.features.one_loss.floor.work import WorkLimit
from lecam.solvers.run import Run


@pytest.mark.parametrize("loss", [LogLoss(), BrierLoss()])
@pytest.mark.parametrize("n_labels", [3, 4, 7])
def test_a_box_bounds_each_centre_in_it_and_is_tight_when_small(loss, n_labels):
    rng, settings = np.random.default_rng(0), Settings()
    table = rng.poisson(2, (300, n_labels)) + np.eye(n_labels)[np.arange(300) % n_labels]
    space = as_points(table / table.sum(), loss)
    pool = Pool(space, np.arange(300) % 3, 3, WorkLimit(settings))
    boxes, cells = Boxes(space, pool, 0.0, np.inf), space.whole()
    for _ in range(16 * n_labels):
        floors = boxes.bound(cells, Run(settings))
        inside = rng.uniform(*cells)
        if isinstance(space, Simplex):
            centres = inside**2 / (inside**2).sum(axis=1, keepdims=True)
            regrets = (space.points * np.log(space.points / centres[:, None] + 1e-300)).sum(axis=2)
        else:
            regrets = ((space.points - inside[:, None]) ** 2).sum(axis=2)
        attained = pool.floors(np.maximum(pool.multipliers - regrets, 0) @ space.masses)
        assert (floors <= attained + 1e-13).all()
        halves = boxes.split(cells)
        kept = rng.permutation(len(halves[0]))[:20]
        cells = halves[0][kept], halves[1][kept]
    assert floors == pytest.approx(attained, abs=1e-3)
