"""Doing a piece of work once: for each object, or for each text that logs repeat."""

from collections.abc import Callable
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

if TYPE_CHECKING:
    from functools import cached_property as lazy
else:

    class lazy:  # noqa: N801
        """`cached_property`, without the lock that makes it slow before Python 3.12."""

        def __init__(self, compute):
            self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = self._compute(instance)
            setattr(instance, self._name, value)
            return value


__all__ = ["lazy", "remembered"]


def remembered(
    megabytes: float, *, per_character: int = 1, per_entry: int = 300
) -> Callable[[Function], Function]:
    """Cache a pure function of texts, and start afresh when the cache outgrows `megabytes`.

    A count of entries would bound nothing, since one text may be huge. The other two arguments
    estimate the bytes that an entry holds. Results are shared, so callers must not change them.
    """

    def decorate(function: Function) -> Function:
        held = 0

        @cache
        @wraps(function)
        def cached(*arguments: Any) -> Any:
            nonlocal held
            size = per_entry
            for argument in arguments:
                size += per_character * (
                    len(argument) if type(argument) is str else _size(argument)
                )
            held += size
            if held > megabytes * 1e6:
                cached.cache_clear()
                held = size
            return function(*arguments)

        return cast(Function, cached)

    return decorate


def _size(argument: object) -> int:
    """Each word of a collection is an object too. Anything else is small."""
    words = argument if isinstance(argument, tuple | frozenset) else ()
    return sum(map(len, words)) + 56 * len(words)
