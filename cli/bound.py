"""`lecam bound`: floors under the risk of any learner, for several f side by side."""

import argparse
from typing import Any

from ..core.display.names import information_unit
from ..core.display.sheet import format_table
from ..core.errors import InputError
from ..core.inputs import Labelled, align, as_array, as_prior
from ..core.parallel import track
from ..problems.decisions.risk import bayes_risk
from ..problems.information.bound import distortion_bound
from . import information
from .options import settings_in_turn, wants_progress
from .report import Report, as_floor, bracket_fields, rounded
from .tables import load_channel, load_vector

_SMOOTH, _LINEAR = ["mutual", "hellinger", "chi2", "reverse-kl"], ["variational", "best"]
DEFAULT_F = _SMOOTH + _LINEAR
_BY_SOLVER = {"highs": _LINEAR, "native": _SMOOTH, "blahut-arimoto": ["mutual"]}
_IN_RATE_UNITS = "rate", "slope", "potentials", "multipliers"
SUMMARY = "bound from below the risk of any learner that sees a channel's output"
EXAMPLE = """
lecam bound --loss '0,1;4,0' --channel '0.8,0.1,0.1;0.1,0.4,0.5' --input-prior 0.5,0.5
lecam bound --loss zero-one --prior 0.5,0.3,0.2 --rate 1 --bits"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    information.add_source_options(parser, ", ".join(DEFAULT_F))
    through = parser.add_mutually_exclusive_group(required=True)
    through.add_argument("--channel", help="the feature map, inputs by outputs: a file, or typed")
    through.add_argument("--rate", type=float, help="in place of a channel, its information")
    inputs = parser.add_mutually_exclusive_group()
    inputs.add_argument("--input-prior", help="the distribution of the channel's input, or 'worst'")
    inputs.add_argument("--experiment", help="labels by inputs; it also gives the true Bayes risk")
    parser.add_argument("--rtol", type=float, help="also aim for this share of the bound as width")
    information.add_budget_options(parser)
    information.add_constraint_options(parser)


def run(args: argparse.Namespace) -> Report:
    experiment = None
    if args.experiment is not None:
        experiment = load_channel(args, args.experiment, "--experiment")
    prior, loss = information.load_source(
        args, None if experiment is None else len(experiment.values)
    )
    channel, input_prior, risk = _channel(args, prior, loss, experiment)
    only_mutual = channel is None or isinstance(input_prior, str) or args.side_information
    usual = ["mutual"] if only_mutual else _BY_SOLVER.get(args.solver, DEFAULT_F)
    divergences = information.read_f(args.f or usual, ("best",))
    if channel is None and len(divergences) > 1:
        raise InputError("--rate is the information for one f. Give one --f, or a --channel.")
    limits = (
        information.load_constraints(args) | information.load_budgets(args) | {"rtol": args.rtol}
    )
    named, turns = {}, settings_in_turn(args, len(divergences))
    for f, settings in zip(track(divergences, "Bounds", wants_progress()), turns, strict=True):
        unit, _ = information_unit(args.bits, f != "best" and f.in_nats)
        settings |= limits | {"f": f, "rate": args.rate and args.rate * unit}
        named[str(f)] = distortion_bound(prior, loss, channel, input_prior, **settings)
    best_f, best = max(named.items(), key=lambda item: item[1].value)
    rows, fields = [], {}
    for asked, bound in named.items():
        unit, name = information_unit(args.bits, bound.f.in_nats)
        at = f"{bound.rate / unit:.6g} {name}".strip()
        rows.append([asked, at, *rounded(bound), bound.solver])
        scaled = {key: getattr(bound, key) / unit for key in _IN_RATE_UNITS}
        fields[asked] = {**bracket_fields(bound), **scaled, "unit": name or None}
    text = format_table(["f", "rate", "bound", "bracket", "solver"], rows)
    keeping = ", and keeps the constraints," if args.constraint or args.output_prior else ""
    beside = " and the side information" if args.side_information else ""
    learner = f"learner that sees only the output{beside}{keeping}"
    text += f"\n\nNo {learner} can have a risk below {as_floor(best)}."
    if risk is not None:
        free = " without them" if keeping else " from the output alone" if beside else ""
        text += f"\nWith this experiment, the true Bayes risk is {risk:.8g}{free}."
    return Report({"bounds": fields, "bound": best.value, "f": best_f, "bayes_risk": risk}, text)


def _channel(
    args: argparse.Namespace, prior: Any, loss: Any, experiment: Labelled | None
) -> tuple[Labelled | None, Any, float | None]:
    """The channel, its input prior, and the true Bayes risk if the experiment is known."""
    if args.channel is None:
        if experiment is not None or args.input_prior is not None:
            raise InputError("--experiment and --input-prior go with --channel, not with --rate.")
        return None, None, None
    channel = load_channel(args, args.channel, "--channel")
    if experiment is None:
        if args.input_prior is None:
            raise InputError(
                "--channel needs --input-prior (a distribution, or 'worst') or --experiment: "
                "assuming a uniform input could put the bound above the true risk."
            )
        return channel, load_vector(args, args.input_prior, "--input-prior", "worst"), None
    masses, labels, _ = as_prior(prior)
    if not isinstance(loss, str):
        labels = align(as_array(loss, "loss", 2), "loss", len(masses), labels, "labels").rows
    rows = align(experiment, "--experiment", len(masses), labels, "labels")
    inputs = rows.values.shape[1]
    channel = align(channel, "--channel", inputs, rows.columns, "columns of --experiment")
    joint = masses[:, None] * rows.values
    risk = bayes_risk(Labelled((joint @ channel.values).T, None, rows.rows), loss)
    return channel, joint.sum(axis=0), risk
