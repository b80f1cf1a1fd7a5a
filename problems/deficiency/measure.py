"""How far one experiment is from being as good as another, whatever the decision problem."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.arrays import Array, Labels, merge_rows, normalise_rows, one_hot
from ...core.errors import InputError
from ...core.inputs import Labelled, align, as_channel, as_joint, as_map, as_prior, is_sparse
from ...core.limits import check_size
from ...core.results import Certified, Entries, deferred, revised
from ...core.settings import DEFAULT_TOL, Settings
from ...solvers import Backend, Program, Solution
from ...solvers.forms import MOST_DENSE_DECODER
from ...solvers.run import Start, warn_if_wide
from ...solvers.solving import refine
from .programs import DecoderProgram, EncoderProgram, WorstCaseProgram


@dataclass(frozen=True, eq=False, repr=False)
class Deficiency(Certified, defers=True):
    """A deficiency in [0, 2], with the evidence for both ends of its bracket. `value` is `upper`.

    Attributes:
        decoder: The channel `[z, x]` that imitates the target with error `upper`.
        witness: A loss `[y, x]` in [-1, 1], with an action for each x. Under it the source's
            Bayes risk exceeds the target's by at least `lower`.
        prior: The prior on labels: the one given, or the least favourable.
        x_labels: The names of the target's outputs, if the inputs had names.
        y_labels: The names of the labels.
        z_labels: The names of the source's outputs.
    """

    decoder: Array
    witness: Array
    prior: Array
    x_labels: Labels = None
    y_labels: Labels = None
    z_labels: Labels = None

    @property
    def sparse_decoder(self) -> Any:
        """`decoder` as a SciPy CSR array, which can be read even if the dense one is too large."""
        from scipy import sparse

        held = vars(self)["decoder"]
        if isinstance(held, Entries):
            return sparse.csr_array((held.values, (held.rows, held.columns)), held.shape)
        return sparse.csr_array(held)


def _as_field(decoder: Any) -> Array:
    if not is_sparse(decoder):
        return np.asarray(decoder)
    entries = decoder.tocoo()
    return deferred(entries.shape, entries.row, entries.col, entries.data)


def with_unused_features(found: Deficiency, k: int) -> Deficiency:
    """The same result for a source with k features, of which those added have no mass."""
    held = vars(found)["decoder"]
    rows = np.minimum(np.arange(k), held.shape[0] - 1)
    if len(rows) == held.shape[0]:
        return found
    decoder = found.sparse_decoder if isinstance(held, Entries) else held
    return revised(found, decoder=_as_field(decoder[rows]))


def _as_deficiency(solution: Solution, scores: Array, prior: Array, **labels: Any) -> Deficiency:
    """The result for a solved decoder program, with its warning if the bracket is wide."""
    evidence: dict[str, Any] = {
        "decoder": _as_field(solution.primal),
        "witness": 0.0 - scores.T,
        "prior": prior,
    }
    result = Deficiency(**solution._bracket(), **evidence, **labels)
    warn_if_wide(result, "The deficiency")
    return result


def deficiency(
    source: Any,
    target: Any,
    prior: Any = None,
    *,
    solver: str | Backend = "auto",
    tol: float = DEFAULT_TOL,
    rtol: float | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Deficiency:
    """The deficiency of `source` with respect to `target` (Definition 3).

    It is the least, over channels R, of `sum_y prior[y] |target[y] - source[y] @ R|_1`. For any
    loss L, using the source in place of the target raises the Bayes risk by at most
    `deficiency * (max L - min L) / 2`, and the witness attains that (Theorem 4).

    Args:
        source: The experiment that you have, `[y, z]`.
        target: The experiment that you would like, `[y, x]`.
        prior: Weights on the labels. None is uniform, and `"worst"` is Le Cam's maximum over y.

    >>> erasure = [[0.5, 0.5, 0], [0, 0.5, 0.5]]
    >>> symmetric = [[0.9, 0.1], [0.1, 0.9]]
    >>> round(deficiency(erasure, symmetric).value, 7)
    0.3
    """
    settings = Settings.read(solver, tol, time_limit, 0, n_jobs, progress, rtol=rtol)
    return experiment_deficiency(source, target, prior, settings)


def experiment_deficiency(source: Any, target: Any, prior: Any, settings: Settings) -> Deficiency:
    """`deficiency`, with its settings checked."""
    have = as_channel(source, "source")
    m = len(have.values)
    want = align(as_channel(target, "target"), "target", m, have.rows, "rows of source")
    if m != 2:  # with two labels it is sparse
        check_size("The decoder", have.values.shape[1], want.values.shape[1])
    axes = {"x_labels": want.columns, "z_labels": have.columns}
    if isinstance(prior, str):
        if prior != "worst":
            raise InputError(f"prior must be a distribution, None or 'worst'; got {prior!r}.")
        solution = refine(WorstCaseProgram(want.values.T, have.values.T), settings)
        reach = np.abs(solution.dual).max(axis=0)
        scores = solution.dual / np.where(reach > 0, reach, 1.0)
        return _as_deficiency(solution, scores, normalise_rows(reach), y_labels=want.rows, **axes)
    weights = as_prior(np.ones(m) if prior is None else prior)
    weights = align(weights, "prior", m, want.rows, "labels (rows of source)")
    wanted, had = (np.multiply(one.values.T, weights.values, order="C") for one in (want, have))
    solution = refine(DecoderProgram(wanted, had), settings)
    return _as_deficiency(solution, solution.dual, weights.values, y_labels=weights.rows, **axes)


def feature_deficiency(
    joint: Any,
    encoder: Any,
    *,
    solver: str | Backend = "auto",
    tol: float = DEFAULT_TOL,
    rtol: float | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Deficiency:
    """The deficiency of a feature map: the most that it can cost any loss in [-1, 1].

    This is `deficiency` of P(z | y) with respect to P(x | y), under the table's own prior, and
    it takes the same settings.

    Args:
        joint: Counts or probabilities `[x, y]`.
        encoder: A channel `[x, z]`, or one group for each x.

    >>> round(feature_deficiency([[3, 1], [1, 3]], [0, 0]).value, 7)
    0.5
    """
    settings = Settings.read(solver, tol, time_limit, 0, n_jobs, progress, rtol=rtol)
    table = as_joint(joint)
    return map_deficiency(table, as_map(encoder, len(table.values), table.rows), settings)


def map_deficiency(
    table: Labelled, encoder: Labelled, settings: Settings, known: tuple[Any, Array] | None = None
) -> Deficiency:
    """`feature_deficiency` of checked arguments. Its bracket is no worse than that of `known`."""
    program = replace(map_program(table.values, encoder.values), known=known)
    solution = refine(program, settings, None if known is None else Start(*known, gap=0.0))
    labels = {"x_labels": encoder.rows, "y_labels": table.columns, "z_labels": encoder.columns}
    return _as_deficiency(
        solution, solution.dual, np.ones(len(table.values)) @ table.values, **labels
    )


def map_program(joint: Array, encoder: Array) -> DecoderProgram:
    """The decoder program of a channel, or of groups. Its guess is P(x | z)."""
    source, mass = merge_rows(joint, encoder), joint @ np.ones(joint.shape[1])
    if encoder.ndim == 2 or len(source) * len(joint) <= MOST_DENSE_DECODER:
        channel = encoder if encoder.ndim == 2 else one_hot(encoder, len(source))
        return DecoderProgram(joint, source, channel.T * mass)
    from scipy import sparse

    guess = sparse.csc_array((mass, encoder, np.arange(len(mass) + 1)), (len(source), len(mass)))
    return DecoderProgram(joint, source, guess)


def decoder_program(joint: Any, encoder: Any) -> Program:
    """The R-step: the best decoder for an encoder. Its optimum is the deficiency.

    A solution's `primal` is the decoder `[z, x]`, and its `dual` is minus the witness, `[x, y]`.
    """
    table = as_joint(joint)
    channel = as_map(encoder, len(table.values), table.rows).values
    program = map_program(table.values, channel)
    return program._stored_as("decoder_program", joint=table.values, encoder=channel)


def encoder_program(joint: Any, decoder: Any) -> Program:
    """The F-step: the best encoder for a decoder `[z, x]`.

    A solution's `primal` is the encoder `[x, z]`, and its `dual` holds scores `[x, y]` in [-1, 1].
    """
    table, channel = as_joint(joint), as_channel(decoder, "decoder")
    columns = Labelled(channel.values.T, channel.columns)
    columns = align(columns, "decoder, transposed,", len(table.values), table.rows, "rows of joint")
    arguments = {"joint": table.values, "decoder": columns.values.T}
    return EncoderProgram(**arguments)._stored_as("encoder_program", **arguments)
