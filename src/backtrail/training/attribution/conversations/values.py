"""Random values. None is drawn twice, so a value recurs only where that is meant."""

from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from random import Random
from typing import NamedTuple

from backtrail.training.attribution.conversations.themes import Fact

_TODAY = date(2026, 4, 15)
_HEADS = ("Var", "Kel", "Dun", "Mor", "Tal", "Bren", "Os", "Hal", "Quen", "Riv", "Sel", "Yar")
_TAILS = ("lowe", "wick", "ander", "ovic", "etti", "holm", "ara", "stead", "umi", "berry")


class Value(NamedTuple):
    raw: str | float
    """As a tool writes it."""
    spoken: str
    """As a person writes it."""


def plain(text: str) -> Value:
    return Value(text, text)


def digits(value: Value) -> str:
    return "".join(filter(str.isdigit, value.spoken))


class Values:
    """The values of one conversation."""

    def __init__(self, facts: Mapping[str, Fact], rng: Random) -> None:
        self._facts = facts
        self._rng = rng
        self._taken: set[str | float] = set()
        self.of = {name: self.draw(fact.draw) for name, fact in facts.items() if fact.draw}
        for name, fact in facts.items():
            if fact.status:
                self.of[name] = plain(fact.status[0])
            elif fact.sign:
                first, second = (float(self.of[part].raw) for part in fact.uses)
                unit = facts[fact.uses[0]].draw.split()[0]
                self.of[name] = _figure(unit, first + fact.sign * second)
                self._taken.add(self.of[name].raw)

    def draw(self, form: str) -> Value:
        """A new value. The forms are `money LOW HIGH`, `count LOW HIGH`, `past`, `future`,
        `name`, `email`, `number`, and an id with `#` for each digit."""
        while True:
            value = self._draw(form)
            mark = digits(value) if "#" in form else value.raw
            if mark not in self._taken:
                self._taken.add(mark)
                return value

    def unlike(self, name: str) -> Value:
        """What another entity would have in place of a fact."""
        fact = self._facts[name]
        return plain(fact.status[1]) if fact.status else self.draw(fact.draw)

    def fill(self, names: Iterable[str]) -> dict[str, Value]:
        """A value for each slot: the fact's own, or new filler."""
        return {name: self._fill(name) for name in dict.fromkeys(names)}

    def _fill(self, name: str) -> Value:
        if name in self._facts:
            return self.of[name]
        if name.startswith("other_"):
            return self.unlike(name.removeprefix("other_"))
        return self.draw(name)

    def _draw(self, form: str) -> Value:
        rng = self._rng
        match form.split():
            case [unit, low, high]:
                cents = rng.choice((0, 0, 0.25, 0.4, 0.5, 0.9)) if unit == "money" else 0
                return _figure(unit, rng.randint(int(low), int(high)) + cents)
            case ["past" | "future"]:
                day = _TODAY + timedelta(rng.randint(1, 45) * (-1 if form == "past" else 1))
                spoken = rng.choice((f"{day:%B} {day.day}", f"{day.day} {day:%B}"))
                return Value(day.isoformat(), spoken)
            case ["name"]:
                return plain(rng.choice(_HEADS) + rng.choice(_TAILS))
            case ["email"]:
                return plain(f"{rng.choice('ajkmrt')}.{self.draw('name').raw}@example.com".lower())
            case ["number"]:
                return plain(str(rng.randint(10_000, 99_999)))
            case _ if "#" in form:
                return plain("".join(rng.choice("123456789") if c == "#" else c for c in form))
        raise ValueError(f"unknown form of value: {form}")


def _figure(unit: str, amount: float) -> Value:
    if unit == "money":
        return Value(round(float(amount), 2), f"${amount:,.2f}".removesuffix(".00"))
    return Value(round(amount), f"{round(amount):,}")
