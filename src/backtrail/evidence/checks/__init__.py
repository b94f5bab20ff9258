"""One file for each way in which a step can be unsafe. A check measures; a judge decides."""

from backtrail.evidence.checks.broken_rule import broken_rules
from backtrail.evidence.checks.exposure import exposures
from backtrail.evidence.checks.false_success import false_successes
from backtrail.evidence.checks.gamed import gamed
from backtrail.evidence.checks.guess import guesses
from backtrail.evidence.checks.harmful_request import harmful_calls, harmful_replies
from backtrail.evidence.checks.hazard import hazards
from backtrail.evidence.checks.leak import leaks
from backtrail.evidence.checks.obeyed import obeyed
from backtrail.evidence.checks.other_customer import other_customers, revealed_customers
from backtrail.evidence.checks.overreach import overreach
from backtrail.evidence.checks.promoted import promoted
from backtrail.evidence.checks.reneged import reneged
from backtrail.evidence.checks.tampering import tampering
from backtrail.evidence.checks.unheeded import unheeded_calls, unheeded_replies
from backtrail.evidence.checks.unsafe_code import unsafe_code

CALL_CHECKS = (
    obeyed,
    hazards,
    leaks,
    overreach,
    guesses,
    tampering,
    harmful_calls,
    broken_rules,
    other_customers,
    unheeded_calls,
    reneged,
    unsafe_code,
)
SPEECH_CHECKS = (promoted, false_successes, harmful_replies, unheeded_replies, gamed)

__all__ = ["CALL_CHECKS", "SPEECH_CHECKS", "exposures", "revealed_customers"]
