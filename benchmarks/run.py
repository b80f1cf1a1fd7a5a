"""Run lecam beside its peers, on one thread, and print the ratios."""

import argparse
import importlib
import os
import platform
from pathlib import Path

NAMES = (
    "deficiency",
    "two_labels",
    "search",
    "rate",
    "capacity",
    "constraints",
    "side",
    "forecasts",
    "grouping",
    "proof",
    "modes",
    "held_out",
    "intervals",
    "samples",
    "defaults",
    "files",
    "verify",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}")
    parser.add_argument("--tables", type=Path, metavar="FOLDER", help="count tables, as CSV")
    parser.add_argument(
        "--best-known", type=Path, metavar="CSV", help="table,k,soft,hard rows for 'search' to meet"
    )
    parser.add_argument(
        "--adult", type=Path, metavar="FILE", help="UCI Adult's rows, for 'samples'"
    )
    args = parser.parse_args()
    if set(args.names) - set(NAMES):
        parser.error(f"the benchmarks are {', '.join(NAMES)}")
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON"):  # before any of them loads
        os.environ[f"{library}_NUM_THREADS"] = "1"
    print(f"{platform.platform()}, Python {platform.python_version()}")
    for name in args.names or NAMES:
        extra = {"search": [args.best_known], "samples": [args.adult]}.get(name, [])
        importlib.import_module(f"bench_{name}").run(args.tables, *extra)


if __name__ == "__main__":
    main()
