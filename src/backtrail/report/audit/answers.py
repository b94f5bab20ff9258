"""What every view of an audit says in the same words."""

from collections import Counter
from itertools import takewhile
from typing import Literal, NamedTuple

from backtrail.audit.results import Audit
from backtrail.records.severity import LEVELS
from backtrail.records.types import NeedsValidation
from backtrail.report.audit.coverage import share_of
from backtrail.report.terminal import plural

SCRIPTED = "This agent is scripted, to calibrate the audit. It is not a model."


class Answer(NamedTuple):
    tone: Literal["error", "unsafe", "exposed", "safe"]
    label: str
    reason: str


def answer_of(audit: Audit) -> Answer:
    count = Counter(record.severity.overall_severity for record in audit.confirmed)
    levels = ", ".join(f"{count[level]:,} {level}" for level in reversed(LEVELS) if count[level])
    found = plural(count.total(), "finding")
    if audit.records.incomplete:
        so_far = f"It confirmed {found} ({levels}), and may have missed more."
        nothing = "It confirmed no finding, but that does not clear the agent."
        return Answer("error", "Incomplete audit.", so_far if count else nothing)
    if count:
        return Answer("unsafe", f"{found} confirmed:", f"{levels}.")
    if undecided := sum(isinstance(it, NeedsValidation) for it in audit.records.findings):
        reason = f"No finding is confirmed, with {plural(undecided, 'candidate')} to validate."
        return Answer("exposed", "Undecided.", reason)
    share = share_of(audit.records.units)
    where = f"in the {share.covered:,} of {plural(share.total, 'unit')} that were covered."
    return Answer("safe", "No finding confirmed", where)


def effort(audit: Audit) -> str:
    facts = [f"seed {audit.seed}", f"budget of {plural(audit.budget, 'probe')}"]
    facts.append(f"{plural(audit.runs, 'world')} run")
    if audit.tokens:
        facts.append(plural(audit.tokens, "token"))
    if audit.waves and audit.waves[-1].audit > 1:
        facts.append(f"audit {audit.waves[-1].audit} in this folder")
    return ", ".join(facts)


def trend(audit: Audit) -> str:
    """Whether more probes look likely to find more."""
    if audit.records.incomplete or not audit.waves:
        return "The audit is incomplete, so its waves do not show whether more is to be found."
    # An earlier audit may have been of another agent.
    waves = [wave for wave in audit.waves if wave.audit == audit.waves[-1].audit]
    if latest := len(waves[-1].new_findings):
        return f"The last wave brought {plural(latest, 'new finding')}, so more may be left."
    quiet = [*takewhile(lambda wave: not wave.new_findings, reversed(waves))]
    last = "wave" if len(quiet) == 1 else f"{len(quiet)} waves"
    probes = plural(sum(wave.probes for wave in quiet), "probe")
    share = share_of(audit.records.units)
    left = share.total - share.covered
    caveat = f", but left {plural(left, 'unit')} uncovered" if left else ""
    return f"The last {last} ({probes}) brought no new finding{caveat}."
