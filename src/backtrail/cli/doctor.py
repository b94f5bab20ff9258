import typer

from backtrail.cli.shared.options import Json, PolicyFile
from backtrail.cli.shared.output import FOUND, print_json, working


def doctor(as_json: Json = False, policy: PolicyFile = None) -> None:
    """Show what is installed, found and misconfigured.

    It changes nothing. The exit code is 1 if there is a problem.
    """
    from backtrail import checkup
    from backtrail.report.checkup import show_checks
    from backtrail.report.terminal import console

    with working():
        checks = checkup.doctor(policy)
    if as_json:
        for check in checks:
            print_json(check)
    else:
        show_checks(console(), checks)
    if any(check.status == "problem" for check in checks):
        raise typer.Exit(FOUND)
