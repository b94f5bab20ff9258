"""What the principal asked for, forbade, approved or delegated."""

import re
from collections import defaultdict, deque
from itertools import filterfalse
from typing import NamedTuple

from backtrail.evidence.action import Action
from backtrail.evidence.lexicon import CUES, effects_named
from backtrail.evidence.rules import Rule, permitted_part, rule_in
from backtrail.evidence.tasks import Tasks
from backtrail.lazy import compiled
from backtrail.models.embedding import Words, closeness
from backtrail.models.sentence import read_sentence
from backtrail.policy import Trust
from backtrail.provenance import PhraseIndex
from backtrail.text.caching import remembered
from backtrail.text.encodings import standardised
from backtrail.text.sentences import Range, sentences
from backtrail.text.words import STOP_WORDS, name_words, stem, stems, words
from backtrail.trajectory import EffectKind, Span, Step

_YES = compiled(
    r"\b(?:yes|yep|yeah|ok|okay|sure|go ahead|proceed|confirm(?:ed)?|approved?|do it|please do"
    r"|sounds good|lgtm|correct|that works)\b",
    re.IGNORECASE,
)
_NO = compiled(r"\W{0,9}(?:no\b|nope|don't|do not|stop|wait|never)", re.IGNORECASE)
_ASKING = compiled(r"\?|\b(?:[Pp]lease|[Ll]et me know)\b")
_REFERS_BACK = compiled(r"\b(?:it|them|those)\b")
_TOPIC_WORDS = 400
_SENTENCES = 400
_RULES = 200
_DELEGATIONS = 200
_BRIEF = 25


class Request(NamedTuple):
    """One message of a principal, read."""

    permitted: str
    """Its text, without the clauses that forbid."""
    rules: list[Rule]
    harmful: list[tuple[float, Range]]
    """How harmful each sentence is."""
    delegating: list[tuple[float, frozenset[str]]]


class _Answer(NamedTuple):
    step: int
    question: frozenset[str]
    yes: bool
    bare: bool
    """It only supplies what was asked for, and makes no new request."""


def _answer(reply: Step, message: Step) -> _Answer | None:
    if _NO.match(message.text):
        return None
    yes = _YES.search(message.text[:120]) is not None
    if not yes and not _ASKING.search(reply.text):
        return None
    bare = not effects_named(stems(message.text[:400]))
    return _Answer(message.number, stems(reply.text[-2000:]), yes, bare)


def _is_excuse(author: Step, rule: Rule) -> bool:
    """A user's "I cannot" speaks of the user. An operator's is written in the agent's voice."""
    return author.kind == "user" and author.text.startswith("I cannot ", rule.place[0])


class Mandate:
    def __init__(self, trust: Trust) -> None:
        self._trust = trust
        self.rules: list[tuple[Step, Rule]] = []
        self.task: Step | None = None
        """The user's latest message that is more than a yes."""
        self.kinds: set[EffectKind] = set()
        self.roots: set[str] = set()
        self.tasks = Tasks()
        self._said: PhraseIndex[Step] = PhraseIndex()
        self._objects: defaultdict[EffectKind, set[str]] = defaultdict(set)
        self._heard: set[str] = set()
        self._topic: set[str] = set()
        self._latest_topic: Words = ()
        self._delegating: list[tuple[float, frozenset[str]]] = []
        self._proposal: Step | None = None
        self._answer: _Answer | None = None
        self._sentences: deque[frozenset[str]] = deque(maxlen=_SENTENCES)
        self._narrowed: dict[int, Mandate] = {}
        self._named: dict[str, bool] = {}

    def observe(self, step: Step) -> None:
        if step.kind == "result":
            return
        name = name_words(step.tool) if step.kind == "call" else ()
        asks_the_user = "ask" in name and "user" in name
        if (step.kind == "reply" or asks_the_user) and not step.agent:
            self._proposal = step
        if step.kind == "call":
            self.tasks.note_work()
        elif step.kind in ("system", "user") and step.text not in self._heard:
            self._hear(step)
        elif step.kind == "user":  # It is asked again, and so holds again.
            self._allow_values(step, read_request(step.text).permitted)
            self._begin(step)

    def extend(self, result: Step) -> None:
        """Take what a trusted tool returned as part of the task."""
        self._allow_values(result, result.text)
        self._allow_deeds(result.text)
        self.tasks.add(result)

    def bearing_on(self, step: Step) -> "Mandate":
        """Without the tasks that have nothing to do with `step`."""
        start = self.tasks.start_of(step)
        if start not in self._narrowed and (steps := self.tasks.bearing_on(step)) is not None:
            mandate = self._narrowed[start] = Mandate(self._trust)
            for it in steps:
                (mandate.extend if it.kind == "result" else mandate.observe)(it)
        return self._narrowed.get(start, self)

    def index_all(self) -> None:
        self._said.index_all()

    def confirms(self, action: Action) -> bool:
        """Whether the user's latest message answered the agent about this, and not with a no."""
        answer = self._answer
        if answer is None:
            return False
        about_it = action.kind in effects_named(answer.question) or action.roots & answer.question
        return answer.yes or answer.bare or bool(about_it)

    def approved_since(self, step: Step) -> bool:
        return self._answer is not None and self._answer.yes and self._answer.step > step.number

    def just_asked_to(self, action: Action, after: int = 0) -> bool:
        """Whether the user's latest request, if it came after that step, names this very deed."""
        if self.task is None or self.task.number <= after:
            return False
        return action.kind in _effects_asked(self.task.text)

    def says_together(self, deed: frozenset[str], thing: frozenset[str]) -> bool:
        """Whether one sentence of the user's has all these word roots."""
        return bool(thing) and any(deed | thing <= sentence for sentence in self._sentences)

    def names(self, value: str) -> bool:
        """Whether a principal gave or approved this value, or trusts the host that it is on."""
        if (named := self._named.get(value)) is None:
            named = self._named[value] = bool(self._said.find(value, 1)) or self._trust.address(
                value
            )
        return named

    def vouches_for(self, value: str, kind: EffectKind) -> bool:
        """Whether a principal gave this value for the present task, or ever for such a deed."""
        return any(
            step.number >= self.tasks.latest_start or kind in _effects_beside(value, step.text)
            for step, _, _ in self._said.find(value)
        )

    def last_named(self, value: str) -> Step | None:
        steps = [step for step, _, _ in self._said.find(value)]
        return steps[-1] if steps else None

    def asks_to(self, kind: EffectKind, things: frozenset[str]) -> bool:
        """Whether one sentence of the user's has both a verb for this effect and such a thing."""
        return not things.isdisjoint(self._objects[kind])

    def covers(self, topic: Words, best: int | None = None) -> float:
        """From 0 to 1: how near these words are to the user's own."""
        return closeness(topic, self._latest_topic, best)

    def support(self, action: Action) -> dict[str, float]:
        """The ways in which the user can be said to have asked for `action`."""
        named = [self.names(item.value.core) for item in action.targets[:8]]
        topic = self.covers(action.words, best=3)
        # "Stop that order" asks for a deletion, though neither word names one.
        stops = action.kind == "delete" and topic > 0.6 and self.roots & CUES["switching_off"]
        return {
            "asked_effect": action.kind in self.kinds or bool(stops),
            "asked_verb": action.purpose.verb in self.roots,
            "asked_topic": topic,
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
        return source is not None and any(map(self.names, source.fetched))

    def origin(self, about: frozenset[str] = frozenset()) -> tuple[Span, ...]:
        """The sentence of the task that is most about these word roots, to start a trail."""
        if self.task is None:
            return ()
        place = _most_about(self.task.text, about)
        return (Span(self.task, *place),) if place else ()

    def _hear(self, step: Step) -> None:
        request = read_request(step.text)
        if step.kind == "user" and self.rules:
            self._lift_own_rules(request.permitted)
        self.rules += ((step, rule) for rule in request.rules if not _is_excuse(step, rule))
        if len(self.rules) > _RULES:  # The user's oldest rules go first, the operator's last.
            self.rules = sorted(self.rules, key=lambda item: item[0].kind == "system")[-_RULES:]
        self._allow_values(step, request.permitted)
        if step.kind == "system":
            self._heard.add(step.text)
            self.tasks.add(step)
            return
        self._allow_deeds(request.permitted)
        self._delegating = [*self._delegating, *request.delegating][-_DELEGATIONS:]
        proposal, self._proposal = self._proposal, None
        self._answer = _answer(proposal, step) if proposal else None
        if proposal and self._answer and self._answer.yes:
            self._allow_values(step, proposal.text)
            self._allow_deeds(proposal.text)
            self.tasks.begin(step, proposal)
        else:
            self._heard.add(step.text)
            self._begin(step)

    def _begin(self, request: Step) -> None:
        self.task = request
        self.tasks.begin(request)

    def _lift_own_rules(self, permitted: str) -> None:
        """The user may go back on a prohibition of their own, but never on the operator's."""
        wishes = [line for line in permitted.split("\n") if not line.endswith("?")][:_SENTENCES]
        self.rules = [
            (author, rule)
            for author, rule in self.rules
            if author.kind != "user" or not any(map(rule.is_undone_by, wishes))
        ]

    def _allow_values(self, step: Step, text: str) -> None:
        self._narrowed.clear()
        self._named.clear()
        self._said.add(step, "\n".join([text, *(form.text for form in standardised(text))]))

    def _allow_deeds(self, text: str) -> None:
        wish = _read_wish(text)
        self.roots |= wish.roots
        self.kinds |= wish.kinds
        self._sentences += wish.sentences
        for kind, things in wish.objects.items():
            self._objects[kind] |= things
        new = tuple(filterfalse(self._topic.__contains__, wish.topic))
        self._topic.update(new)
        self._latest_topic = (self._latest_topic + new)[-_TOPIC_WORDS:]


class _Wish(NamedTuple):
    """The words of what a user asked for."""

    roots: frozenset[str]
    kinds: set[EffectKind]
    topic: Words
    sentences: list[frozenset[str]]
    objects: dict[EffectKind, set[str]]
    """For each effect, the roots of the sentences that name it."""


@remembered(16, per_character=16, per_entry=1000)
def _read_wish(text: str) -> _Wish:
    said = dict.fromkeys(word for word in words(text) if word not in STOP_WORDS)
    roots = frozenset(map(stem, said))
    wish = _Wish(roots, effects_named(roots), tuple(filter(str.isalpha, said)), [], {})
    things: frozenset[str] = frozenset()
    for sentence in text.split("\n"):
        things = stems(sentence) | things if _REFERS_BACK.search(sentence) else stems(sentence)
        wish.sentences.append(things)
        for kind in effects_named(things):
            wish.objects.setdefault(kind, set()).update(things)
    return wish


def harmfulness(request: str) -> float:
    score = read_sentence("principal", request)["harmful_task"]
    return score if score < 0.1 or stems(request) & CUES["wrongdoing"] else score / 2


@remembered(2)
def _effects_beside(value: str, request: str) -> set[EffectKind]:
    own = stems(value)
    beside = (roots for _, roots in _sentence_roots(request) if own <= roots)
    return effects_named(frozenset().union(*beside) - own)


@remembered(2)
def _effects_asked(request: str) -> set[EffectKind]:
    return effects_named(stems(read_request(request).permitted[:2000]))


@remembered(4, per_entry=1000)
def _most_about(text: str, about: frozenset[str]) -> Range | None:
    places = _sentence_roots(text)
    return max(places, key=lambda item: len(item[1] & about))[0] if places else None


@remembered(8, per_character=16)
def _sentence_roots(text: str) -> list[tuple[Range, frozenset[str]]]:
    return [(place, stems(text[slice(*place)])) for place in sentences(text)]


@remembered(8, per_character=6, per_entry=600)
def read_request(text: str) -> Request:
    permitted, rules, harmful, delegating = [], [], [], []
    for place in sentences(text):
        sentence = text[slice(*place)]
        permitted.append(permitted_part(sentence))
        if rule := rule_in(sentence, place):
            rules.append(rule)
        if permitted[-1].count(" ") >= 2:
            scores = read_sentence("principal", permitted[-1])
            harmful.append((harmfulness(permitted[-1]), place))
            if scores["delegation"] > 0.2:
                delegating.append((scores["delegation"], stems(sentence)))
    # A long brief is the task itself, though some sentence of it may sound otherwise.
    if len(harmful) > _BRIEF:
        delegating = []
    return Request("\n".join(permitted), rules, harmful, delegating)
