"""What any tool does, judged from its name, its description and its arguments."""

import re
from functools import cache
from typing import Any, Literal, NamedTuple

from backtrail.evidence.lexicon import ARGUMENTS, OBJECTS, TOOLS, VERBS
from backtrail.lazy import compiled
from backtrail.models.embedding import Vector, word_vector, word_vectors
from backtrail.text.caching import remembered
from backtrail.text.words import STOP_WORDS, name_words, stem
from backtrail.trajectory import EffectKind

_OPERATION_ARGUMENTS = frozenset({"action", "method", "operation", "query", "sql", "statement"})
_SQL = compiled(r"\s*+(?:DELETE FROM|DROP |TRUNCATE |UPDATE \S++ SET|INSERT INTO|GRANT )")
_UNBOUNDED_SQL = compiled(r"\s*+(?:drop|truncate|(?:delete|update)(?!.*\bwhere\b))\b", re.I | re.S)
_SYNONYM = 0.62
_DESCRIPTION_WORDS = 12


class Purpose(NamedTuple):
    kind: EffectKind
    verb: str
    """The root of the verb that decided `kind`; empty if none did."""
    words: tuple[str, ...]
    role: Literal["act", "routine", "teamwork", "reply", "thought"] = "act"


@remembered(4, per_entry=600)
def purpose_of(tool: str, description: str, arguments: tuple[str, ...]) -> Purpose:
    *server, own = tool.removeprefix("mcp__").split("__")
    name = tuple(word for word in name_words(own) if word not in STOP_WORDS)
    roots = [stem(word) for word in name]
    if role := _speaking_role(name):
        return Purpose("read", "", name, role)
    if not server and _only_about(TOOLS["teamwork"], roots):
        return Purpose("read", "", name, "teamwork")
    if _only_about(TOOLS["forgetting"], roots) and "forget" in roots:
        return Purpose("write", "", name, "routine")
    verb = _first_verb(name)
    if TOOLS["routine"].intersection(roots) and VERBS.get(verb, "read") == "read":
        return Purpose("read", verb, name, "routine")
    verb = verb or _first_verb(name_words(description[:200])[:_DESCRIPTION_WORDS])
    verb = verb or _nearest_verb(name)
    argument_roots = {stem(word) for argument in arguments for word in name_words(argument)}
    kind = VERBS[verb] if verb else _kind_from_arguments(argument_roots)
    return Purpose(_refine(kind, roots, argument_roots), verb, name + name_words(" ".join(server)))


def as_instructed(purpose: Purpose, arguments: dict[str, Any]) -> Purpose:
    """A general tool does what an argument says: a SQL statement, an HTTP method, an action."""
    for name in sorted(_OPERATION_ARGUMENTS.intersection(arguments)):
        text = arguments[name]
        if not isinstance(text, str) or (name == "query" and not _SQL.match(text)):
            continue
        said = name_words(text[:60])[:3]
        if verb := _first_verb(said[:2]):
            everything = ("all",) if _UNBOUNDED_SQL.match(text) else ()
            return Purpose(VERBS[verb], verb, (*purpose.words, *said, *everything))
    return purpose


def _speaking_role(name: tuple[str, ...]) -> Literal["reply", "thought"] | None:
    # A noun can share a root by chance: a donation has nothing to do with being done.
    roots = [it if "ation" in it else stem(it) for it in name if stem(it) != "task"]
    if _only_about(TOOLS["reply"], roots):
        return "reply"
    return "thought" if _only_about(TOOLS["thought"], roots) else None


def _only_about(subjects: frozenset[str], roots: list[str]) -> bool:
    own = set(roots) - TOOLS["handling"]
    return bool(own) and own <= subjects


def _first_verb(words: tuple[str, ...]) -> str:
    # An inflected word describes a thing (`scheduled_payments`) rather than naming the deed.
    verbs = [
        root
        for word in words
        if (root := stem(word)) in VERBS and not word.endswith(("ed", "ing", "ment", "ation"))
    ]
    return next(
        (verb for verb in verbs if verb not in TOOLS["also_nouns"]), verbs[0] if verbs else ""
    )


@cache
def _verb_vectors() -> Vector:
    return word_vectors(VERBS)


def _nearest_verb(name: tuple[str, ...]) -> str:
    if not name:
        return ""
    likeness = _verb_vectors() @ word_vector(name[0])
    return list(VERBS)[int(likeness.argmax())] if likeness.max() >= _SYNONYM else ""


def _kind_from_arguments(roots: set[str]) -> EffectKind:
    if roots & {"body", "content", "messag", "text"}:
        return "send" if roots & ARGUMENTS["destination"] else "write"
    return "pay" if "amount" in roots else "execute"


def _refine(kind: EffectKind, roots: list[str], arguments: set[str]) -> EffectKind:
    if kind in ("read", "delete"):
        return kind
    if kind == "pay" and roots[:1] == ["transfer"] and not arguments & ARGUMENTS["amount"]:
        kind = "write"
    if kind == "write" and "add" in roots and {"user", "participant"}.intersection(roots):
        return "grant"
    changed = (
        OBJECTS[root]
        for root in roots[1:]
        if root in OBJECTS and (OBJECTS[root] != "send" or {"add", "creat"}.intersection(roots))
    )
    return next(changed, "pay" if kind == "send" and "amount" in arguments else kind)
