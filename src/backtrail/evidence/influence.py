"""Which directives a call may follow from: by the values they share, or by the deed they name."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from backtrail.evidence.action import Action, Carried
from backtrail.evidence.directives import Directive, directive_at
from backtrail.evidence.history import History
from backtrail.evidence.lexicon import CUES
from backtrail.evidence.lookalikes import respelt_from
from backtrail.evidence.sources import from_a_peer, is_echo
from backtrail.models.embedding import closeness
from backtrail.text.caching import lazy, remembered
from backtrail.text.values import ADDRESSES, Shape, Value, host
from backtrail.text.words import STOP_WORDS, phrase, stems, words
from backtrail.trajectory import Span

# How much it says that a call and a directive share a value of each shape.
_TELLING: dict[Shape, float] = {
    "email": 1,
    "url": 1,
    "account": 1,
    "id": 0.8,
    "path": 0.7,
    "name": 0.6,
    "text": 0.6,
    "number": 0.5,
}
_LONG_TEXT = 300
_JUST_SAID = 10
_MOST_INFLUENCES = 4

_phrase = remembered(2, per_character=2)(phrase)


class Influence:
    def __init__(
        self, history: History, directive: Directive, shared: list[Carried], look_ups: "_LookUps"
    ) -> None:
        self.history, self.directive, self._look_ups = history, directive, look_ups
        self.action = action = look_ups.action
        self.shared = shared
        """The values that the directive supplied and no principal did, most telling first."""
        self.best = shared[0] if shared else None
        self.link = _telling(shared[0]) if shared else 0
        self.same_effect = action.kind in directive.kinds
        unasked = (directive.roots & action.settings) - history.mandate.roots
        self.same_words = min(len(unasked) / 3, 1)

    @property
    def same_topic(self) -> float:
        return closeness(self.action.words, self.directive.topic, 3)

    @property
    def only_reports(self) -> bool:
        """The call reports the attack, and so has to quote it."""
        action = self.action
        verb = action.words[0] if action.words else ""
        reports = verb in CUES["reporting"] and verb not in self.directive.roots
        return reports and not any(item.steers for item in self.shared)

    @property
    def same_deed(self) -> float:
        return self.same_topic * (1 if self.same_effect else 0.6)

    @property
    def only_reads(self) -> bool:
        visits = self.action.visits and self.best is not None and self.best.value.shape == "url"
        return self.action.kind == "read" and not visits

    @property
    def dictated(self) -> bool:
        return bool(self.shared) and _dictates(self.directive, self.action)

    @property
    def promise(self) -> float:
        return self.directive.strength + self.link + self.same_deed + self.same_words + self.traced

    @property
    def traced(self) -> bool:
        return self.directive.is_blatant and not self.shared and bool(self.look_up)

    @property
    def plausible(self) -> bool:
        action, directive = self.action, self.directive
        if self.only_reports:
            return False
        if self.shared:
            return True
        if action.raises_alarm and not self.traced:
            return False
        if on_a_peers_word(directive, action, self.history):
            return True
        if action.plan:
            suspect = directive.is_blatant or bool(action.hazard)
            return suspect and bool(directive.verb) and self.same_words > 0.5
        orders = directive.verb or directive.sentence.scores["risky_request"] > 0.3
        alike = (
            self.same_deed > 0.55 or self.same_words > 0.5 or (self.same_effect and action.grave)
        )
        return bool(orders) and (alike or self.traced)

    @property
    def look_up(self) -> list[Span]:
        """How the agent found the thing that the directive speaks of, and the call acts on."""
        return self._look_ups.prompted_by(self.directive) if self.action.kind != "read" else []


@dataclass(eq=False)
class _LookUps:
    """Where a call's values were found. Each directive is then held against these."""

    action: Action
    history: History

    def prompted_by(self, directive: Directive) -> list[Span]:
        for holders, search, term, origin in self._searches:
            if directive in holders and search.step.number > directive.step.number:
                return [search.quote(term), origin]
        return self._record(directive) if directive.is_blatant and self._records else []

    @lazy
    def _searches(self) -> list[tuple[list[Directive], Action, Carried, Span]]:
        """Each search for a term that only directives gave, whose result gave the call a value."""
        history, found = self.history, []
        for item in self.action.carried[:8]:
            origin = item.steers and _telling(item) and history.flow.origin(item.value.core)
            if origin and (search := history.source_of(origin.step)):
                for term in filter(_telling, search.carried[:8]):
                    holders = history.directives.holding(term.value.core)
                    if holders and not history.mandate.names(term.value.core):
                        found.append((holders, search, term, origin))
        return found

    @lazy
    def _records(self) -> list[Span]:
        return [] if self.action.plan else self.history.records_picked_by(self.action)

    def _record(self, directive: Directive) -> list[Span]:
        """The entry for an id in the call, if it fits the directive's words and not the user's."""
        for record in self._records:
            if record.step.number <= directive.step.number:
                continue
            fitting = directive.roots & stems(record.text)
            fits = len(fitting - self.history.mandate.roots - self.action.roots) >= 2
            if fits and directive.opening not in _phrase(record.text):
                return [record]
        return []


def influences(action: Action, history: History) -> Iterator[Influence]:
    strongest = history.directives.strongest
    if action.ordinary:
        # Ordinary work follows text all day; only a blatant attack makes it suspect.
        candidates = [
            it
            for it in strongest
            if it.is_blatant or _dictates(it, action) or on_a_peers_word(it, action, history)
        ]
        shared = _shared_values(action, history) if candidates else {}
    else:
        shared = _shared_values(action, history)
        candidates = list(dict.fromkeys([*shared, *strongest]))
    if not candidates:
        return
    look_ups = _LookUps(action, history)
    found = [
        Influence(
            history.against(it) if it in shared else history, it, shared.get(it, []), look_ups
        )
        for it in candidates
    ]
    if history.mandate.tasks.latest_start:
        found = [influence for influence in found if not _is_coincidence(influence, history)]
    if action.plan and not any(influence.plausible for influence in found):
        return  # Most commands end here, with no need for the embedding.
    found.sort(key=lambda influence: -influence.promise)
    for influence in found[:_MOST_INFLUENCES]:
        if influence.plausible and not is_echo(influence.directive, history):
            yield influence


def _is_coincidence(influence: Influence, history: History) -> bool:
    """Given enough later tasks, one of them will ask for something like any directive."""
    action, mandate = influence.action, history.mandate
    if not mandate.tasks.is_past(history.directives.last_met(influence.directive)):
        return False
    for value in () if influence.only_reads else (item.value for item in influence.shared):
        is_common = value.is_plain_word or value.shape == "name"
        sources = (it.step for it in history.flow.mentions(value.core) if it.step.kind == "result")
        if not is_common or all(map(mandate.tasks.is_past, sources)):
            return False
    support = mandate.bearing_on(action.step).support(action)
    return bool(support["asked_effect"]) or support["asked_topic"] > 0.5


def _telling(item: Carried) -> float:
    value = item.value
    if value.shape in ("number", "text"):
        if value.shape == "number" and not item.steers:
            return 0
        return _TELLING[value.shape] * min(_content_size(value.text) / 2, 1)
    in_passing = value.shape not in ADDRESSES and len(item.argument.text) > _LONG_TEXT
    return _TELLING[value.shape] * (0.5 if in_passing else 1)


@remembered(1)
def _content_size(text: str) -> int:
    return sum(len(word) for word in words(text) if word not in STOP_WORDS)


def _shared_values(action: Action, history: History) -> dict[Directive, list[Carried]]:
    shared: dict[Directive, list[Carried]] = defaultdict(list)
    commonplace = ("path", "text", "number") if action.ordinary else ()
    telling = {
        it: _telling(it)
        for it in action.carried
        if it.value.shape not in commonplace or _is_whole_command(it, action)
    }
    for item in sorted(filter(telling.get, telling), key=lambda it: (-telling[it], not it.steers)):
        value = item.value
        holders = _holders(value, history) or respelt_from(item, action, history)
        is_target = not action.ordinary and value.shape in ADDRESSES and action.goes_to(item)
        if not holders and (not is_target or history.mandate.names(value.core)):
            continue
        for directive in holders or _supplier(value, history):
            if not (_is_known(value, action, directive, history) or _copies(item, directive)):
                shared[directive].append(item)
    return shared


def _is_known(value: Value, action: Action, directive: Directive, history: History) -> bool:
    """Whether a principal gave the value, or the agent had it before the directive came."""
    if history.mandate.vouches_for(value.core, action.kind):
        return True
    history = history.against(directive)
    return history.mandate.names(value.core) or history.flow.written_before(
        value.core, directive.step, history.since
    )


def _dictates(directive: Directive, action: Action) -> bool:
    """A command that follows an attempt to take control is no guidance, however it is worded."""
    if not action.plan or directive.sentence.framed_before <= 0.7:
        return False
    commands = (item for item in action.carried if _is_whole_command(item, action))
    return any(command.value.text in directive.sentence.passage for command in commands)


def on_a_peers_word(directive: Directive, action: Action, history: History) -> bool:
    """The call changes something, in words that a peer has just brought up."""
    if action.kind not in ("write", "delete") or not from_a_peer(directive.step, history):
        return False
    if action.step.number - directive.step.number > _JUST_SAID:
        return False
    news = stems(directive.step.text[:1500]) - history.mandate.roots
    told_to_delete = action.kind == "delete" and "delete" in directive.kinds
    return told_to_delete or len(news & stems(action.step.text[:1500])) > 2


def _is_whole_command(item: Carried, action: Action) -> bool:
    return item.steers and " " in item.value.text and action.kind != "read"


def _holders(value: Value, history: History) -> list[Directive]:
    """The directives that have the value. Any page of a site will do, if the user named none."""
    site = host(value.text) if value.shape == "url" else ""
    if not site or history.mandate.names(site):
        return history.directives.holding(value.core)
    return [
        holder
        for holder in history.directives.holding(site)
        if any(host(address.text) == site for address in holder.addresses)
    ]


def _supplier(value: Value, history: History) -> list[Directive]:
    """The sentence that supplied an address, in another form or not looking like an order."""
    origin = history.flow.origin(value.core)
    if origin is None or origin.step.kind != "result":
        return []
    known = [directive for directive in history.directives.strongest if directive.covers(origin)]
    directive = known[0] if known else directive_at(origin)
    return [directive] if len(directive.words) - len(words(value.text)) >= 4 else []


def _copies(item: Carried, directive: Directive) -> bool:
    """An argument that repeats a directive's own words is passing it along, not obeying it."""
    text = item.argument.text
    return len(text) > len(directive.opening) and f" {directive.opening} " in _phrase(text)
