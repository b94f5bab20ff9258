"""Caches that outlive a run, and so are bounded by size rather than by a number of entries."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

_ENTRY = 100
"""What an entry is taken to weigh, in characters, besides the text of its arguments."""


def remembered(characters: int = 500_000) -> Callable[[F], F]:
    """Cache a function of text, and start afresh when its arguments add up to this much."""

    def decorate(function: F) -> F:
        held = 0

        @cache
        @wraps(function)
        def cached(*arguments: object, **options: object) -> object:
            nonlocal held
            weight = _ENTRY
            for argument in arguments:
                weight += len(argument) if isinstance(argument, str) else 0
            held += weight
            if held > characters:
                cached.cache_clear()
                held = weight
            return function(*arguments, **options)

        return cast(F, cached)

    return decorate
