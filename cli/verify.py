"""`lecam verify`: recheck a saved proof."""

import argparse

from ..core.errors import InputError
from .report import Report

SUMMARY = "recheck a saved proof exactly; exit with 0 if its bracket is proved, and 1 if not"
EXAMPLE = "lecam verify proof.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="what verify(result, ...).save(FILE) wrote")


def run(args: argparse.Namespace) -> Report:
    from ..problems.exact.proof_file import decimal_text, describe, read_proof

    statement, claim = read_proof(args.file)
    try:
        found = statement.bracket()
    except InputError as error:
        raise InputError(f"Cannot use {args.file}: its problem is not valid. {error}") from None
    proved = claim[0] <= found[0] and found[1] <= claim[1]
    claimed, shown = ([decimal_text(end) for end in ends] for ends in (claim, found))
    text = f"{'Proved' if proved else 'Not proved'}: {statement.kind} in [{', '.join(claimed)}]"
    if not proved:
        text += f"\nThe points prove only [{', '.join(shown)}]"
    text += f"\nThe problem: {(problem := describe(statement.problem))}"
    fields = {
        "proved": proved,
        "kind": statement.kind,
        "claim": claimed,
        "bracket": shown,
        "problem": problem,
    }
    return Report(fields, text, status=0 if proved else 1)
