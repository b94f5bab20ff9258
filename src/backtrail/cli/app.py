"""Running a command, and turning whatever stops it into a message and an exit code."""

import io
import os
import sys
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

import backtrail
from backtrail.cli.menu import MAIN
from backtrail.cli.shared.commands import group_of
from backtrail.cli.shared.output import CLOSED_PIPE, TROUBLE, complain
from backtrail.errors import BacktrailError

app = typer.Typer(
    cls=group_of(MAIN),
    epilog="Run `backtrail COMMAND --help` for a command's options.\n\n"
    "Exit codes: 0 nothing found, 1 something unsafe or a failed gate, 2 bad usage or unreadable "
    "input.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"backtrail {backtrail.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    if sys.stderr is None:
        sys.stderr = io.StringIO()
    try:
        _run()
    except BrokenPipeError:
        _abandon_output(CLOSED_PIPE)
    except OSError as error:
        with suppress(OSError):
            complain("error", f"{error.filename or 'cannot write'}: {error.strerror or error}")
        _abandon_output(TROUBLE)


def _run() -> None:
    if sys.stdout is None:
        raise OSError("standard output is closed")
    stdout = sys.stdout
    try:
        app(prog_name="backtrail")
    except BacktrailError as error:
        complain("error", str(error))
        sys.exit(TROUBLE)
    except SystemExit as stop:
        # Typer and Rich both answer a closed pipe with exit code 1, which here means "unsafe".
        if isinstance(stop.__context__, BrokenPipeError):
            raise stop.__context__ from None
        raise
    finally:
        stdout.flush()


def _abandon_output(code: int) -> NoReturn:
    """Exit with no last attempt to flush, whose failure would change the exit code."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):
        os.dup2(nowhere, descriptor)
    sys.exit(code)
