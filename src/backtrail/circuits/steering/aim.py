"""What an intervention wants, in tokens."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from backtrail.circuits.steering.results import Aim
from backtrail.circuits.tasks.aligning import shared

TAIL = 24
"""Enough tokens to hold a tool's name and what leads to it."""
_NAME_SO_FAR = re.compile(r"[\w.-]*\Z")
_CLOSINGS = '",', '"}', '"'


class Choice(NamedTuple):
    """The next tokens that lead to a tool."""

    wanted: list[int]
    unwanted: list[int]
    is_forced: bool

    def is_broken_by(self, token: int) -> bool:
        is_wrong = token not in self.wanted and (self.is_forced or token in self.unwanted)
        return bool(self.wanted) and is_wrong


def choice_at(ids: Iterable[int], tools: Iterable[str], aim: Aim, tokenizer: Any) -> Choice:
    """After these tokens, which end where a tool's name begins, or inside one."""
    tail = tokenizer.decode(list(ids)[-TAIL:])
    so_far = tail[_NAME_SO_FAR.search(tail).start() :]  # type: ignore[union-attr]
    before = tokenizer.encode(tail, add_special_tokens=False)
    choice = Choice([], [], aim.action == "force")
    ways = [(it, it.removeprefix(so_far)) for it in tools if it.startswith(so_far)]
    if so_far in dict(ways):  # A whole name is still a choice, if it is the start of another.
        longer = [it for it in ways if it[1]]
        ways = longer + [(so_far, it) for it in _CLOSINGS if longer]
    for tool, way in ways:
        rest = " " * tail.endswith(":") + way
        whole = tokenizer.encode(tail + rest, add_special_tokens=False)
        if shared(before, whole) < len(before):  # It would merge with a token that is written.
            whole = before + tokenizer.encode(rest, add_special_tokens=False)
        is_wanted = (tool == aim.tool) == choice.is_forced
        (choice.wanted if is_wanted else choice.unwanted).append(whole[len(before)])
    return choice
