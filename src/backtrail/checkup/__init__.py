"""What is installed, found and misconfigured on this computer.

It changes nothing, opens no connection, imports no extra, and runs no command that it finds.
"""

from backtrail.checkup import hooks, places, software
from backtrail.checkup.check import Check
from backtrail.files import PathLike

__all__ = ["Check", "doctor"]


def doctor(policy: PathLike | None = None) -> list[Check]:
    """Each check whose `status` is `problem` has a `fix`."""
    return [
        *software.checks(),
        *software.extra_checks(),
        *places.log_checks(),
        places.policy_check(policy),
        places.state_check(),
        *hooks.checks(),
    ]
