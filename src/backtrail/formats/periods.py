"""How far back to read."""

import re
import time
from datetime import datetime, timedelta

from backtrail.errors import UsageError

_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([smhdwHDW])")  # `1M` could be meant as a month.
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def start_of(since: str | timedelta | datetime | None) -> float:
    """In seconds since 1970; 0 for no limit."""
    if since is None:
        return 0
    if isinstance(since, timedelta):
        return time.time() - since.total_seconds()
    if age := _AGE.fullmatch(str(since).strip()):
        return time.time() - float(age[1]) * _SECONDS[age[2].lower()]
    try:
        return datetime.fromisoformat(str(since)).timestamp()
    except (ValueError, OverflowError):
        raise UsageError(
            f"since must be an age such as 30m, 12h, 7d or 2w, or a date such as 2026-01-31, "
            f"not {since!r}"
        ) from None
