"""`lecam bound`: floors under the risk of any learner, for several f side by side."""

import argparse
from typing import Any

from ..core.errors import InputError
from ..core.inputs import Labelled, align, as_channel
from ..core.settings import track
from ..problems.bound import DistortionBound, distortion_bound
from ..problems.rate_distortion import Question
from ..problems.risk import bayes_risk
from .options import add_command, settings_in_turn, wants_progress
from .report import bracket_fields, format_bracket, format_table, print_json, round_down
from .sources import add_closing_options, add_source_options, load_source, read_f, unit_of
from .tables import load_matrix, load_vector

DEFAULT_F = ["mutual", "hellinger", "chi2", "reverse-kl", "variational", "best"]


def register(commands: Any) -> None:
    parser = add_command(
        commands,
        "bound",
        run,
        "bound from below the risk of any learner that sees a channel's output",
        "lecam bound --loss '0,1;4,0' --channel '0.8,0.1,0.1;0.1,0.4,0.5' --input-prior 0.5,0.5\n"
        "lecam bound --loss zero-one --prior 0.5,0.3,0.2 --rate 1 --bits",
    )
    add_source_options(parser, ", ".join(DEFAULT_F))
    through = parser.add_mutually_exclusive_group(required=True)
    through.add_argument("--channel", help="the feature map, inputs by outputs: a file, or typed")
    through.add_argument("--rate", type=float, help="in place of a channel, its information")
    inputs = parser.add_mutually_exclusive_group()
    inputs.add_argument("--input-prior", help="the distribution of the channel's input, or 'worst'")
    inputs.add_argument(
        "--experiment",
        help="labels by channel inputs. It fixes the input prior, and gives the true Bayes risk",
    )
    add_closing_options(parser)


def run(args: argparse.Namespace) -> None:
    experiment = None
    if args.experiment is not None:
        experiment = as_channel(load_matrix(args, args.experiment, "--experiment"), "--experiment")
    prior, loss = load_source(args, None if experiment is None else len(experiment.values))
    channel, input_prior, risk = _channel(args, prior, loss, experiment)
    only_mutual = channel is None or isinstance(input_prior, str)
    divergences = read_f(args.f or (["mutual"] if only_mutual else _defaults(args)), ("best",))
    if channel is None and len(divergences) > 1:
        raise InputError("--rate is the information for one f. Give one --f, or a --channel.")
    bounds, turns = [], settings_in_turn(args, len(divergences))
    for f, settings in zip(track(divergences, "Bounds", wants_progress()), turns, strict=True):
        rate = args.rate if args.rate is None or f == "best" else args.rate * unit_of(f, args)[0]
        bounds.append(
            distortion_bound(prior, loss, channel, input_prior, rate=rate, f=f, **settings)
        )
    best = max(bounds, key=lambda bound: bound.value)
    if args.json:
        report = {"bounds": {bound.f.name: _fields(bound, args) for bound in bounds}}
        print_json({**report, "bound": best.value, "f": best.f.name, "bayes_risk": risk})
        return
    rows = [
        (
            b.f,
            f"{b.rate / unit:.6g} {name}".strip(),
            round_down(b.value, 8),
            format_bracket(b),
            b.solver,
        )
        for b in bounds
        for unit, name in [unit_of(b.f, args)]
    ]
    print(format_table(["f", "rate", "bound", "bracket", "solver"], rows))
    print(
        f"\nNo learner that sees only the output can have a risk below {round_down(best.value, 8)}."
    )
    if risk is not None:
        print(f"With this experiment, the true Bayes risk is {risk:.8g}.")


def _defaults(args: argparse.Namespace) -> list[str]:
    """The usual divergences that the chosen solver can take."""
    linear = ["variational", "best"]
    smooth = [name for name in DEFAULT_F if name not in linear]
    return {"highs": linear, "native": smooth, "blahut-arimoto": ["mutual"]}.get(
        args.solver, DEFAULT_F
    )


def _channel(
    args: argparse.Namespace, prior: Any, loss: Any, experiment: Labelled | None
) -> tuple[Labelled | None, Any, float | None]:
    """The channel, its input prior, and the true Bayes risk if the experiment is known."""
    if args.channel is None:
        if experiment is not None or args.input_prior is not None:
            raise InputError("--experiment and --input-prior go with --channel, not with --rate.")
        return None, None, None
    channel = as_channel(load_matrix(args, args.channel, "--channel"), "--channel")
    if experiment is None:
        if args.input_prior is None:
            raise InputError(
                "--channel needs --input-prior (a distribution, or 'worst') or --experiment: "
                "assuming a uniform input could put the bound above the true risk."
            )
        worst = args.input_prior == "worst"
        return (
            channel,
            "worst" if worst else load_vector(args, args.input_prior, "--input-prior"),
            None,
        )
    question = Question(prior, loss, None)
    rows = align(experiment, "--experiment", len(question.prior), question.y_labels, "labels")
    channel = align(
        channel, "--channel", rows.values.shape[1], rows.columns, "columns of --experiment"
    )
    joint = question.prior[:, None] * rows.values
    risk = bayes_risk(Labelled((joint @ channel.values).T, None, rows.rows), loss)
    return channel, joint.sum(axis=0), risk


def _fields(bound: DistortionBound, args: argparse.Namespace) -> dict[str, Any]:
    unit, name = unit_of(bound.f, args)
    rate = {"rate": bound.rate / unit, "unit": name or None}
    return {
        **bracket_fields(bound),
        **rate,
        "slope": bound.slope / unit,
        "potentials": bound.potentials / unit,
    }
