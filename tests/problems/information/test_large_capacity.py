"""Sparse, large and tiny channels, whose methods are checked against the plain Newton method."""

import generated
import numpy as np
import pytest
from scipy import io, sparse
from scipy.special import rel_entr

import lecam
from lecam.cli import main
from lecam.solvers.native.information import channel_coding, sweeps


def recheck(found, channel, cost=None, budget=None):
    rows = channel.toarray() if sparse.issparse(channel) else channel
    prior, radii = found.input_prior, rel_entr(rows, found.output_prior).sum(axis=1)
    used = prior > 0
    assert found.lower <= prior[used] @ rel_entr(rows[used], prior @ rows).sum(axis=1) + 1e-14
    if cost is not None:
        assert (np.atleast_2d(cost) @ prior <= np.add(budget, 1e-12)).all()
        radii -= found.multipliers @ (np.atleast_2d(cost) - np.reshape(budget, (-1, 1)))
    assert radii.max() <= found.upper + 1e-13


def ones_in(n):
    return np.bitwise_count(np.arange(2**n)).astype(float)


def test_deletions_against_a_count_by_hand():
    by_length = [[0.01, 0.18, 0, 0.81, 0, 0, 0], [0.01, 0.09, 0.09, 0, 0.81, 0, 0]]
    assert generated.deleting(2, 0.1).toarray()[:2] == pytest.approx(np.array(by_length))


@pytest.mark.parametrize("channel", [generated.keeping(9, 6), generated.deleting(9, 0.2)])
@pytest.mark.parametrize(
    "limits",
    [
        {},
        {"cost": ones_in(9), "budget": 2.0},
        {"cost": ones_in(9), "budget": 0.0},
        {"cost": np.array([ones_in(9), np.arange(512) % 2 == 0]), "budget": [3.0, 0.2]},
    ],
)
def test_sparse_and_large_methods_agree_with_plain_newton(channel, limits, monkeypatch):
    found = [lecam.capacity(given, **limits) for given in (channel, channel.toarray())]
    monkeypatch.setattr(channel_coding, "_MANY_INPUTS", np.inf)
    plain = lecam.capacity(channel.toarray(), **limits)
    for result in found:
        assert result.solver == "native" and result.value == pytest.approx(plain.value, abs=1e-8)
        recheck(result, channel, **limits)


def test_a_channel_too_large_to_be_dense():
    """Copies of one channel on separate outputs add the logarithm of their number."""
    channel = sparse.kron(sparse.eye_array(20_000), [[1, 0], [0.25, 0.75]], "coo")
    small = lecam.capacity([[1, 0], [0.25, 0.75]], cost=[0, 1], budget=0.2)
    found = lecam.capacity(channel, cost=np.tile([0, 1], 20_000), budget=0.2)
    assert found.value == pytest.approx(small.value + np.log(20_000), abs=2e-8)
    assert found.multipliers == pytest.approx(small.multipliers, abs=1e-3)


def test_sweeps_finish_what_is_too_large_to_factorise(monkeypatch):
    monkeypatch.setattr(sweeps, "MAX_CELLS", 4)
    channel = generated.keeping(9, 4)
    recheck(lecam.capacity(channel, tol=1e-6), channel)


@pytest.mark.parametrize("solver", ["auto", "scs", "blahut-arimoto"])
def test_a_sparse_channel_stopped_early_or_not(solver):
    channel = sparse.csc_matrix(generated.keeping(5, 3))
    before = channel.copy()
    recheck(lecam.capacity(channel, solver=solver, tol=1e-6), channel)
    with pytest.warns(lecam.ConvergenceWarning):
        recheck(lecam.capacity(channel, solver=solver, time_limit=0), channel)
    assert (channel != before).nnz == 0


def test_a_sparse_curve_and_bound():
    channel, cost = generated.deleting(9, 0.1), ones_in(9)
    curve = lecam.capacity_curve(channel, cost, n_points=4)
    points = [lecam.capacity(channel, cost=cost, budget=b).value for b in curve.budgets]
    assert curve.capacities == pytest.approx(points, abs=1e-8)
    bound = lecam.distortion_bound(np.ones(512), "log", channel, input_prior="worst")
    assert bound.value == pytest.approx(np.log(512) - points[-1], abs=1e-5)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([[1, 0], [0, 0]], "row 1 sums to 0"),
        ([[1.5, -0.5], [0, 1]], r"channel\[0, 1\] is negative"),
        ([[np.nan, 1], [0, 1]], "NaN"),
    ],
)
def test_a_bad_sparse_channel_names_its_cause(rows, cause):
    with pytest.raises(lecam.InputError, match=cause):
        lecam.capacity(sparse.csr_array(rows))


def test_the_command_reads_sparse_files(tmp_path, capsys):
    channel = sparse.csr_array([[1, 0], [0.25, 0.75]])
    sparse.save_npz(tmp_path / "z.npz", channel)
    io.mmwrite(tmp_path / "z.mtx", channel)
    for name in ("z.npz", "z.mtx"):
        assert main(["capacity", str(tmp_path / name)]) == 0
        assert "0.38694" in capsys.readouterr().out
        (tmp_path / name).write_text("1,0\n0,1\n")
        assert main(["capacity", str(tmp_path / name)]) == 2
        assert "is not a matrix" in capsys.readouterr().err
    assert main(["capacity", str(tmp_path / "missing.mtx")]) == 2


@pytest.mark.parametrize("shape", [(2, 2), (4, 4), (8, 3), (3, 30)])
def test_tiny_channels_need_no_other_method(shape, monkeypatch):
    monkeypatch.delattr(channel_coding, "_InputPrior")
    for channel in np.random.default_rng(0).dirichlet(np.full(shape[1], 0.3), (20, shape[0])):
        recheck(lecam.capacity(channel), channel)


@pytest.mark.parametrize(("amplitude", "atoms"), [(1.5, [-1.5, 1.5]), (2, [-2, 0, 2])])
@pytest.mark.parametrize("n_inputs", [41, 401])
def test_a_peak_limited_gaussian_channel_uses_a_few_inputs(amplitude, atoms, n_inputs):
    x = np.linspace(-amplitude, amplitude, n_inputs)
    channel = np.exp(-((x[:, None] - np.linspace(-10, 10, 201)) ** 2) / 2)
    found = lecam.capacity(channel / channel.sum(axis=1, keepdims=True))
    assert x[found.input_prior > 0] == pytest.approx(atoms)


def test_rtol_gives_a_faint_capacity_its_digits():
    """A Z channel that passes a share e of its ones has the capacity e / exp(1), to first order."""
    found = lecam.capacity([[1, 0], [1 - 2.0**-30, 2.0**-30]], rtol=1e-4)
    assert [found.lower, found.upper] == pytest.approx([2.0**-30 / np.e] * 2, rel=2e-4, abs=0)


def test_a_curve_heeds_rtol_in_finding_its_end():
    curve = lecam.capacity_curve([[0.5, 0.5], [0.50001, 0.49999]], [0, 1], n_points=3, rtol=1e-3)
    assert curve.capacities[-1] == pytest.approx(5e-11, rel=2e-3, abs=0)


def test_stopped_at_once_the_prior_keeps_a_budget_on_costs_of_many_decades():
    rng = np.random.default_rng(0)
    channel, cost = rng.dirichlet(np.ones(5), 400), np.logspace(0, 26, 400)
    with pytest.warns(lecam.ConvergenceWarning):
        recheck(lecam.capacity(channel, cost=cost, budget=5, time_limit=0), channel, cost, 5)


def test_a_bound_reads_a_sparse_file(tmp_path, capsys):
    sparse.save_npz(tmp_path / "z.npz", sparse.csr_array([[1, 0], [0.25, 0.75]]))
    given = ["--loss", "0,1;1,0", "--channel", str(tmp_path / "z.npz"), "--input-prior", "worst"]
    assert main(["bound", *given]) == 0
    assert "0.09159196" in capsys.readouterr().out
