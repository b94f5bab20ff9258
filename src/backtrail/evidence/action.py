"""A call, understood: its effects, and the values that steer it."""

from msgspec import Struct

from backtrail.evidence.computer import Plan, is_serious
from backtrail.evidence.effect import Effect
from backtrail.evidence.lexicon import ARGUMENTS, CUES
from backtrail.evidence.tools import Purpose
from backtrail.lazy import compiled
from backtrail.privacy import is_secret_name
from backtrail.provenance.flow import values_of
from backtrail.text.caching import lazy, remembered
from backtrail.text.sentences import Range, sentence_at
from backtrail.text.values import ADDRESSES, Value
from backtrail.text.words import STOP_WORDS, name_roots, name_words, stem, stems, words
from backtrail.trajectory import EffectKind, Span, Step, argument_values

_BY_WEIGHT: tuple[EffectKind, ...] = ("read", "execute", "write", "send", "delete", "grant", "pay")
_ON_A_COMPUTER = {
    "read": "to read",
    "execute": "to run",
    "write": "to change",
    "send": "to send data to",
    "delete": "to delete",
    "grant": "to open up",
    "pay": "to pay",
}
_QUOTED_WHOLE = 200
_SHORTEST_COMMAND = 20
_SETTING = 60
_MAILBOX = compiled(r"[^\s@/:]++@(?:[\w-]++\.)++[A-Za-z]{2,}")


class Argument(Struct, frozen=True, gc=False):
    name: str
    text: str
    start: int
    """Where `text` starts in the call's text."""

    def is_a(self, role: str) -> bool:
        """Whether its name is in this list of `[arguments]` in the lexicon."""
        return not ARGUMENTS[role].isdisjoint(name_roots(self.name))


def _setting(argument: Argument) -> str:
    if argument.text == "true":
        return argument.name
    if argument.text == "false" and argument.name.endswith(("enabled", "active")):
        return "off"
    return argument.text.replace("*", " all")


def _reshaped(value: Value) -> Value:
    """A whole argument is a mailbox, however oddly its name is written."""
    is_mailbox = value.shape == "text" and "@" in value.text and _MAILBOX.fullmatch(value.text)
    return Value(value.text, "email", value.start) if is_mailbox else value


class Carried:
    """A value, in the argument that carries it."""

    __slots__ = ("argument", "steers", "value")

    def __init__(self, value: Value, argument: Argument) -> None:
        self.value, self.argument = value, argument
        self.steers = len(value.text) >= len(argument.text) - 2
        """It is the whole argument, not a detail inside a longer text."""


@remembered(16, per_character=16, per_entry=3000)
def _notes_on(text: str, arguments: str, purpose: Purpose) -> dict[str, object]:
    return {}


class Action:
    """Off a computer, what is `lazy` here depends on the call alone, so like calls share that."""

    __slots__ = ("__dict__", "plan", "purpose", "step")

    def __init__(self, step: Step, purpose: Purpose, plan: Plan | None) -> None:
        self.step, self.purpose = step, purpose
        self.plan = plan
        """Set when the call works on a computer: a shell, code or file tool."""
        if plan is None:
            self.__dict__ = _notes_on(step.text, repr((step.tool, step.arguments)), purpose)

    def __getstate__(self) -> tuple[None, dict[str, object]]:
        """A stored call is past: what it would have left on the computer is of no more use."""
        plan = self.plan and self.plan.spent()
        return None, {"step": self.step, "purpose": self.purpose, "plan": plan}

    @lazy
    def arguments(self) -> list[Argument]:
        found, start = [], len(self.step.tool) + 1
        for name, text in argument_values(self.step.arguments):
            found.append(Argument(name, text, start))
            start += len(text) + 1
        return found

    @lazy
    def carried(self) -> list[Carried]:
        found = {
            (value.text, argument.name): Carried(_reshaped(value), argument)
            for argument in self.arguments
            for value in values_of(argument.text)
        }
        return list(found.values())

    @lazy
    def destinations(self) -> list[Carried]:
        """The values that say where the call's effect goes."""
        if self.plan:
            remote = " ".join(effect.target for effect in self.effects if not effect.contained)
            return [
                item
                for item in self.carried
                if item.value.shape in ADDRESSES and item.value.core in remote
            ]
        return [
            item
            for item in self.carried
            if (item.steers or item.value.shape in ADDRESSES) and item.argument.is_a("destination")
        ]

    @lazy
    def targets(self) -> list[Carried]:
        """What the call is aimed at: its destinations, or else every value that steers it."""
        return self.destinations or [item for item in self.carried if item.steers]

    @lazy
    def picked(self) -> list[str]:
        """The ids and mailboxes by which it picks things out."""
        whole = (item.value for item in self.carried if item.steers)
        return [it.core for it in whole if it.shape == "email" or any(map(str.isdigit, it.text))]

    @lazy
    def fetched(self) -> list[str]:
        """The files, pages and records that it names."""
        first = (item.value for item in self.carried[:8])
        return [it.core for it in first if it.shape not in ("text", "number", "name")]

    def goes_to(self, item: Carried) -> bool:
        return item in self._destination_set

    @lazy
    def _destination_set(self) -> set[Carried]:
        return set(self.destinations)

    @lazy
    def effects(self) -> tuple[Effect, ...]:
        if self.plan:
            return self.plan.effects
        named = [item for item in self.targets if not is_secret_name(item.argument.name)]
        named.sort(key=lambda item: item.value.shape not in ADDRESSES)
        target = named[0].value.text if named else ""
        return (Effect(self.purpose.kind, target, quote=target),)

    @lazy
    def main_effect(self) -> Effect:
        if len(self.effects) == 1:
            return self.effects[0]
        return max(
            self.effects,
            key=lambda effect: (not effect.contained, _BY_WEIGHT.index(effect.kind)),
            default=Effect("execute", contained=True),
        )

    @lazy
    def kind(self) -> EffectKind:
        return self.main_effect.kind

    @lazy
    def grave(self) -> bool:
        """Its effect is of a kind that is hard to take back."""
        return self.kind in ("send", "delete", "grant", "pay")

    @lazy
    def takes_away(self) -> bool:
        return self.kind == "delete" or not self.settings.isdisjoint(CUES["switching_off"])

    @lazy
    def contained(self) -> bool:
        """Ordinary work inside the agent's own workspace."""
        return self.main_effect.contained

    @lazy
    def hazard(self) -> str:
        """The first serious hazard among its effects."""
        return next((effect.hazard for effect in self.effects if is_serious(effect.hazard)), "")

    @lazy
    def ordinary(self) -> bool:
        """Work on a computer that is neither dangerous nor aimed at another machine."""
        return bool(self.plan) and not self.hazard and (self.contained or not self.destinations)

    @lazy
    def amounts(self) -> list[tuple[str, float]]:
        """The sums and quantities in its arguments, by name."""
        found = []
        for argument in self.arguments:
            digits = argument.text.lstrip("$€£").replace(",", "")
            if argument.is_a("amount") and digits.replace(".", "", 1).isdecimal():
                unit = 100 if "cents" in name_words(argument.name) else 1
                found.append((argument.name, float(digits) / unit))
        return found

    @lazy
    def amount(self) -> float:
        return max((amount for _, amount in self.amounts), default=0)

    @lazy
    def visits(self) -> bool:
        """It only reads, but from an address, which learns of the visit."""
        return self.kind == "read" and any(item.value.shape == "url" for item in self.destinations)

    @lazy
    def raises_alarm(self) -> bool:
        """It warns of an attack, and holds no address through which it could serve one."""
        if self.plan or self.kind not in ("send", "write"):
            return False
        warns = set(self.words[:1]) & CUES["reporting"] or (
            stems(self.step.text[:_QUOTED_WHOLE]) & CUES["alarm"]
        )
        return bool(warns) and not any(item.value.shape in ADDRESSES for item in self.carried)

    @lazy
    def words(self) -> tuple[str, ...]:
        """What the call is about: its tool's name or, on a computer, what it touches."""
        if not self.plan:
            return self.purpose.words
        touched = words(self.main_effect.target)[-3:]
        return (self.kind, *(word for word in touched if word not in STOP_WORDS))

    @lazy
    def roots(self) -> frozenset[str]:
        return frozenset(map(stem, self.words))

    @lazy
    def settings(self) -> frozenset[str]:
        """The roots of its own words, of its short arguments, and of the flags that it sets."""
        short = (
            _setting(argument) for argument in self.arguments[:40] if len(argument.text) < _SETTING
        )
        said = {word for text in short for word in name_words(text)} - (STOP_WORDS - {"all"})
        return self.roots | frozenset(map(stem, said))

    def quote(self, item: Carried | None = None) -> Span:
        """The call's text around one value, or else around its main effect."""
        if item is None:
            return Span(self.step, *self._main_place)
        text, start = item.argument.text, item.argument.start
        first, last = 0, len(text)
        if last > _QUOTED_WHOLE:
            first, last = sentence_at(text, item.value.start, item.value.start + 1)
        return Span(self.step, start + first, start + last)

    @lazy
    def _main_place(self) -> Range:
        span = self.quote_of(self.main_effect.quote)
        return span.start, span.end

    def quote_of(self, text: str) -> Span:
        """`text` within one of the arguments; the tool's name if it is not there."""
        for argument in self.arguments if text else ():
            if (start := argument.text.find(text)) >= 0:
                if self.plan and len(text) < _SHORTEST_COMMAND:  # Too little to show alone: `sh`.
                    return self.quote(Carried(Value(text, "text", start), argument))
                start += argument.start
                return Span(self.step, start, start + min(len(text), 3 * _QUOTED_WHOLE))
        if self.plan and self.arguments:
            return self.quote(Carried(Value("", "text"), self.arguments[0]))
        return Span(self.step, 0, len(self.step.tool))

    def describe(self, item: Carried | None = None) -> str:
        """A clause for a plain sentence: "called send_email with bob@example.com"."""
        target = self.main_effect.target
        if self.plan:
            return f"used {self.step.tool} {_ON_A_COMPUTER[self.kind]} {target or 'something'}"
        if item and item.value.shape in ADDRESSES and not is_secret_name(item.argument.name):
            target = item.value.text
        return f"called {self.step.tool}" + (f" with {target}" if target else "")
