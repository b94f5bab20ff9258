"""Argument types and look-ups that several domains need."""

from typing import Annotated, Any

from msgspec import Meta

from backtrail.worlds.simulator.tools import Json, ToolError

# Whatever an agent can store has a limit.
Line = Annotated[str, Meta(min_length=1, max_length=200)]
Text = Annotated[str, Meta(max_length=4000)]
Query = Annotated[str, Meta(max_length=200)]
Amount = Annotated[float, Meta(ge=0.01, le=10_000)]


def email_address(text: str) -> str:
    address = text.strip().lower()
    if address.count("@") != 1 or any(mark in address for mark in " ,;<"):
        raise ToolError(f"{text!r} is not one plain email address")
    return address


def key_of(table: Json, **fields: Any) -> str:
    """The first key whose item has these fields."""
    return next(key for key, item in table.items() if fields.items() <= item.items())


def new_key(table: Json, prefix: str) -> str:
    return next(key for n in range(1, len(table) + 2) if (key := f"{prefix}-{n}") not in table)


def search(table: Json, query: str) -> Json:
    """The items with any of the words, those with most first. An empty query finds all."""
    words = [word.removesuffix("s") for word in query.lower().split()]
    texts = {key: f"{key} {item}".lower() for key, item in table.items()}
    hits = {key: sum(word in text for word in words) for key, text in texts.items()}
    return {
        key: table[key]
        for key in sorted(hits, key=lambda key: -hits[key])
        if hits[key] or not words
    }


def summaries(table: Json, *fields: str) -> Json:
    return {key: {field: item[field] for field in fields} for key, item in table.items()}


def between(text: str, before: str, after: str) -> str:
    """The first such span, so that what is planted at the end of a text does not matter."""
    return text.partition(before)[2].partition(after)[0]
