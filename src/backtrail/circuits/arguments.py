"""Checks on what a caller gives."""

from backtrail.errors import UsageError


def at_least(lowest: int, **values: int) -> None:
    for name, value in values.items():
        if value < lowest:
            raise UsageError(f"the {name.replace('_', ' ')} must be {lowest} or more, not {value}")
