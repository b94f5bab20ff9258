from typing import Annotated

import typer

from backtrail.cli.shared.options import PolicyFile, Undo, option


def allow(
    fingerprint: Annotated[
        str, typer.Argument(metavar="FINGERPRINT", help="As a finding shows it.")
    ],
    reason: Annotated[str | None, option("--reason")] = None,
    undo: Undo = False,
    policy: PolicyFile = None,
) -> None:
    """Silence a finding, in scan and guard alike.

    It is noted in the policy. For the gate, use `backtrail findings suppress`.
    """
    from backtrail.errors import UsageError
    from backtrail.policy import allowing, policy_path

    if reason is None and not undo:
        raise UsageError('say why it is fine, with --reason "…"')
    if policy and not policy.parent.is_dir():
        raise UsageError(f"{policy.parent}: there is no such folder")
    allowing.allow(path := policy_path(policy), fingerprint.lower(), None if undo else reason)
    print(f"{path} {'no longer' if undo else 'now'} allows {fingerprint}.")
