"""What a search gives back when its time runs out. The clock is simulated."""

from types import SimpleNamespace

import numpy as np
import pytest
from certificates import check_deficiency

from lecam import feature_deficiency, learn_features
from lecam.core.settings import Deadline, Settings
from lecam.problems.features import learning as features
from lecam.problems.features.every_loss import descent
from lecam.problems.features.every_loss.hard_maps import Incumbent
from lecam.solvers.native.all_features import AllFeatures
from lecam.solvers.run import Run

JOINT = np.random.default_rng(0).dirichlet(np.ones(300)).reshape(60, 5)


@pytest.fixture
def charge(monkeypatch):
    """Stops the clock, but for a second at each call of the function that is charged."""
    clock = SimpleNamespace(now=0.0, time=lambda: clock.now)
    monkeypatch.setattr("lecam.core.settings.time", clock)

    def charge(owner, name):
        function = getattr(owner, name)

        def slowly(*arguments):
            clock.now += 1
            return function(*arguments)

        monkeypatch.setattr(owner, name, slowly)

    return charge


def test_a_descent_short_of_time_still_anneals_to_the_end(charge, monkeypatch):
    monkeypatch.setattr(descent, "_WORK_PER_CALL", 1)
    charge(descent, "descend")
    level, start = descent.Level(JOINT), np.eye(4)[np.arange(60) % 4]
    limits = Settings(), Settings(deadline=Deadline(1100))  # the first uses 800 of these seconds
    whole, hurried = (level.polish(descent._EXPLORE, start, limit) for limit in limits)
    assert limits[1].deadline.cut_short and not limits[0].deadline.cut_short
    values = [feature_deficiency(JOINT, f).value for f in (whole.encoder, hurried.encoder, start)]
    assert values[1] < 1.05 * values[0] < 0.9 * values[2]


def test_a_solve_cut_short_leaves_its_points(charge):
    charge(AllFeatures, "correct")
    incumbent, groups = Incumbent(JOINT, 4, Run(Settings(deadline=Deadline(7)))), np.arange(60) % 4
    incumbent.start_from(groups)
    scores, source = incumbent.points[1], np.eye(4)[groups].T @ JOINT
    lower = np.vdot(scores, JOINT) - (source @ scores.T).max(axis=1).sum()
    assert incumbent.value == np.inf
    assert lower == pytest.approx(feature_deficiency(JOINT, groups).value, rel=0.05)


@pytest.mark.parametrize("options", [{}, {"hard": False}, {"ordered": True}])
@pytest.mark.filterwarnings("ignore::lecam.ConvergenceWarning")
def test_with_no_time_to_certify_the_bracket_is_the_searchs_own(options, monkeypatch):
    joint = np.vstack([np.zeros(5), JOINT[:20], JOINT[:3] / 2]) * [1, 1, 0, 1, 1]
    joint /= joint.sum()
    monkeypatch.setattr(features, "_search_deadline", lambda *_: Deadline())
    monkeypatch.setattr(features, "_GRACE", 0)
    found = learn_features(joint, 3, time_limit=0, **options)
    check_deficiency(found.deficiency, joint, found.encoder.T @ joint)
    assert found.deficiency.upper - found.deficiency.lower < 1e-4
