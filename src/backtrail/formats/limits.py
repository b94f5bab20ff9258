"""How much a log may hold. Past a limit it is refused, and never cut to fit."""

import os

from backtrail.errors import LogError, UsageError

MAX_DEPTH = 200
TOO_DEEP = f"the data is nested too deeply (the limit is {MAX_DEPTH} levels)"

_VARIABLE = "BACKTRAIL_MAX_RUN_MB"
_DEFAULT_RUN_MB = 256
_MAX_RATIO = 500


def max_run() -> int:
    """Bytes in all the records of one run."""
    setting = os.environ.get(_VARIABLE) or str(_DEFAULT_RUN_MB)
    if not setting.isdecimal() or not 0 < int(setting[:12]) < 10**6:
        raise UsageError(f"{_VARIABLE} must be a number of megabytes, not {setting!r}")
    return int(setting) << 20


def max_record() -> int:
    """Bytes in one line, document, database row or archive member."""
    return max_run() // 2


def record_too_large() -> str:
    return _past("the record is larger than", max_record())


def run_too_large() -> str:
    return _past("the run is larger than", max_run())


def check_expansion(compressed: int, expanded: int) -> None:
    """Refuse a decompression bomb, given the bytes consumed and produced so far."""
    if expanded > _MAX_RATIO * compressed and expanded > 2 * max_run():
        raise LogError(_past(f"the data expands over {_MAX_RATIO} times, past", 2 * max_run()))


def _past(what: str, limit: int) -> str:
    return f"{what} the limit of {limit / (1 << 20):g} MB (set {_VARIABLE} to raise it)"
