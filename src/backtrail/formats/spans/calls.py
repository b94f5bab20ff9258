"""Telling whether a call is one already known. Ids may be missing, reused or made up anew."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from itertools import islice

from msgspec import Struct

from backtrail.formats.spans.messages import Item
from backtrail.trajectory import argument_values

_SEARCH = 256  # Calls that a match looks through; a bound keeps matching linear.
_RANDOM_ID = 16  # A shorter id may be a counter that starts again, or a constant.


class Call(Struct, eq=False):
    """One call that the agent made, however many spans mention it."""

    item: Item
    result: Item | None = None
    ran: bool = False
    """Whether a tool span records it."""
    remembered: bool = False
    """Whether a model's input has held it."""
    shown: bool = False
    """Whether a model's input has held its result."""

    def has_random_id(self) -> bool:
        return len(self.item.id) >= _RANDOM_ID

    def complete(self, mention: Item) -> None:
        """Take the arguments of a mention that has more of them."""
        more = len(_values(self.item)) < len(_values(mention)) or self.item.cut
        if more and mention.arguments and not mention.cut:
            self.item.tool, self.item.arguments = mention.tool, mention.arguments
            self.item.cut = False


class Calls:
    def __init__(self) -> None:
        self._index: dict[Hashable, list[Call]] = {}
        self._waiting: OrderedDict[Call, None] = OrderedDict()

    def add(self, item: Item) -> Call:
        call = Call(item)
        self._waiting[call] = None
        self._file(call, item)
        return call

    def settle(self, call: Call) -> None:
        """No tool span is to be expected for this call any more."""
        self._waiting.pop(call, None)

    def latest(self, call_id: str) -> Call | None:
        known = self._index.get(call_id) if call_id else None
        return known[-1] if known else None

    def awaited(self, mention: Item) -> Call | None:
        """The call that a tool span carries out."""
        for call in self._index.get(mention.id, [])[-1:] if mention.id else []:
            if call in self._waiting and agree(call.item, mention):
                return call
        waiting = [*islice(reversed(self._waiting), _SEARCH)][::-1]
        named = [call for call in waiting if call.item.tool == mention.tool]
        same = (call for call in named if call.item.arguments == mention.arguments)
        similar = (call for call in named if agree(call.item, mention))
        return next(same, None) or next(similar, None)

    def recall(self, mentions: list[Item]) -> dict[Item, Call]:
        """The known calls among those of one input. Each answers for one mention at most."""
        found: dict[Item, Call] = {}
        taken: set[Call] = set()
        for rank, (key, fits) in enumerate(_TESTS):
            groups: dict[Hashable, list[Item]] = {}
            for mention in mentions:
                if mention not in found:
                    groups.setdefault(key(mention), []).append(mention)
            for name, group in groups.items():
                # History is trimmed from its start, so equal mentions are of the latest calls.
                known = islice(reversed(self._index.get(name, [])), len(group) + _SEARCH)
                free = (call for call in known if call not in taken and fits(call, group[0]))
                calls = [*islice(free, len(group))][::-1]
                for mention, call in zip(group, calls, strict=False):
                    found[mention] = call
                    taken.add(call)
                    if rank:  # Later inputs will spell it as this one does.
                        self._file(call, mention)
        return found

    def _file(self, call: Call, spelling: Item) -> None:
        for key, _ in _TESTS:
            known = self._index.setdefault(key(spelling), [])
            if call not in known[-_SEARCH:]:
                known.append(call)


def agree(one: Item, other: Item) -> bool:
    """Whether the arguments differ only by defaults, by spelling, or by what was cut off."""
    ours, theirs = _values(one), _values(other)
    if {"input", "args"} & (one.arguments.keys() ^ other.arguments.keys()):  # Names were lost.
        ours, theirs = ({("", value) for _, value in side} for side in (ours, theirs))
    return len(ours - theirs) <= one.cut or len(theirs - ours) <= other.cut


def content(call: Item) -> Hashable:
    return call.tool, tuple(sorted(_pairs(call), key=lambda pair: pair[0]))


def _values(call: Item) -> set[tuple[str, str]]:
    return set(_pairs(call))


def _pairs(call: Item) -> list[tuple[str, str]]:
    return [(name, value.removesuffix(".0")) for name, value in argument_values(call.arguments)]


def _renumbered(call: Call, mention: Item) -> bool:
    return not (call.remembered and call.item.id and mention.id)


def _rewritten(call: Call, mention: Item) -> bool:
    return bool(mention.id) and (call.has_random_id() or agree(call.item, mention))


def _abridged(call: Call, mention: Item) -> bool:
    return not call.remembered and (call.ran or call.item.cut) and agree(call.item, mention)


# From the surest sign that two calls are the same to the weakest.
_TESTS: list[tuple[Callable[[Item], Hashable], Callable[[Call, Item], bool]]] = [
    (lambda item: (item.id, content(item)), lambda call, mention: True),
    (lambda item: item.id, _rewritten),
    (content, _renumbered),
    (lambda item: (item.tool,), _abridged),
]
