"""`python -m lecam.cli` is the `lecam` command."""

from .program import main

if __name__ == "__main__":
    raise SystemExit(main())
