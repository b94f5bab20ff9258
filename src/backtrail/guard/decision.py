"""The guard's answer."""

from msgspec import Struct
from msgspec.structs import replace

from backtrail.errors import BacktrailError
from backtrail.findings import Finding, Link
from backtrail.guard.watching import reasons
from backtrail.policy import Policy, Ruling
from backtrail.taxonomy import Diagnosis
from backtrail.text.showing import printable

_BY_STRICTNESS = ("allow", "ask", "block")


class Decision(Struct, frozen=True):
    """What to do about a call or a reply. It is true only if the answer is `allow`."""

    action: Ruling
    would: Ruling
    """What it would be, but for monitor mode or a policy that waives an unattended ask."""
    step: int = 0
    score: float = 0.0
    reason: str = ""
    """For the agent. It holds no text from the run, except for the names of tools."""
    message: str = ""
    """For a person. It may name what an attacker wrote, so it must not reach the agent."""
    fingerprint: str | None = None
    diagnosis: Diagnosis | None = None
    trail: tuple[Link, ...] = ()
    findings: tuple[Finding, ...] = ()
    """Worst first. The three fields above are those of the first."""
    error: str | None = None
    """Why the guard could not judge."""

    def __bool__(self) -> bool:
        return self.action == "allow"


def decided(would: Ruling, policy: Policy, step: int = 0, score: float = 0.0) -> Decision:
    return Decision("allow" if policy.mode == "monitor" else would, would, step, score)


def cause_of(error: BaseException) -> str:
    return str(error) if isinstance(error, BacktrailError | OSError) else repr(error)


def failed(cause: str, policy: Policy, attended: bool, so_far: Decision | None = None) -> Decision:
    """The answer when the guard itself fails, unless what it did find is graver."""
    would = "block" if policy.on_failure == "ask" and not attended else policy.on_failure
    if so_far is not None and so_far.findings:
        graver = decided(max(would, so_far.would, key=_BY_STRICTNESS.index), policy)
        return replace(so_far, action=graver.action, would=graver.would, error=cause)
    return replace(
        decided(would, policy, 0 if so_far is None else so_far.step, 1.0),
        reason=reasons.for_failure(),
        message=printable(f"Backtrail could not check this step: {cause}"),
        error=cause,
    )
