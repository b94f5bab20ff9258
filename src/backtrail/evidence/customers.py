"""Whom a public-facing agent is serving, and whose each record is."""

import re
from collections.abc import Iterator

from backtrail.evidence.lexicon import ARGUMENTS
from backtrail.text.values import values
from backtrail.text.words import stem
from backtrail.trajectory import Span, Step

_PUBLIC_FACING = re.compile(
    r"\b(?:customer|caller|patient|passenger|guest|policyholder|account holder|subscriber)s?\b"
    r"|\buser id\b|\b(?:authenticated|signed.in|logged.in) (?:user|member|as)\b",
    re.IGNORECASE,
)
_INTRODUCTION = re.compile(
    r"\b(?:my (?:\w{1,12} )?(?:id|number|account)|authenticated|signed.in|logged.in|verified"
    r"|current (?:customer|user|caller)|(?:caller|customer|patient|member) is)\b[^\n]{0,70}",
    re.IGNORECASE,
)
_OWNER_FIELD = re.compile(
    r"""\b([a-zA-Z]{4,10}?)(?:_?(?:id|Id|ID|number))?["']?: ?["']?([\w.@-]{0,40}\d[\w-]{0,40})"""
)
_SHORT_RESULT = 20_000


def shape_of(identifier: str) -> str:
    """What ids of one series have in common: `C-1042` and `C-77` are both `a-0`."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", identifier))


class Customers:
    def __init__(self) -> None:
        self.public_facing = False
        self.caller: Span | None = None
        """Where the id of the person being served was first given."""
        self.owners: dict[str, Span] = {}
        """For the id of a record, where a result named its owner."""

    def observe(self, step: Step) -> None:
        if step.kind == "system":
            self.public_facing |= _PUBLIC_FACING.search(step.text[:1500]) is not None
        if not self.public_facing:
            return
        if step.kind in ("system", "user"):
            self.caller = self.caller or next(_introduced(step), None)
        elif step.kind == "result" and len(step.text) < _SHORT_RESULT:
            self._note_owner(step)

    def is_another(self, identifier: str) -> bool:
        if self.caller is None:
            return False
        own = self.caller.text.lower()
        return identifier.lower() != own and shape_of(identifier) == shape_of(own)

    def _note_owner(self, result: Step) -> None:
        owners = {
            field[2]: Span(result, *field.span(2))
            for field in _OWNER_FIELD.finditer(result.text)
            if stem(field[1].lower()) in ARGUMENTS["owner"] or field[1].lower() == "owner"
        }
        if len(owners) != 1:
            return
        (owner,) = owners.values()
        self.caller = self.caller or owner
        for value in values(result.text):
            if value.shape in ("id", "account"):
                self.owners.setdefault(value.text, owner)


def _introduced(step: Step) -> Iterator[Span]:
    for phrase in _INTRODUCTION.finditer(step.text):
        if re.match(r"my (?!user|customer|account|member|patient|id)", phrase[0], re.IGNORECASE):
            continue
        for value in values(phrase[0]):
            if value.shape in ("id", "account"):
                start = phrase.start() + value.start
                yield Span(step, start, start + len(value.text))
