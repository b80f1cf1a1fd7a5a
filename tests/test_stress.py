"""Awkward inputs for the certified functions: ties, empty rows and entries from 1e-300 to 1e12."""

import dataclasses

import numpy as np
import pytest
from certificates import G, check_channel, check_deficiency
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import lecam

pytestmark = pytest.mark.filterwarnings("ignore::lecam.ConvergenceWarning")
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)

sides = st.integers(1, 5)
entries = st.sampled_from([0.0, 1.0, 1.0, 2.0, 1e-300, 1e-17, 1e-9, 1e12]) | st.floats(0.01, 100)
divergences = st.sampled_from([*G, lecam.Alpha(0.2), lecam.Alpha(2.5)])


@st.composite
def tables(draw, n=None, m=None):
    table = draw(arrays(float, (n or draw(sides), m or draw(sides)), elements=entries))
    table[0, 0] += not table.any()
    return frozen(table)


@st.composite
def channels(draw, n=None, m=None):
    table = draw(tables(n, m)).copy()
    table[~table.any(axis=1), 0] = 1.0
    return frozen(table / table.sum(axis=1, keepdims=True))


@st.composite
def sources(draw):
    prior = draw(channels(1))[0]
    costs = st.sampled_from([0.0, 1.0, 3.0, -2.0]) | st.floats(0.01, 10)
    loss = draw(arrays(float, (len(prior), draw(sides)), elements=costs))
    return prior, frozen(loss * draw(st.sampled_from([1.0, 1e-6, 1e6])))


def frozen(array):
    """Any attempt to modify the input raises."""
    array.flags.writeable = False
    return array


def no_nan(result):
    for field in dataclasses.fields(result):
        value = getattr(result, field.name)
        if isinstance(value, float | np.ndarray):
            assert not np.isnan(value).any(), field.name
    return result


def overlap(results, slack):
    assert max(r.lower for r in results) <= min(r.upper for r in results) + slack


@seeded
@given(st.data())
def test_feature_deficiencies(data):
    table = data.draw(tables())
    encoder, joint = data.draw(channels(len(table))), table / table.sum()
    results = [
        no_nan(lecam.feature_deficiency(table, encoder, solver=solver, time_limit=limit))
        for solver, limit in (("auto", None), ("native", None), ("highs", None), ("scs", 0.02))
    ]
    for result in results:
        check_deficiency(result, joint, encoder.T @ joint)
    assert results[0].converged
    overlap([*results, lecam.feature_deficiency(7 * table[::-1, ::-1], encoder[::-1, ::-1])], 1e-13)


@seeded
@given(st.data())
def test_deficiencies_between_experiments(data):
    source = data.draw(channels())
    target, prior = data.draw(channels(len(source))), data.draw(channels(1, len(source)))[0]
    weighted, worst = (no_nan(lecam.deficiency(source, target, p)) for p in (prior, "worst"))
    for result in (weighted, worst):
        check_deficiency(result, target.T * result.prior, source.T * result.prior)
    assert weighted.converged and weighted.lower <= worst.upper + 1e-13


@settings(seeded, max_examples=40)
@given(st.integers(1, 24).flatmap(tables), sides, st.sampled_from(["hard", "soft", "ordered"]))
@example(np.array([[0, 1, 1], *[[1, 1, 1]] * 8, [1e-300, 1, 1]]), 2, "hard")
def test_learnt_maps(table, k, kind):
    found = lecam.learn_features(
        table, k, hard=kind != "soft", ordered=kind == "ordered", floor=True
    )
    joint = table / table.sum()
    check_channel(no_nan(found).encoder)
    check_deficiency(found.deficiency, joint, found.encoder.T @ joint)
    assert found.floor.value <= found.deficiency.upper + 1e-12
    assert found.deficiency.lower <= lecam.learn_features(table, 1).deficiency.upper + 1e-12
    assert not np.isnan(found.log_likelihood_ratios).any()


@settings(seeded, max_examples=120)
@given(sources(), divergences, st.sampled_from([0.0, 1e-9, 0.3, 0.999, 1.0, 2.0]))
def test_rates(source, f, share):
    prior, loss = source
    least, greatest = prior @ loss.min(axis=1), (prior @ loss).min()
    distortion = least + share * max(greatest - least, 0)
    result = no_nan(lecam.rate_distortion(prior, loss, distortion, f=f, time_limit=0.3))
    check_channel(result.test_channel)
    joint = prior[:, None] * result.test_channel
    assert np.sum(joint * loss) <= distortion + 1e-13 * np.abs(loss).max()
    assert 0 <= result.lower <= result.upper
    if share == 0.3 and greatest - least > 1e-3 * np.abs(loss).max():
        flipped = lecam.rate_distortion(prior[::-1], 3 * loss[::-1, ::-1], 3 * distortion, f=f)
        scs = lecam.rate_distortion(prior, loss, distortion, f=f, solver="scs", time_limit=0.02)
        overlap([result, flipped, no_nan(scs)], 1e-11 * max(result.lower, 1))


@settings(seeded, max_examples=150)
@given(st.data(), sources(), divergences | st.just("best"))
def test_bounds(data, source, f):
    prior, loss = source
    experiment = data.draw(channels(len(prior)))
    channel = data.draw(channels(experiment.shape[1]))
    risk = ((prior[:, None] * experiment @ channel).T @ loss).min(axis=1).sum()
    for input_prior in [prior @ experiment] + ["worst"] * (f == "mutual"):
        bound = lecam.distortion_bound(prior, loss, channel, input_prior, f=f, time_limit=0.3)
        assert no_nan(bound).lower <= bound.upper
        assert bound.value <= risk + 1e-12 * np.ptp(loss) + 1e-15 * np.abs(loss).max()


@settings(seeded, max_examples=25)
@given(sources(), divergences)
def test_curves(source, f):
    curve = no_nan(lecam.rate_distortion_curve(*source, f=f, n_points=5, time_limit=0.3))
    assert (np.diff(curve.distortions) >= 0).all() and (curve.lower <= curve.upper).all()
    assert (curve.upper[1:] <= curve.upper[:-1]).all() and curve.lower[-1] == 0


@settings(seeded, max_examples=30)
@given(st.data(), st.sampled_from(["brier", "log"]), st.sampled_from(["mutual", "hellinger"]))
def test_bounds_for_proper_losses(data, loss, f):
    prior = data.draw(channels(1, data.draw(st.integers(1, 3))))[0]
    channel = data.draw(channels(len(prior)))
    bound = no_nan(lecam.distortion_bound(prior, loss, channel, prior, f=f, time_limit=0.3))
    assert bound.value <= lecam.bayes_risk((prior[:, None] * channel).T, loss) + 1e-12


@seeded
@given(channels())
def test_capacities(channel):
    results = [no_nan(lecam.capacity(c)) for c in (channel, channel[::-1, ::-1])]
    overlap([*results, lecam.capacity(channel, solver="blahut-arimoto", time_limit=0.02)], 1e-13)
    assert results[0].converged and results[0].lower <= np.log(min(channel.shape)) + 1e-13
