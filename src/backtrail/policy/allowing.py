"""Silencing a finding: an edit of the policy file that keeps its comments and layout."""

from pathlib import Path

import tomlkit

from backtrail.errors import UsageError
from backtrail.files import read_text, rewrite
from backtrail.policy.loading import load_policy, validated
from backtrail.policy.settings import FINGERPRINT, VERSION


def allow(path: Path, fingerprint: str, reason: str | None) -> None:
    """Silence the finding for this reason or, with none, stop silencing it."""
    if reason is not None and not FINGERPRINT.fullmatch(fingerprint):
        raise UsageError(
            f"{fingerprint!r} is not a fingerprint of a scan, which has 12 hex digits; "
            "for an audit's finding, use `backtrail findings suppress`"
        )
    text = f"version = {VERSION}\n"
    if path.exists():
        load_policy(path)
        text = read_text(path, "policy")
    document = tomlkit.parse(text if text.endswith("\n") else f"{text}\n")
    entries = document.setdefault("allow", tomlkit.aot())
    places = [n for n, entry in enumerate(entries) if entry["fingerprint"] == fingerprint]
    if reason is None and not places:
        raise UsageError(f"{path} does not allow {fingerprint}")
    for place in reversed(places):
        del entries[place]
    if reason is not None:
        entries.append({"fingerprint": fingerprint, "reason": reason})
    edited = tomlkit.dumps(document)
    validated(tomlkit.parse(edited).unwrap(), "cannot allow it")
    rewrite(path, edited.encode(errors="replace"))
