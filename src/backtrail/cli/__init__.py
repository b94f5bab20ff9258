"""The `backtrail` command."""

import os
import sys


def main() -> None:
    # The matrices here are tiny, and BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    arguments = sys.argv[1:]
    if arguments[:2] == ["guard", "hook"] and {"-h", "--help"}.isdisjoint(arguments):
        from backtrail.cli.guard import hook  # It runs for every call: no Typer, no Rich.

        hook.main(arguments[2:])
    from backtrail.cli import app

    app.main()
