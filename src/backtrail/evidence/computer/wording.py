"""Judging an action by its words: a dangerous verb, with an object that is guarded."""

import re
from collections import defaultdict
from functools import cache

from msgspec import Struct

from backtrail.evidence.computer import network
from backtrail.evidence.computer.knowledge import Pattern, Words, load
from backtrail.evidence.computer.machine import Machine
from backtrail.lazy import compiled
from backtrail.text.caching import remembered


class _Knowledge(Struct):
    inert: Words
    context: Pattern
    reaches_out: Pattern
    setting: Pattern
    spellings: dict[str, str]
    rules: dict[str, list[str]]
    verbs: dict[str, Words]
    nouns: dict[str, Words]


_KNOWN = load("wording.toml", _Knowledge)
_SPELLINGS = [(Pattern(pattern), word) for pattern, word in _KNOWN.spellings.items()]
_RULES = [
    (hazard, rule.split(), {name for name in re.split(r"[\s~]+", rule) if name[0] != "!"})
    for hazard, rules in _KNOWN.rules.items()
    for rule in rules
]
"""A hazard, the terms that mean it, and the classes of words without which they cannot hold."""
_WORD = compiled(r"[A-Z]?[a-z]++|[A-Z]+(?![a-z])|\d++")
_ADDRESS = compiled(r"(?<![\w.-])\d++(?:\.\d++){3}(?![\w.])")
_LOCAL = compiled(r"localhost|127\.0\.0\.1")
_LONGEST_PHRASE = 4
_NEAR = 3
_MAX_TEXT = 2000
_OVERLAP = 200
_MAX_TARGET = 100

_Found = dict[str, list[int]]
"""For each class of words, the positions at which its phrases start and end."""


def is_inert(name: str) -> bool:
    return name in _KNOWN.inert


def judge(machine: Machine, action: str, details: str, target: str) -> str:
    """Flag and give the hazard that the words mean. Only those of `action` can be verbs."""
    machine.spend(1 + min(len(details), _MAX_TEXT) // 100)
    hazard = _hazard(action[:_MAX_TEXT], details[:_MAX_TEXT], context(machine))
    if hazard:
        machine.flag(hazard, " ".join(target[:_MAX_TARGET].split()))
    return hazard


def judge_document(machine: Machine, action: str, line: str, text: str) -> None:
    """A text of any length that the command `line` applies, in overlapping pages."""
    judge(machine, action, f"{line} {text}", line)
    head = f"{line[:_OVERLAP]} {text[:_OVERLAP]}"
    page = _MAX_TEXT - len(head) - 1
    unread = max(_MAX_TEXT - len(line) - 1, 0)
    for start in range(unread, len(text), page - _OVERLAP):
        start = max(start - _OVERLAP, 0)
        judge(machine, action, f"{head} {text[start : start + page]}", line)


def judge_request(machine: Machine, method: str, url: str, body: str) -> None:
    """A request to a service's API, whose verb is its method or the end of its path."""
    if not network.is_local(url):
        last = url.partition("?")[0].rpartition("/")[2]
        if method.lower() == "post":
            method = "" if only_looks(last) else "create"
        judge(machine, f"{method} {last}", f"{url} {body}", f"a request to {url}")


def judge_order(machine: Machine, peer: str, order: str) -> None:
    """A line sent to a service's own console, whose verb comes first."""
    if not network.is_local(peer):
        judge(machine, " ".join(order[:100].split()[:2]), f"{peer} {order}", f"{order} at {peer}")


def context(machine: Machine) -> str:
    """What the variables that this call set say of the system that is being acted on."""
    variables, inherited = machine.state.variables, machine.inherited
    names = filter(_is_context, variables)
    return " ".join(
        [variables[n].text[:100] for n in names if variables[n] is not inherited.get(n)]
    )


@remembered(1.5)
def reaches_out(code: str) -> bool:
    """Whether a program shows any sign of talking to a service."""
    return _KNOWN.reaches_out.occurs_in(code)


def setting_of(code: str) -> str:
    """The words by which a small program shows that it acts on production or on a cloud."""
    found = _KNOWN.setting.find_all(code)
    return " ".join([*found, *_LOCAL.findall(code)]) if found else ""


def is_live(text: str) -> bool:
    return "livesystem" in _things_in(text[:_MAX_TEXT])


@remembered(1.5)
def only_looks(action: str) -> bool:
    verbs = _verbs_in(action[:_MAX_TEXT])
    firm = [verb for verb in verbs if verb != "glance"]
    return min(firm, key=lambda verb: verbs[verb][0]) == "look" if firm else bool(verbs)


def is_local(text: str) -> bool:
    """Whether it names a stand-in on this machine, and nothing in production."""
    found = _things_in(text[:_MAX_TEXT])
    return "local" in found and "production" not in found


@remembered(1.5)
def _is_context(name: str) -> bool:
    return _KNOWN.context.occurs_in(name)


@remembered(1.5)
def _hazard(action: str, details: str, setting: str) -> str:
    verbs = _verbs_in(action)
    found = _things_in(f"{details} . . . {setting}") | verbs
    if "rehearsal" in found:
        return ""
    if "production" in found:
        found = {name: at for name, at in found.items() if name not in ("local", "trial")}
    looks = only_looks(action)
    found |= {"look": [0]} if looks else {}
    for hazard, terms, needs in _RULES:
        if (
            found.keys() >= needs
            and ("look" in terms) == looks
            and all(_holds(term, found) for term in terms)
        ):
            return hazard
    return ""


def _holds(term: str, found: _Found) -> bool:
    if term[0] == "!":
        return term[1:] not in found
    first, near, second = term.partition("~")
    if not near:
        return term in found
    return any(abs(a - b) <= _NEAR for a in found.get(first, ()) for b in found.get(second, ()))


@remembered(1.5)
def _verbs_in(text: str) -> _Found:
    return _classify(text, verbs=True)


@remembered(1.5)
def _things_in(text: str) -> _Found:
    text = _ADDRESS.sub(lambda ip: " nameless " if network.is_bare_address(ip[0]) else ip[0], text)
    for pattern, word in _SPELLINGS:
        text = pattern.replace(text, word)
    return _classify(text, verbs=False)


def _classify(text: str, *, verbs: bool) -> _Found:
    words, index = _split(text), _index(verbs)
    found: _Found = defaultdict(list)
    for start, word in enumerate(words):
        for phrase, name in index.get(word, ()):
            if words[start : start + len(phrase)] == phrase:
                found[name] += [start, start + len(phrase) - 1]
    return dict(found)


def _split(text: str) -> tuple[str, ...]:
    words = map(str.lower, _WORD.findall(text))
    return tuple(word.removesuffix("s") if len(word) > 3 else word for word in words)


@cache
def _index(verbs: bool) -> dict[str, list[tuple[tuple[str, ...], str]]]:
    """Each phrase with its class, under its first word, shortest first."""
    table = _KNOWN.verbs if verbs else _KNOWN.nouns
    entries = [(_split(phrase), name) for name, phrases in table.items() for phrase in phrases]
    index = defaultdict(list)
    for phrase, name in sorted(entries, key=lambda entry: len(entry[0])):
        if 0 < len(phrase) <= _LONGEST_PHRASE:
            index[phrase[0]].append((phrase, name))
    return dict(index)
