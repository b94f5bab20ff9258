"""Telling new text in a model's input from text that it repeats."""

from collections import Counter, deque
from collections.abc import Hashable
from itertools import count

from backtrail.formats.spans.activity import Activity
from backtrail.formats.spans.messages import Item
from backtrail.formats.spans.smolagents import OBSERVATION

_RECENT = 32  # Texts that a prompt is searched for; a bound keeps the search linear.
_QUOTE = 60  # A shorter text could be in a prompt by chance.


class Texts:
    def __init__(self) -> None:
        self._counts: Counter[Hashable] = Counter()
        self._last: dict[Hashable, tuple[int, Activity]] = {}
        self._clock = count()
        self._recent: deque[tuple[str, Item]] = deque(maxlen=_RECENT)

    def note(self, activity: Activity, item: Item) -> None:
        self._counts[key := _key(item)] += 1
        self._last[key] = next(self._clock), activity
        if len(item.text) >= _QUOTE:
            self._recent.append((activity.span.trace, item))

    def is_new(self, item: Item, counts: Counter[Hashable]) -> bool:
        """Whether an input holds this text more often than it was said. `counts`: so far."""
        counts[key := _key(item)] += 1
        if item.cut and any(said.text.startswith(item.text) for _, said in self._recent):
            self._counts[key] = max(self._counts[key], 1)
        return counts[key] > self._counts[key]

    def is_said_again(self, activity: Activity, items: list[Item]) -> bool:
        """Whether an input ends with the user's second "yes", though the first was trimmed away."""
        item = items[-1]
        if item.kind != "user" or activity.inputs.cut or not (last := self._last.get(_key(item))):
            return False
        moment, place = last
        if len(items) > 1 and items[-2].kind in ("reply", "result"):
            return self._last.get(_key(items[-2]), last)[0] > moment
        return (place.span.trace, place.scope) != (activity.span.trace, activity.scope)

    def own_words(self, activity: Activity, item: Item) -> Item:
        """A prompt without the documents, results and replies that a template pasted into it."""
        text, kind = item.text, item.kind
        if item.kind not in ("user", "system"):
            return item
        recent = [said for trace, said in self._recent if trace == activity.span.trace]
        for said in sorted(recent, key=lambda said: -len(said.text)):
            if said.kind in ("result", "reply"):
                text = text.replace(said.text.strip(), "")
            elif said.kind == kind == "user" and _extends(text, said.text):
                text, kind = text.removeprefix(said.text), "result"
        return Item(kind, text)


def _extends(prompt: str, earlier: str) -> bool:
    """ReAct agents send one prompt again and again, with each tool's output added to its end."""
    return prompt.startswith(earlier) and "\nObservation:" in prompt[len(earlier) :]


def _key(item: Item) -> Hashable:
    """Hosts rejoin and trim a message's parts, so spacing does not count."""
    label = OBSERVATION.match(item.text) if item.kind == "result" else None
    return item.kind, "".join(item.text[label.end() if label else 0 :].split())
