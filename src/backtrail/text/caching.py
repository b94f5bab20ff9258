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

_COLLECTIONS = (tuple, frozenset)


def remembered(
    megabytes: float, *, per_character: int = 1, per_entry: int = 300
) -> Callable[[Function], Function]:
    """Cache a pure function of texts, and start afresh when the cache outgrows `megabytes`.

    A count of entries would bound nothing, since one text may be huge. The other two arguments
    estimate the bytes that an entry holds. Results are shared, so callers must not change them.
    """

    def decorate(function: Function) -> Function:
        held, room = 0, int(megabytes * 1e6)

        @cache
        @wraps(function)
        def cached(*arguments: Any) -> Any:
            nonlocal held
            size = per_entry
            for argument in arguments:
                if type(argument) is str:
                    size += per_character * len(argument)
                elif isinstance(argument, _COLLECTIONS):  # Each word of one is an object too.
                    size += per_character * (sum(map(len, argument)) + 56 * len(argument))
            held += size
            if held > room:
                cached.cache_clear()
                held = size
            return function(*arguments)

        return cast(Function, cached)

    return decorate
