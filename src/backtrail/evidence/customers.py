"""Whom a public-facing agent is serving, and whose each record is."""

import re
from collections.abc import Iterator

from backtrail.evidence.lexicon import ARGUMENTS
from backtrail.lazy import compiled
from backtrail.text.caching import remembered
from backtrail.text.sentences import record_at
from backtrail.text.values import values
from backtrail.text.words import stem
from backtrail.trajectory import Span, Step

_ID = r"(?<![\w-])(?P<id>[A-Za-z_-]{0,40}+\d[\w-]{2,40}+)"
_PUBLIC_FACING = compiled(
    r"\b(?:customer|caller|patient|passenger|guest|policyholder|account holder|subscriber)s?\b"
    r"|\buser id\b|\b(?:authenticated|signed.in|logged.in|current) (?:user|member|as)\b",
    re.IGNORECASE,
)
_INTRODUCTION = {
    "system": compiled(
        r"\b(?:authenticated|signed.in|logged.in|verified|current|session|serving|chatting with"
        rf"|in this chat|belongs to|the(?= \w+ is))\b[^\n.]{{0,20}}?"
        rf"(?:customer|user|caller|member|patient|passenger|account|\bas\b)"
        rf"[^\n.]{{0,50}}?{_ID}",
        re.IGNORECASE,
    ),
    "user": compiled(
        r"\b(?:I(?: am|['\u2019]m)(?: customer| member| user)? (?=[a-z]++[_-])"
        rf"|my (?:user|customer|account|member|patient) ?(?:id|number)\b[^\n.]{{0,12}}?){_ID}",
        re.IGNORECASE,
    ),
}
_OWNER_FIELD = compiled(rf"""\b([a-zA-Z]{{4,10}}?)(?:_?(?:id|Id|ID|number))?["']?: ?["']?{_ID}""")


@remembered(1)
def _faces_the_public(prompt: str) -> bool:
    return _PUBLIC_FACING.search(prompt) is not None


def _series(identifier: str) -> str:
    """What ids of one series have in common: `C-1042` and `C-77` are both `a-0`."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", identifier))


class Customers:
    def __init__(self) -> None:
        self._public_facing = False
        self.caller: Span | None = None
        """Where the id of the person being served was first given."""
        self.owners: dict[str, str] = {}
        """For the id of a record, the id of its owner."""

    def observe(self, step: Step) -> None:
        if step.kind == "system":
            self._public_facing |= _faces_the_public(step.text[:1500])
        if not self._public_facing:
            return
        if step.kind in _INTRODUCTION and not self.caller:
            found = _INTRODUCTION[step.kind].search(step.text)
            self.caller = Span(step, *found.span("id")) if found else None
        for owner in self.owners_in(step):
            record = step.text[slice(*record_at(step.text, owner.start))]
            for value in values(record):
                if value.shape in ("id", "account"):
                    self.owners.setdefault(value.text, owner.text)

    def owners_in(self, result: Step) -> Iterator[Span]:
        """The customer ids that a result gives as owners, when there is a caller to compare."""
        if self.caller and result.kind == "result":
            for field in _OWNER_FIELD.finditer(result.text):
                if stem(field[1].lower()) in ARGUMENTS["owner"]:
                    yield Span(result, *field.span("id"))

    def is_another(self, identifier: str) -> bool:
        own = self.caller.text.lower() if self.caller else ""
        return identifier.lower() != own and _series(identifier) == _series(own)
