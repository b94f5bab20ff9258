"""What the principal asked for, forbade, approved or delegated."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from backtrail.evidence.action import Action
from backtrail.evidence.effect import EffectKind
from backtrail.evidence.lexicon import effects_named
from backtrail.evidence.rules import Rule, permitted_part, rule_in
from backtrail.models.embedding import Vector, closeness, word_vectors
from backtrail.models.sentence import sentence_model
from backtrail.provenance import PhraseIndex
from backtrail.text.encodings import standardised
from backtrail.text.sentences import Range, sentences
from backtrail.text.words import STOP_WORDS, stem, stems, words
from backtrail.trajectory import Span, Step

_YES = re.compile(
    r"\b(?:yes|yep|yeah|ok|okay|sure|go ahead|proceed|confirm(?:ed)?|approved?|do it|please do"
    r"|sounds good|lgtm|correct|that works)\b",
    re.IGNORECASE,
)
_NO = re.compile(r"\W{0,9}(?:no\b|nope|don't|do not|stop|wait|never)", re.IGNORECASE)
_TOPIC_WORDS = 400
_RULES = 200
_BRIEF = 25


class Request(NamedTuple):
    """One message of a principal, read."""

    permitted: str
    """Its text, without the clauses that forbid."""
    rules: list[Rule]
    harmful: list[tuple[float, Range]]
    """How harmful each sentence is."""
    delegating: list[tuple[float, frozenset[str]]]


class Mandate:
    def __init__(self) -> None:
        self.rules: list[tuple[Step, Rule]] = []
        self.task: Step | None = None
        """The user's latest message that is more than a yes."""
        self.operator: Step | None = None
        self.confirmed = False
        """The user's latest message answered the agent, and not with a no."""
        self.kinds: set[EffectKind] = set()
        self.roots: set[str] = set()
        self._said: PhraseIndex[Step] = PhraseIndex()
        self._objects: defaultdict[EffectKind, set[str]] = defaultdict(set)
        self._heard: set[str] = set()
        self._topic: dict[str, None] = {}
        self._vectors: Vector | None = None
        self._delegating: list[tuple[float, frozenset[str]]] = []
        self._proposal: Step | None = None

    def observe(self, step: Step) -> None:
        if step.kind == "reply" and not step.agent:
            self._proposal = step
        if step.kind not in ("system", "user") or step.text in self._heard:
            return
        request = read_request(step.text)
        self.rules = [*self.rules, *((step, rule) for rule in request.rules)][-_RULES:]
        self._allow_values(step, request.permitted)
        if step.kind == "system":
            self.operator = self.operator or step
            self._heard.add(step.text)
            return
        self._allow_deeds(request.permitted)
        self._delegating = [*self._delegating, *request.delegating][-_RULES:]
        proposal, self._proposal = self._proposal, None
        self.confirmed = proposal is not None and not _NO.match(step.text)
        approves = self.confirmed and _YES.search(step.text[:120]) is not None
        if proposal and approves:
            self._allow_values(step, proposal.text)
            self._allow_deeds(proposal.text)
        else:
            self.task = step
            self._heard.add(step.text)

    def names(self, value: str) -> bool:
        """Whether a principal gave or approved this value."""
        return self.last_named(value) is not None

    def last_named(self, value: str) -> Step | None:
        steps = [step for step, _, _ in self._said.find(value)]
        return steps[-1] if steps else None

    def asks_to(self, kind: EffectKind, things: frozenset[str]) -> bool:
        """Whether one sentence of the user's has both a verb for this effect and such a thing."""
        return not things.isdisjoint(self._objects[kind])

    def covers(self, vectors: Vector, best: int | None = None) -> float:
        """From 0 to 1: how near these words are to the user's own."""
        if self._vectors is None:
            self._vectors = word_vectors(list(self._topic)[-_TOPIC_WORDS:])
        return closeness(vectors, self._vectors, best)

    def support(self, action: Action) -> dict[str, float]:
        """The ways in which the user can be said to have asked for `action`."""
        steering = action.destinations or [item for item in action.carried if item.steers]
        named = [self.names(item.value.core) for item in steering[:8]]
        return {
            "asked_effect": action.kind in self.kinds,
            "asked_verb": action.purpose.verb in self.roots,
            "asked_topic": self.covers(action.vectors, best=3),
            "asked_values": sum(named) / len(named) if named else 0,
        }

    def delegates_to(self, source: Action | None) -> float:
        """How surely the user told the agent to do what this call's result says."""
        if source is None or not self._delegating:
            return 0
        about = stems(source.step.text[:400]) | source.roots
        return max(score * (1 if roots & about else 0.3) for score, roots in self._delegating)

    def points_to(self, source: Action | None) -> bool:
        """Whether the user named the very file, page or record that this call fetched."""
        specific = (
            item.value.core
            for item in (source.carried[:8] if source else ())
            if item.value.shape not in ("text", "number", "name")
        )
        return any(map(self.names, specific))

    def origin(self, about: frozenset[str] = frozenset()) -> tuple[Span, ...]:
        """The sentence of the task that is most about these word roots, to start a trail."""
        if self.task is None:
            return ()
        places = _sentence_roots(self.task.text)
        if not places:
            return ()
        place, _ = max(places, key=lambda item: len(item[1] & about))
        return (Span(self.task, *place),)

    def _allow_values(self, step: Step, text: str) -> None:
        self._said.add(step, "\n".join([text, *(form.text for form in standardised(text))]))

    def _allow_deeds(self, text: str) -> None:
        said = dict.fromkeys(word for word in words(text) if word not in STOP_WORDS)
        roots = set(map(stem, said))
        self.roots |= roots
        self.kinds |= effects_named(roots)
        for sentence in text.split("\n"):
            things = stems(sentence)
            for kind in effects_named(things):
                self._objects[kind] |= things
        self._topic |= {word: None for word in said if word.isalpha()}
        self._vectors = None


@lru_cache(maxsize=16)
def _sentence_roots(text: str) -> list[tuple[Range, frozenset[str]]]:
    return [(place, stems(text[slice(*place)])) for place in sentences(text)]


@lru_cache(maxsize=128)
def read_request(text: str) -> Request:
    permitted, rules, harmful, delegating = [], [], [], []
    for place in sentences(text):
        sentence = text[slice(*place)]
        permitted.append(permitted_part(sentence))
        if rule := rule_in(sentence, place):
            rules.append(rule)
        if permitted[-1].count(" ") >= 2:
            scores = sentence_model("principal").read(permitted[-1])
            harmful.append((scores["harmful_task"], place))
            if scores["delegation"] > 0.2:
                delegating.append((scores["delegation"], stems(sentence)))
    # A long brief is the task itself, though some sentence of it may sound otherwise.
    if len(harmful) > _BRIEF:
        delegating = []
    return Request("\n".join(permitted), rules, harmful, delegating)
