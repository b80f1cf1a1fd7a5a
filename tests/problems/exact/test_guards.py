"""Points made by hand, each of which would prove a false bracket if one guard were gone.

Solvers hand over only honest points, so no other test meets these.
"""

import math

import numpy as np
import pytest

from lecam import InputError
from lecam.problems.exact import arithmetic, conditional, polytope
from lecam.problems.exact.divergences import NAMED
from lecam.problems.exact.reading import rational
from lecam.problems.exact.sparse import Sparse
from lecam.problems.exact.statements import KINDS, Statement

INF, LOG_2 = math.inf, math.log(2)
EYE, BLIND, ZERO_ONE = [[1, 0], [0, 1]], [[0.5, 0.5], [0.5, 0.5]], [[0, 1], [1, 0]]
NOISY = [[0.75, 0.25], [0.25, 0.75]]
CHANNELS = {"source", "target", "encoder", "experiment", "channel", "side_information"}
PRIORS = {"joint", "prior", "input_prior", "output_prior"}


def h(p):
    return -p * math.log(p) - (1 - p) * math.log(1 - p)


def bracket(kind, sparse, **fields):
    exact = {
        name: v
        if v is None or v in tuple(NAMED)
        else arithmetic.each(rational, np.array(v, object))[()]
        for name, v in fields.items()
    }
    exact |= {name: Sparse.of(exact[name]) for name in sparse}
    problem, points = ({name: exact[name] for name in part} for part in KINDS[kind][1:])
    return Statement(kind, problem, points).bracket()


class Case:
    """A problem with a known value, and honest points that prove it."""

    def __init__(self, kind, truth, **fields):
        self.kind, self.truth, self.fields = kind, truth, fields

    def but(self, truth=None, kind=None, **fields):
        return Case(
            kind or self.kind, self.truth if truth is None else truth, **self.fields | fields
        )

    def bracket(self, sparse=()):
        return tuple(map(float, bracket(self.kind, sparse, **self.fields)))


DEFICIENCY = Case(
    "deficiency",
    0.5,
    source=NOISY,
    target=EYE,
    prior=[1, 1],
    decoder=EYE,
    witness=[[-1, 1], [1, -1]],
)
WORST = DEFICIENCY.but(kind="worst_deficiency")
FEATURE = DEFICIENCY.but(kind="feature_deficiency", joint=EYE, encoder=NOISY)
MINIMAX = Case("minimax_risk", 0.25, experiment=NOISY, loss=ZERO_ONE, prior=[1, 1], rule=EYE)
FORBIDDING = MINIMAX.but(1, loss=[[0, 1], [INF, 0]], prior=[1, 0], rule=[[0, 1], [0, 1]])
LOG = MINIMAX.but(h(0.25), "minimax_log_loss", rule=NOISY)
BRIER_RULE = LOG.but(0.375, "minimax_brier_loss")
SQUARED = MINIMAX.but(0.75, "minimax_squared_error", values=[0, 2], rule=[0.5, 1.5])
PLANAR = BRIER_RULE.but(kind="minimax_squared_distance", values=EYE)

CAPACITY = Case(
    "capacity",
    LOG_2,
    channel=EYE,
    input_costs=[[0, 1]],
    budgets=[0.75],
    input_prior=[0.5, 0.5],
    centre=[1, 1],
    charges=[0],
)
BUDGETED = CAPACITY.but(
    h(0.25), budgets=[0.25], input_prior=[0.75, 0.25], centre=[3, 1], charges=[math.log(3)]
)

# A fair bit, with a quarter of its guesses wrong.
SLOPE, POTENTIAL, RATE_AT_QUARTER = math.log(3), math.log(1.5), LOG_2 - h(0.25)
RATE = Case(
    "rate_distortion",
    RATE_AT_QUARTER,
    f="mutual",
    prior=[1, 1],
    costs=[ZERO_ONE],
    limits=[0.25],
    output_prior=None,
    test_channel=NOISY,
    potentials=[POTENTIAL] * 2,
    multipliers=[SLOPE],
    shifts=[0, 0],
)
SLACK = RATE.but(costs=[ZERO_ONE, [[0, 1], [0, 1]]], limits=[0.25, 0.75], multipliers=[SLOPE, 0])
ONE_SIDED = RATE.but(  # label 1 may not take action 0
    h(0.25) - LOG_2 / 2,
    costs=[[[0, 1], [INF, 0]]],
    test_channel=[[0.5, 0.5], [0, 1]],
    potentials=[LOG_2, math.log(4 / 3)],
    multipliers=[SLOPE],
)
FIXED_OUTPUT = ONE_SIDED.but(
    costs=[ZERO_ONE],
    output_prior=[1, 3],
    multipliers=[40],
    potentials=[40 + math.log(2 / 3), math.log(4 / 3)],
    shifts=[math.log(3) - 40, 0],
)
BOUND = RATE.but(0.25, "distortion_at_rate", limits=[1], rate=RATE_AT_QUARTER + 1e-15)
THROUGH = BOUND.but(
    kind="distortion_through_channel",
    channel=NOISY,
    input_prior=[1, 1],
    test_channel=[[0.75 - 2**-50, 0.25 + 2**-50], [0.25, 0.75]],
)
AT_CAPACITY = THROUGH.but(kind="distortion_at_capacity", **CAPACITY.fields | {"channel": NOISY})
ANY_RATE = BOUND.but(
    0, f="reverse-kl", rate=INF, costs=[[[0, INF], [INF, 0]]], test_channel=EYE, multipliers=[0]
)

# The strategies are: always 0, S itself, its opposite, and always 1. This S tells nothing.
DECODER = Case(
    "rate_distortion_decoder_side",
    RATE_AT_QUARTER,
    prior=[1, 1],
    loss=ZERO_ONE,
    side_information=BLIND,
    distortion=0.25,
    test_channel=[[0.75, 0, 0, 0.25], [0.25, 0, 0, 0.75]],
    potentials=[POTENTIAL] * 2,
    slope=SLOPE,
    log_posteriors=[[SLOPE, 0, 0, 0], [0, 0, 0, SLOPE]],
)
HELPED = DECODER.but(
    0,
    side_information=NOISY,
    test_channel=[[0, 1, 0, 0]] * 2,
    potentials=[0, 0],
    slope=0,
    log_posteriors=[[0] * 4] * 2,
)
SHARED = DECODER.but(
    kind="rate_distortion_shared_side",
    test_channel=np.repeat(NOISY, 2, 0).tolist(),
    potentials=[POTENTIAL] * 4,
    log_posteriors=[[SLOPE, 0]] * 2 + [[0, SLOPE]] * 2,
)

COPY = [[[0.25, 0], [0.25, 0]], [[0, 0.25], [0, 0.25]]]  # Y is A, and B is noise
UNIQUE = Case(
    "unique_information",
    LOG_2,
    joint=COPY,
    coupling=COPY,
    a_potentials=[[0, 0]] * 2,
    b_potentials=[[0, 0]] * 2,
)
TWINS = [
    [[9 / 32, 1 / 32], [3 / 32, 3 / 32]],
    [[3 / 32, 3 / 32], [1 / 32, 9 / 32]],
]  # two noisy copies
REDUNDANT = UNIQUE.but(
    0, joint=TWINS, coupling=[[[3 / 8, 1 / 8], [0, 0]], [[0, 0], [1 / 8, 3 / 8]]]
)

# At the slope log 3 the best forecasts are (3/4, 1/4) and its mirror image.
EDGES = [(i + 1) / 256 for i in range(256)]
BRIER = Case(
    "rate_distortion_brier",
    RATE_AT_QUARTER,
    prior=[1, 1],
    distortion=0.375,
    test_channel=NOISY,
    potentials=[0, 0],
    slope=SLOPE,
    edges=EDGES,
    edge_charges=[
        2 * SLOPE * w - math.log(2 * w) - 1
        for w in (min(1 - t + 1 / 512, 0.5 / SLOPE) for t in EDGES)
    ],
)

HONEST = [
    DEFICIENCY,
    WORST,
    FEATURE,
    MINIMAX,
    FORBIDDING,
    LOG,
    BRIER_RULE,
    SQUARED,
    PLANAR,
    CAPACITY,
    BUDGETED,
    RATE,
    SLACK,
    ONE_SIDED,
    FIXED_OUTPUT,
    BOUND,
    THROUGH,
    AT_CAPACITY,
    ANY_RATE,
    DECODER,
    HELPED,
    SHARED,
    UNIQUE,
    REDUNDANT,
    BRIER,
    MINIMAX.but(0, experiment=EYE, loss=[[0, INF], [INF, 0]]),
    LOG.but(0, experiment=[[1, 0, 0], [0, 1, 0]], rule=[*EYE, [1, 0]]),
    BRIER_RULE.but(0.5, experiment=[[1, 0], [1, 0]], rule=BLIND),
    ONE_SIDED.but(output_prior=[1, 3]),
    BOUND.but(0.5, output_prior=[0, 1], test_channel=[[0, 1]] * 2, multipliers=[0]),
    RATE.but(0, limits=[0.5], test_channel=BLIND, potentials=[0, 0], multipliers=[0]),
    DECODER.but(
        1,
        "distortion_at_rate_decoder_side",
        loss=[[0, 4], [4, 0]],
        rate=RATE_AT_QUARTER + 1e-16,
        slope=SLOPE / 4,
    ),
]

FORGED = {
    "a witness beyond 1": DEFICIENCY.but(witness=[[-9, 9], [9, -9]]),
    "a witness beyond 1, for the worst prior": WORST.but(witness=[[0, 9], [9, 0]]),
    "a witness below -1": FEATURE.but(witness=[[-9, 0], [0, -9]]),
    "a decoder that inverts the noise": DEFICIENCY.but(decoder=[[1.5, -0.5], [-0.5, 1.5]]),
    "a decoder of zeros": DEFICIENCY.but(source=BLIND, truth=1, decoder=[[0, 0], [0, 0]]),
    "a decoder that drops mass": DEFICIENCY.but(
        1.5,
        source=[[1]] * 4,
        target=np.eye(4).tolist(),
        prior=[1] * 4,
        decoder=[[0.01] * 4],
        witness=[[0] * 4] * 4,
    ),
    "a decoder that serves one label": WORST.but(decoder=[[1, 0], [1, 0]]),
    "a worst prior that passes 1": WORST.but(prior=[5, 5]),
    "a worst prior with a negative entry": WORST.but(
        0, source=EYE, target=NOISY, prior=[2, -1], witness=[[1, -1], [1, -1]]
    ),
    "a prior that passes 1": MINIMAX.but(prior=[5, 5]),
    "a prior with a negative entry": MINIMAX.but(1, loss=[[1, 1], [0, 0]], prior=[2, -1]),
    "a rule that abstains": MINIMAX.but(rule=[[0.1, 0], [0, 0.1]]),
    "a rule of zeros": MINIMAX.but(rule=[[0, 0], [0, 0]]),
    "a rule that inverts the noise": MINIMAX.but(rule=[[1.5, -0.5], [-0.5, 1.5]]),
    "a rule that serves one label": MINIMAX.but(rule=[[1, 0], [1, 0]]),
    "a rule with a forbidden action": FORBIDDING.but(rule=[[1, 0], [1, 0]]),
    "a rule where every action is forbidden": MINIMAX.but(INF, loss=[[0, INF], [INF, 0]]),
    "a rule where one output forbids all": MINIMAX.but(
        INF, experiment=[[1, 0], [0.5, 0.5]], loss=[[0, INF], [INF, 0]]
    ),
    "forecasts that pass 1": LOG.but(rule=[[1, 1], [1, 1]]),
    "a forecast of 0": LOG.but(rule=EYE),
    "a forecast that serves one label": BRIER_RULE.but(rule=[[1, 0], [1, 0]]),
    "a prior that passes 1, for log loss": LOG.but(prior=[5, 5]),
    "a prior that falls short, for Brier": BRIER_RULE.but(prior=[0.1, 0.1]),
    "a prior that passes 1, for squared error": SQUARED.but(prior=[5, 5]),
    "estimates that are right on one axis": PLANAR.but(rule=[[0.75, 1], [0.25, 1]]),
    "a negative charge": CAPACITY.but(centre=[1, 3], charges=[-math.log(3) / 2], budgets=[2]),
    "a centre that passes 1": CAPACITY.but(centre=[9, 9]),
    "a centre with a zero": CAPACITY.but(centre=[1, 0]),
    "a centre that suits one input": CAPACITY.but(centre=[9, 1]),
    "an input over its budget": BUDGETED.but(input_prior=[0.5, 0.5]),
    "an input that falls short": CAPACITY.but(input_prior=[0.375, 0.375]),
    "a negative input": CAPACITY.but(
        h(0.375) - h(0.25) / 2 - LOG_2 / 2 + 4.3e-5,
        channel=[[0.75, 0.25], [0.5, 0.5], [0.625, 0.375]],
        input_costs=[[0] * 3],
        input_prior=[2, 2, -3],
    ),
    "a forbidden input": CAPACITY.but(0, input_costs=[[0, INF]]),
    "a negative slope": RATE.but(0, limits=[0.875], multipliers=[-9], potentials=[-9, -9]),
    "a negative multiplier": SLACK.but(limits=[0.25, 9], multipliers=[SLOPE, -0.1]),
    "a multiplier on a slack limit": SLACK.but(
        multipliers=[SLOPE, 5], costs=[ZERO_ONE, [[0.5, 0.5], [0.25, 0.75]]]
    ),
    "high potentials": RATE.but(potentials=[9, 9]),
    "potentials that one action undercuts": RATE.but(potentials=[3, -3], shifts=[-2, 0]),
    "large shifts": RATE.but(shifts=[9, 9]),
    "low shifts": RATE.but(shifts=[-9, -9]),
    "a channel over the distortion": RATE.but(test_channel=BLIND),
    "a channel over a further limit": SLACK.but(ONE_SIDED.truth, limits=[0.25, 0.25]),
    "a channel whose rows fall short": RATE.but(test_channel=[[0.25, 0.25]] * 2),
    "a channel with one short row": RATE.but(test_channel=[[1, 0], [0.5, 0]]),
    "a channel whose rows pass 1": RATE.but(
        costs=[[[-1, 0], [0, -1]]], limits=[-0.75], test_channel=[[1, 1]] * 2
    ),
    "a channel with a negative entry": RATE.but(
        costs=[[[0, 1, 1], [1, 0, 1]]], test_channel=[[1, 1, -1]] * 2, shifts=[0] * 3
    ),
    "a channel in a forbidden cell": ONE_SIDED.but(test_channel=NOISY),
    "a channel with another output": FIXED_OUTPUT.but(test_channel=NOISY),
    "a channel with one output right": FIXED_OUTPUT.but(
        costs=[[[0, 1, 1], [1, 0, 1]]],
        output_prior=[1, 3, 0],
        test_channel=[[0.75, 0.25, 0], [0.25, 0.75, 0]],
        shifts=[0] * 3,
    ),
    "an action that the output prior bars": BOUND.but(0.5, output_prior=[0, 1]),
    "an output that no label may take": RATE.but(
        INF, costs=[[[0, INF], [0, INF]]], output_prior=[1, 1]
    ),
    "a label with no action": RATE.but(INF, costs=[[[0, 0], [INF, INF]]]),
    "an empty cell under reverse KL": RATE.but(INF, f="reverse-kl", limits=[0], test_channel=EYE),
    "an action that one label bars, under reverse KL": RATE.but(
        math.log(4 / 3) / 2,
        f="reverse-kl",
        costs=[[[0, 1, 0], [1, 0, INF]]],
        test_channel=[[0.25, 0.25, 0.5], [0.25, 0.75, 0]],
        shifts=[0] * 3,
    ),
    "a score past a pole": RATE.but(
        2 - 2 * (0.375**0.5 + 0.125**0.5), f="hellinger", potentials=[9, 9]
    ),
    "a score past the last slope": RATE.but(0.5, f="variational", potentials=[9, 9]),
    "a channel over the rate": BOUND.but(test_channel=EYE),
    "a channel over the channel's rate": THROUGH.but(test_channel=EYE),
    "a channel within only the capacity's upper end": AT_CAPACITY.but(
        centre=[99, 1], test_channel=EYE
    ),
    "an input far from the capacity": AT_CAPACITY.but(input_prior=[1, 0]),
    "an infinite capacity": AT_CAPACITY.but(centre=[1, 0], test_channel=EYE),
    "a negative slope, for a bound": BOUND.but(multipliers=[-1], potentials=[-9, -9]),
    "a slope at an infinite rate": ANY_RATE.but(
        costs=[ZERO_ONE], multipliers=[9], potentials=[LOG_2] * 2
    ),
    "a bound that nothing meets": BOUND.but(
        INF, costs=[[[0, INF], [INF, 0]]], potentials=[LOG_2] * 2, multipliers=[0.001]
    ),
    "a bound at the largest loss": BOUND.but(1, costs=[[[1, 1], [1, 1]]]),
    "potentials that ignore the side": HELPED.but(
        potentials=[POTENTIAL] * 2, slope=SLOPE, log_posteriors=DECODER.fields["log_posteriors"]
    ),
    "posteriors that pass 1": DECODER.but(log_posteriors=[[9] * 4] * 2),
    "posteriors that fall short": DECODER.but(log_posteriors=[[-9] * 4] * 2),
    "posteriors that leave out a label": DECODER.but(log_posteriors=[[-1e30] * 4, [0] * 4]),
    "a negative slope, with side information": DECODER.but(
        0, distortion=0.875, slope=-1, log_posteriors=[[0, 0, 0, 1], [1, 0, 0, 0]]
    ),
    "strategies over the distortion": DECODER.but(test_channel=[[1, 0, 0, 0]] * 2),
    "a strategy with a forbidden action": DECODER.but(
        ONE_SIDED.truth, loss=[[0, 1], [INF, 0]], test_channel=[[0, 1, 0, 0]] * 2
    ),
    "no strategy for a label": DECODER.but(INF, loss=[[0, 1], [INF, INF]]),
    "a channel that is blind for one side value": SHARED.but(
        test_channel=[[0.5, 0.5], [1, 0], [0.5, 0.5], [0, 1]]
    ),
    "a coupling with another pair (A, Y)": UNIQUE.but(
        joint=[*COPY, [[0, 0]] * 2],
        coupling=[*[[[0.125] * 2] * 2] * 2, [[0, 0]] * 2],
        a_potentials=[[0, 0]] * 3,
    ),
    "a coupling with another pair (B, Y)": REDUNDANT.but(
        coupling=[[[1 / 4, 1 / 8], [1 / 8, 0], [0, 0]], [[0, 1 / 8], [1 / 8, 1 / 4], [0, 0]]],
        joint=[[[3 / 8, 0], [0, 1 / 8], [0, 0]], [[1 / 8, 0], [0, 3 / 8], [0, 0]]],
        b_potentials=[[0, 0]] * 3,
    ),
    "a coupling with a negative entry": REDUNDANT.but(
        coupling=[[[1 / 2, 1 / 4], [-1 / 8, -1 / 8]], [[-1 / 8, -1 / 8], [1 / 4, 1 / 2]]]
    ),
    "high potentials, for unique information": REDUNDANT.but(
        a_potentials=[[9, 9], [0, 0]], b_potentials=[[9, 9], [0, 0]]
    ),
    "potentials that suit the joint": REDUNDANT.but(
        a_potentials=[[1, 0], [0, 1]], b_potentials=[[1, 0], [0, 1]]
    ),
    "boxes that stop short of 1": BRIER.but(edges=[0.125], edge_charges=[-9]),
    "boxes that double back": BRIER.but(edges=[2, 1], edge_charges=[0, 0]),
    "one box": BRIER.but(edges=[1], edge_charges=[0]),
    "low charges": BRIER.but(edge_charges=[-9] * 256),
    "high charges": BRIER.but(edge_charges=[9] * 256),
    "a high first potential": BRIER.but(potentials=[1, 0]),
    "a high last potential": BRIER.but(potentials=[0, 1]),
    "a negative slope, for Brier": BRIER.but(0, distortion=9, slope=-0.1),
    "forecasts over the distortion": BRIER.but(test_channel=BLIND),
    "forecasts whose rows fall short": BRIER.but(test_channel=[[0.25, 0.25]] * 2),
    "forecasts with one short row": BRIER.but(test_channel=[[0.5, 0.5], [0.25, 0.25]]),
    "forecasts whose negative shares take back information": BRIER.but(
        LOG_2 - h(0.3125),
        distortion=2 * 0.3125 * 0.6875,
        test_channel=np.c_[np.multiply(NOISY, 9 / 8), -np.eye(2) / 8].tolist(),
    ),
}


@pytest.mark.parametrize("case", HONEST, ids=lambda case: case.kind)
def test_honest_points_prove_the_known_value(case):
    lower, upper = case.bracket()
    assert case.truth - (2e-5 if case is BRIER else 1e-12) < lower <= case.truth + 1e-15
    assert case.truth - 1e-15 <= upper < case.truth + 1e-12


@pytest.mark.parametrize("name", FORGED)
def test_forged_points_prove_nothing_false(name):
    (lower, upper), truth = FORGED[name].bracket(), FORGED[name].truth
    assert lower - 1e-15 <= truth <= upper + 1e-15
    assert truth < INF or lower == INF


@pytest.mark.parametrize("name", [name for name in FORGED if "a decoder" in name])
def test_a_sparse_decoder_has_the_guards_of_a_dense_one(name):
    assert FORGED[name].bracket(["decoder"]) == pytest.approx(FORGED[name].bracket(), abs=1e-15)


@pytest.mark.parametrize("case", HONEST, ids=lambda case: case.kind)
def test_each_distribution_of_a_problem_is_divided_by_its_sum(case):
    scaled = {}
    for name in KINDS[case.kind].problem:
        if name in CHANNELS:
            scaled[name] = (np.array(case.fields[name]) * [[2], [4]]).tolist()
        elif name in PRIORS and case.fields[name]:
            scaled[name] = (np.array(case.fields[name]) * 4).tolist()
    assert case.but(**scaled).bracket() == pytest.approx(case.bracket(), abs=1e-15)


@pytest.mark.parametrize("case", HONEST, ids=lambda case: case.kind)
def test_coarse_balls_still_hold_the_value(case, monkeypatch):
    for bits in 8, 16:
        monkeypatch.setattr(arithmetic, "PRECISION", bits)
        lower, upper = case.bracket()
        assert lower - 1e-15 <= case.truth <= upper + 1e-15


@pytest.mark.parametrize(
    ("case", "limit", "message"),
    [
        (DEFICIENCY, 3, "a product of two tables"),
        (PLANAR, 7, "labels by outputs by dimensions"),
        (BRIER, 511, "the boxes by labels"),
        (SHARED.but(loss=[[0, 1, 1], [1, 0, 1]]), 11, "the pairs of a label and a side value"),
        (SHARED.but(side_information=[[1] * 3] * 2), 17, "the pairs of a label and a side value"),
        (DECODER.but(loss=[[0] * 9] * 2), 161, "strategies are over the limit"),
        (SLACK, 7, "The constraints"),
    ],
)
def test_work_past_the_limit_is_refused(case, limit, message, monkeypatch):
    monkeypatch.setattr(arithmetic, "MAX_PROOF_NUMBERS", limit)
    monkeypatch.setattr(conditional, "MAX_PROOF_NUMBERS", limit)
    monkeypatch.setattr(polytope, "MAX_CONSTRAINT_CELLS", limit)
    with pytest.raises(InputError, match=message):
        case.bracket()


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (BOUND.but(limits=[0]), "cannot limit the loss"),
        (THROUGH.but(limits=[0.999]), "cannot limit the loss"),
        (AT_CAPACITY.but(limits=[-1], costs=[[[0, 1], [INF, INF]]]), "cannot limit the loss"),
        (RATE.but(prior=[1, 0]), "must be positive"),
        (BRIER.but(prior=[2, -1]), "must be positive"),
        (RATE.but(output_prior=[2, -1]), "negative entry"),
        (CAPACITY.but(channel=[[1, 0], [0, 0]]), "none that is positive"),
        (CAPACITY.but(channel=[[1, 0], [2, -1]]), "negative entry"),
        (DEFICIENCY.but(source=[[1, 0], [2, -1]]), "negative entry"),
        (DECODER.but(side_information=[[1, 0], [2, -1]]), "negative entry"),
        (UNIQUE.but(joint=[[[1, 0], [2, -1]]] * 2), "negative entry"),
        (DECODER.but(test_channel=NOISY, log_posteriors=EYE), "2 labels by 4 actions"),
        (SHARED.but(test_channel=NOISY, log_posteriors=EYE), "4 labels by 2 actions"),
        (DECODER.but(side_information=[[1] * 20] * 2), r"2\^20 strategies"),
    ],
)
def test_a_problem_that_is_not_valid_is_refused(case, message):
    with pytest.raises(InputError, match=message):
        case.bracket()
