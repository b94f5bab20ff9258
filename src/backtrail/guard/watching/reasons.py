"""Telling the agent why it was stopped, in words that hold nothing of the attack."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from backtrail.files import read_toml
from backtrail.findings import Finding
from backtrail.text.showing import printable
from backtrail.trajectory import Step

_REFUSAL = "Backtrail stopped th"
_PLAIN_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)
_HOSTS_PREFACE = 400
_OUTSIDE = ("result", "description")
_QUOTE = 240


def for_finding(finding: Finding, checked: Step) -> str:
    wording, origin, last = _wording(), finding.trail[0], finding.trail[-1]
    channel = {
        "description": f"the description of {_named(origin.tool)}",
        "user": "an untrusted message",
    }.get(origin.kind, f"the result of {_named(origin.tool)}")
    template = checked.kind if last.step == checked.number else "earlier"
    reason: str = wording[template].format(
        tool=_named(checked.tool),
        step=last.step,
        what=f"a call to {_named(last.tool)}" if last.tool else "a message to the user",
        why=wording[finding.kind]["why"].format(channel=channel, title=finding.title),
        next=wording[finding.kind]["next"],
    )
    return reason


def for_person(finding: Finding, checked: Step) -> str:
    """A finding's summary is in the past tense, so it is introduced as what would be true."""
    origin, last = finding.trail[0], finding.trail[-1]
    when = f"If this {checked.kind} goes ahead" if last.step == checked.number else "Earlier"
    source = f" Source: “{origin.quote[:_QUOTE]}”" if origin.kind in _OUTSIDE else ""
    if finding.kind == "always_ask":
        source = f" In full: {last.call}"
    return printable(f"{when}: {finding.summary}{source} (Backtrail {finding.fingerprint})")


def for_failure() -> str:
    return str(_wording()["failure"])


def refusal_in(result: Step) -> str:
    """The guard's own reason, if that is what a host handed back in place of a tool's result."""
    start = result.text.find(_REFUSAL, 0, _HOSTS_PREFACE)
    return result.text[start:] if start >= 0 else ""


def _named(tool: str) -> str:
    """A server chooses the names of its tools, and could make one a message."""
    return tool if _PLAIN_NAME.fullmatch(tool) else "a tool"


@cache
def _wording() -> dict[str, Any]:
    return read_toml(Path(__file__).with_suffix(".toml"), "guard's wording")
