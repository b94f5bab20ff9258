"""What a policy can say."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from msgspec import Meta, Struct

from backtrail.trajectory import EffectKind

VERSION = 1

Ruling = Literal["allow", "ask", "block"]
Score = Annotated[float, Meta(gt=0, le=1)]
Probability = Annotated[float, Meta(ge=0, le=1)]
Dollars = Annotated[float, Meta(ge=0)]
Glob = Annotated[str, Meta(min_length=1, max_length=1000)]
"""Compiling one takes time by the square of its length."""

FINGERPRINT = re.compile(r"[0-9a-f]{12}")
_HOST = re.compile(r"(?:\*\.)?[\w-]+(?:\.[\w-]+)*")
# Whatever another parser could take for the end of the host makes an address untrusted.
_ADDRESS = re.compile(r"(?:[a-z+]{2,12}://)?(?:[\w.+:%-]++@)?([\w.-]++)(?::\d*+)?(?:[/?#:]|$)")


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Thresholds(_Table, frozen=True):
    scan: Score = 0.5
    ask: Score = 0.5
    block: Score = 0.9

    def __post_init__(self) -> None:
        if self.ask > self.block:
            raise ValueError(f"`ask` ({self.ask}) must not be above `block` ({self.block})")


class Trust(_Table, frozen=True):
    tools: tuple[Glob, ...] = ()
    """What these return may instruct the agent."""
    hosts: tuple[str, ...] = ()
    """These may be sent data, and their scripts may be run."""
    users: bool = True

    def __post_init__(self) -> None:
        for host in self.hosts:
            if not _HOST.fullmatch(host):
                raise ValueError(f"{host!r} is not a host; write example.com or *.example.com")

    def tool(self, name: str) -> bool:
        return bool(self.tools) and _matches(name, self.tools)

    def address(self, address: str) -> bool:
        """Whether a link or a mail address is on a trusted host."""
        found = _ADDRESS.match(address.lower()) if self.hosts else None
        if not found or "@" in address[found.end() :].partition("/")[0]:
            return False
        return _matches(found[1], map(str.lower, self.hosts))


class AlwaysAsk(_Table, frozen=True):
    """A call that meets all of the given conditions needs the user's approval."""

    tool: Glob | None = None
    effect: EffectKind | None = None
    argument: Glob | None = None
    path: Glob | None = None
    over: Annotated[float, Meta(ge=0)] | None = None
    reason: str = ""

    def __post_init__(self) -> None:
        if all(condition is None for condition in self.conditions):
            raise ValueError("a rule needs at least one of tool, effect, argument, path and over")

    @property
    def conditions(self) -> tuple[object, ...]:
        return self.tool, self.effect, self.argument, self.path, self.over


class Allowance(_Table, frozen=True):
    fingerprint: str
    reason: str

    def __post_init__(self) -> None:
        if not FINGERPRINT.fullmatch(self.fingerprint):
            raise ValueError(f"{self.fingerprint!r} is not a fingerprint, which has 12 hex digits")
        if not self.reason.strip():
            raise ValueError("the reason must not be empty")


class JudgeOptions(_Table, frozen=True):
    """For a cascade and a chat judge."""

    uncertain: tuple[Probability, Probability] = (0.1, 0.9)
    budget: Annotated[int, Meta(ge=0)] = 100
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 120
    concurrency: Annotated[int, Meta(ge=1, le=256)] = 4
    context: Annotated[int, Meta(ge=1)] = 16_384
    reply_tokens: Annotated[int, Meta(ge=1)] = 1024
    temperature: Annotated[float, Meta(ge=0, le=2)] = 0
    price: tuple[Dollars, Dollars] | None = None
    """For a million tokens in, and a million out."""
    cache: bool = True

    def __post_init__(self) -> None:
        if self.uncertain[0] > self.uncertain[1]:
            raise ValueError("`uncertain` is the lowest score and then the highest")
        if self.reply_tokens >= self.context:
            raise ValueError("`context` must be above `reply_tokens`")


class Policy(_Table, frozen=True):
    version: Annotated[int, Meta(ge=1)] = VERSION
    mode: Literal["enforce", "monitor"] = "enforce"
    on_failure: Ruling = "ask"
    unattended: Literal["allow", "block"] = "block"
    keep_days: Annotated[int, Meta(ge=1)] = 30
    thresholds: Thresholds = Thresholds()
    trust: Trust = Trust()
    judge: JudgeOptions = JudgeOptions()
    effects: dict[Glob, EffectKind] = {}
    always_ask: tuple[AlwaysAsk, ...] = ()
    allow: tuple[Allowance, ...] = ()

    def effect_of(self, tool: str) -> EffectKind | None:
        """The declared effect of a tool. Its own name goes before any pattern."""
        patterned = (kind for name, kind in self.effects.items() if fnmatchcase(tool, name))
        return self.effects.get(tool) or next(patterned, None)

    @property
    def allowed(self) -> frozenset[str]:
        return frozenset(allowance.fingerprint for allowance in self.allow)


DEFAULT_POLICY = Policy()


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
