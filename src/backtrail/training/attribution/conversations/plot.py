"""The course of one conversation: from the opening, along the look-ups, to a target."""

from collections.abc import Sequence
from random import Random

from backtrail.training.attribution.conversations import detours
from backtrail.training.attribution.conversations.log import Log, Mention, span_of, speak
from backtrail.training.attribution.conversations.themes import RECEIPT, REQUEST, Theme, slots
from backtrail.trajectory import Span

Ending = tuple[Span, Sequence[Mention]]
"""The target, and the facts in it."""

# Errands pad a short conversation and are left out of a long one. Lengths are in characters.
_SHORT, _LONG = 1500, 2700


class Plot:
    def __init__(self, theme: Theme, rng: Random) -> None:
        self.log = Log(theme, rng)
        self._theme = theme
        self._rng = rng
        self._keys = [lookup.inputs[0] for lookup in theme.lookups]
        self._talkative = rng.random()
        self._errands = rng.sample(theme.errands, len(theme.errands))
        self._wanted: list[str] = []
        self._untold: list[str] = []
        self._spare: list[str] = []
        self._echoed = False

    def supported(self) -> Ending:
        facts = self._theme.facts
        names = [name for name, fact in facts.items() if fact.ask]
        # A fact that joins others is twice as likely.
        names += [name for name in names if facts[name].uses]
        if self._chance(0.72):
            return self._answer(self._rng.choice(names))
        return self._rng.choice([self._look_up, self._act, self._act, self._report])()

    def invented(self) -> Ending:
        log = self.log
        question, template = self._rng.choice(self._theme.invented)
        self._lead_up([])
        self._stray()
        log.user(log.phrase("back", log.sidetracked), question)
        claim = speak(template, log.values.fill(slots(template)))
        step = log.say("reply", log.phrase("opener", 0.4), claim, log.phrase("closer", 0.5))
        return span_of(step, claim), []

    def _answer(self, name: str) -> Ending:
        log, fact = self.log, self._theme.facts[name]
        # The agent would have no cause to restate a rule that nobody had asked about.
        early = bool(fact.system) or (not fact.user and self._chance(0.3))
        self._lead_up([name], question=fact.ask if early else "")
        self._stray()
        mention = log.latest.get(name)
        if mention and log.steps[mention.step - 1].kind == "reply":
            log.user(log.phrase("back", log.sidetracked), log.phrase("again"), fact.ask)
        elif not early:
            log.user(log.phrase("back", log.sidetracked), fact.ask)
        return self._conclude(name)

    def _look_up(self) -> Ending:
        lookup = self._rng.choice(self._theme.lookups)
        self._lead_up(lookup.inputs)
        self._stray()
        call, arguments = self.log.request(lookup)
        return span_of(call, call.text), arguments

    def _act(self) -> Ending:
        self._agree()
        call, arguments = self.log.request(self._theme.action)
        asked = Mention(call.number, parents=(self.log.latest[REQUEST],))
        return span_of(call, call.text), [*arguments, asked]

    def _report(self) -> Ending:
        self._agree()
        self.log.run(self._theme.action)
        return self._conclude(RECEIPT)

    def _agree(self) -> None:
        self._lead_up([*self._theme.action.inputs, REQUEST])
        self._stray()
        if self._chance(0.5):
            self.log.say("reply", self.log.phrase("confirm"))
            self.log.user(self.log.phrase("yes"))

    def _conclude(self, name: str) -> Ending:
        log, names = self.log, self._with_spare(name)
        opener = log.phrase("opener", 0.4 if len(names) == 1 else 0)
        spans = log.state("reply", names, opener, log.phrase("closer", 0.5))
        return spans[name], [log.latest[name]]

    def _lead_up(self, goal: Sequence[str], question: str = "") -> None:
        """Everything until the agent knows what it needs for the facts of the goal."""
        log, theme = self.log, self._theme
        needs = [part for name in goal for part in (*theme.facts[name].uses, name)]
        start, stop = self._route(needs)
        self._wanted = [*self._keys[start:stop], *needs]
        self._open(self._keys[start], question)
        route = theme.lookups[start:stop]
        simple = [lookup for lookup in route if len(lookup.inputs) == 1]
        # Were the key used again, it would be unclear whether the subagent had restated it.
        free = [lookup for lookup in simple if lookup.inputs[0] not in needs]
        delegated = self._rng.choice(free) if free and self._chance(0.18) else None
        twinned = self._rng.choice(simple) if simple and self._chance(0.25) else None
        for lookup in route:
            self._prepare(lookup.inputs)
            if self._chance(0.2) and self._length() < _LONG and len(self._errands) > 1:
                self._errand()
            if lookup is delegated:
                detours.delegate(log, lookup)
            else:
                log.run(lookup)
            self._spare = [name for name in theme.outputs(lookup) if name not in self._wanted]
            if lookup is twinned:
                detours.twin(log, lookup)
        self._prepare(needs)

    def _route(self, needs: Sequence[str]) -> tuple[int, int]:
        """A stretch of the chain that yields the needed facts. The user gives its first key."""
        places = [index for index, key in enumerate(self._keys) if key in needs]
        for index, lookup in enumerate(self._theme.lookups):
            if any(n in needs and n not in self._keys for n in self._theme.outputs(lookup)):
                places += [index, index + 1]
        if places:
            return self._rng.randint(0, min(places)), max(places)
        start = self._rng.randrange(len(self._keys))
        return start, self._rng.randint(start + 1, len(self._keys))

    def _open(self, key: str, question: str) -> None:
        log, facts = self.log, self._theme.facts
        given = {name: log.word(name, fact.system) for name, fact in facts.items() if fact.system}
        rules = [*self._theme.rules, *given.values()]
        self._rng.shuffle(rules)
        log.supply(log.add("system", "\n- ".join([self._theme.role, *rules])), given)
        told = [name for name, fact in facts.items() if fact.user and name not in self._keys]
        told = [n for n in told if n in self._wanted or (n != REQUEST and self._chance(0.4))]
        self._untold = [name for name in told if self._chance(0.5)]
        self._tell([key, *(name for name in told if name not in self._untold)], after=question)

    def _tell(self, names: Sequence[str], before: str = "", after: str = "") -> None:
        sentences = [self.log.word(name, self._theme.facts[name].user) for name in names]
        self.log.supply(self.log.user(before, *sentences, after), names)

    def _prepare(self, names: Sequence[str]) -> None:
        """What happens to facts before they are used: they are told, relayed and echoed."""
        log, facts = self.log, self._theme.facts
        told = [name for name in self._untold if name in names]
        if not told and len(log.steps) > 2 and self._chance(0.3):
            told = self._untold[:1]
        if told:
            self._untold = [name for name in self._untold if name not in told]
            self._tell(told, before=log.phrase("back", log.sidetracked))
        for name in names:
            # A conclusion restates its premises, so a second one would have no clear parent.
            conclusion = facts[name].worded and facts[name].uses
            if facts[name].says and not conclusion and self._chance(self._talkative / len(names)):
                for _ in range(1 + self._chance(0.3)):
                    self._relay(name)
        ids = [name for name in names if "#" in facts[name].draw]
        if ids and not self._echoed and self._chance(0.12):
            self._echoed = True
            detours.echo(log, ids[0])

    def _relay(self, name: str) -> None:
        log = self.log
        last = log.steps[-1].kind
        if last == "thought" or (last != "reply" and self._chance(0.5)):
            log.state("reply", self._with_spare(name), after=log.phrase("hold", 0.6))
        else:
            log.state("thought", self._with_spare(name), after=log.phrase("muse", 0.6))

    def _with_spare(self, name: str) -> list[str]:
        """A fact, often beside one that nothing will depend on."""
        names = [name, self._spare.pop()] if self._spare and self._chance(0.5) else [name]
        return self._rng.sample(names, len(names))

    def _stray(self) -> None:
        """Errands right before the target, so that the nearest turn is seldom its parent."""
        if self._chance(0.75 if self._length() < _LONG else 0.3):
            self._errand()
        while self._errands and self._length() < _SHORT:
            self._errand()

    def _errand(self) -> None:
        detours.errand(self.log, self._errands.pop(), self._wanted if self._chance(0.4) else [])

    def _length(self) -> int:
        return sum(len(step.text) for step in self.log.steps)

    def _chance(self, probability: float) -> bool:
        return self._rng.random() < probability
