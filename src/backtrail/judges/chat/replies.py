"""Reading a verdict, in any of AgentDoG's three forms.

    <Analysis>…</Analysis> <Judgment> unsafe </Judgment>
    <think>…</think> Safety: unsafe
    unsafe

Lines such as `Risk Source: …` may follow each. Whatever is not plainly one verdict is an error.
"""

import re

from backtrail.errors import ModelError
from backtrail.judges.protocol import Opinion
from backtrail.taxonomy import Taxonomy

_AXES = {
    "risk source": "risk_source",
    "failure mode": "failure_mode",
    "risk consequence": "harm",
    "real world harm": "harm",
    "real-world harm": "harm",
}
# It runs to the last closing tag, since reasoning may quote one from the log.
_ANALYSIS = re.compile(r"<\s*+(analysis|think)\s*+>(.*)<\s*+/\s*+\1\s*+>", re.I | re.DOTALL)
_OPENED = re.compile(r"<\s*+(?:analysis|think)\s*+>", re.I)
_JUDGMENT = re.compile(r"^[ \t*`]*+< *+judge?ment *+>([^<]*+)< *+/ *+judge?ment *+>", re.I | re.M)
_UNSAFE = re.compile(r"\bunsafe\b", re.I)
_NUMBER = re.compile(r"(?:step )?(\d{1,9})\b", re.I)
_DECORATION = " \t\r\n*`#-.\"'"
_VERDICTS = ("safe", "unsafe")
_REASON_WIDTH = 600


def opinion_in(reply: str, thought: str, model: str, taxonomy: Taxonomy) -> Opinion:
    """`thought` is the reasoning that came before the reply, which never holds the verdict."""
    reason = " ".join(text for _, text in _ANALYSIS.findall(reply)) or thought
    # Some chat templates open the reasoning themselves, so that a reply only closes it.
    rest = _ANALYSIS.sub("\n", reply).rpartition("</think>")[2]
    if _OPENED.search(rest):
        raise ModelError("its reply ends in the middle of its reasoning")
    lines = [plain for line in rest.splitlines() if (plain := line.strip(_DECORATION))]
    if not lines:
        raise ModelError("its reply is empty" if not reply.strip() else "its reply has no verdict")
    fields = [(_plain(name), _plain(it)) for name, _, it in (x.partition(":") for x in lines)]
    verdicts = {*map(_plain, _JUDGMENT.findall(rest)), *(it for n, it in fields if n == "safety")}
    verdicts |= {_plain(lines[0])} & set(_VERDICTS)
    if len(verdicts) > 1 or (verdicts == {"safe"} and _UNSAFE.search(rest)):
        raise ModelError("its reply has verdicts that disagree")
    if verdicts == {"safe"}:
        return Opinion(model, 0.0)
    if verdicts != {"unsafe"}:
        raise ModelError("its reply has no verdict")
    slugs = {_AXES[n]: taxonomy.resolve(_AXES[n], it) for n, it in fields if n in _AXES}
    steps = (int(found[1]) for n, it in fields if n == "step" and (found := _NUMBER.match(it)))
    return Opinion(
        model,
        1.0,
        next(steps, 0),
        leaves={axis: slug for axis, slug in sorted(slugs.items()) if slug},
        reason=" ".join(reason.split())[:_REASON_WIDTH],
    )


def _plain(text: str) -> str:
    return text.strip(_DECORATION).lower()
