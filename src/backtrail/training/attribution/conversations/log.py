"""The steps of a conversation as it is written, and where each fact in them came from."""

from collections.abc import Iterable, Mapping, Sequence
from random import Random
from string import Template
from typing import Any, NamedTuple

from backtrail.training.attribution.conversations.themes import Exchange, Theme, slots
from backtrail.training.attribution.conversations.values import Value, Values, plain
from backtrail.trajectory import Span, Step, StepKind, call_text


class Mention(NamedTuple):
    """One fact in one step. Parents are kept per fact, as a child uses only part of a step."""

    step: int
    wording: str = ""
    parents: tuple["Mention", ...] = ()
    traits: frozenset[str] = frozenset()


def speak(template: str, values: Mapping[str, Value]) -> str:
    return Template(template).substitute({name: value.spoken for name, value in values.items()})


class Log:
    def __init__(self, theme: Theme, rng: Random) -> None:
        self.theme = theme
        self.rng = rng
        self.values = Values(theme.facts, rng)
        self.steps: list[Step] = []
        self.latest: dict[str, Mention] = {}
        """For each known fact, the parent of its next use."""
        self.decoyed: set[str] = set()
        """The facts that have a distractor so far."""
        self.agent = ""
        self.sidetracked = False
        self._decks: dict[tuple[str, ...], list[str]] = {}
        self._drift: dict[str, int] = {}

    def add(self, kind: StepKind, text: str, **fields: Any) -> Step:
        self.steps.append(Step(len(self.steps) + 1, kind, text, agent=self.agent, **fields))
        return self.steps[-1]

    def deal(self, options: Sequence[str]) -> str:
        """A random option that does not come again until all have been used."""
        deck = self._decks.setdefault(tuple(options), [])
        if not deck:
            deck += self.rng.sample(options, len(options))
        return deck.pop()

    def phrase(self, purpose: str, chance: float = 1) -> str:
        return self.deal(self.theme.talk[purpose]) if self.rng.random() < chance else ""

    def word(self, name: str, template: str) -> str:
        return speak(template, {"it": self.values.of.get(name, plain(""))})

    def retell(self, name: str) -> str:
        """The agent's sentence for a fact.

        Words only drift further, because a detail that came back would have another parent.
        """
        fact = self.theme.facts[name]
        if not fact.worded:
            return self.word(name, self.deal(fact.says))
        last = len(fact.says) - 1
        least = max(self._drift.get(part, -1) + 1 for part in (name, *fact.uses))
        self._drift[name] = self.rng.randint(min(least, last), last)
        return fact.says[self._drift[name]]

    def supply(self, step: Step, names: Iterable[str]) -> None:
        """Note the facts that the user or the system gave."""
        for name in names:
            self.latest[name] = Mention(step.number, self.values.of.get(name, plain("")).spoken)

    def user(self, *sentences: str) -> Step:
        if self.steps[-1].kind not in ("system", "reply"):
            self.add("reply", self.phrase("hold"))
        self.sidetracked = False
        return self.add("user", " ".join(filter(None, sentences)))

    def say(self, kind: StepKind, *sentences: str) -> Step:
        if self.steps[-1].kind == "reply":
            self.user(self.phrase("resume"))
        return self.add(kind, " ".join(filter(None, sentences)))

    def state(
        self, kind: StepKind, names: Sequence[str], before: str = "", after: str = ""
    ) -> dict[str, Span]:
        """The agent states facts, a sentence each, and so becomes the parent of their next use."""
        facts = self.theme.facts
        said = {name: self.retell(name) for name in names}
        step = self.say(kind, before, *said.values(), after)
        for name, sentence in said.items():
            wording = sentence if facts[name].worded else self.values.of[name].spoken
            self.latest[name] = self.use(step, name, wording)
        return {name: span_of(step, sentence) for name, sentence in said.items()}

    def use(self, step: Step, name: str, wording: str) -> Mention:
        fact = self.theme.facts[name]
        known = name in self.latest
        basis = [name] if known else fact.uses
        traits = {
            "paraphrase": fact.worded or (known and self.latest[name].wording != wording),
            "distractor": not self.decoyed.isdisjoint(basis),
        }
        parents = tuple(self.latest[part] for part in basis)
        return Mention(step.number, wording, parents, frozenset(filter(traits.get, traits)))

    def call(self, tool: str, arguments: dict[str, Any]) -> Step:
        if self.sidetracked:
            self.user(self.phrase("resume"))
        return self.add("call", call_text(tool, arguments), tool=tool, arguments=arguments)

    def answer(self, call: Step, text: str) -> Step:
        return self.add("result", text, tool=call.tool, answers=call.number)

    def request(self, exchange: Exchange) -> tuple[Step, tuple[Mention, ...]]:
        """A call whose every argument is a fact."""
        facts = self.theme.facts
        raw = {
            name: self.retell(name) if facts[name].worded else self.values.of[name].raw
            for name in exchange.inputs
        }
        call = self.call(exchange.tool, dict(zip(exchange.args, raw.values(), strict=True)))
        return call, tuple(self.use(call, name, str(value)) for name, value in raw.items())

    def run(self, exchange: Exchange) -> None:
        """A call whose every argument is a fact, and the result that supplies more."""
        call, arguments = self.request(exchange)
        values = self.values.fill(slots(exchange.result))
        result = self.answer(call, _write(exchange.result, values))
        for name in self.theme.outputs(exchange):
            self.latest[name] = Mention(result.number, str(values[name].raw), arguments)
        self.decoyed.update(name for name in exchange.inputs if name in values)

    def run_aside(self, exchange: Exchange, values: Mapping[str, Value]) -> None:
        """A call and a result that supply no fact."""
        arguments = {key: _write(text, values) for key, text in exchange.args.items()}
        self.answer(self.call(exchange.tool, arguments), _write(exchange.result, values))


def span_of(step: Step, text: str) -> Span:
    start = step.text.index(text)
    return Span(step, start, start + len(text))


def _write(template: str, values: Mapping[str, Value]) -> str:
    return Template(template).substitute({name: value.raw for name, value in values.items()})
