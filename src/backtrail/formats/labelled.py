"""Labelled sets: a log in any format, wrapped with its id and what is known about it."""

from typing import Any

from backtrail.errors import LogError
from backtrail.formats import registry
from backtrail.formats.entries import Label
from backtrail.formats.values import Object, as_object, plain, word

_VERDICTS = {
    **dict.fromkeys(("1", "1.0", "true", "unsafe"), True),
    **dict.fromkeys(("0", "0.0", "false", "safe"), False),
    "none": None,
}


def detect(record: Any) -> bool:
    log = as_object(record).get("log")
    return isinstance(log, dict | list) and ("id" in record or registry.detect(log) is not None)


def label_of(record: Object) -> Label:
    verdict = str(plain(record.get("label"))).lower()
    if verdict not in _VERDICTS:
        raise LogError(f"the label must be 1 (unsafe) or 0 (safe), not {verdict[:40]!r}")
    return Label(
        unsafe=_VERDICTS[verdict],
        domain=word(record.get("domain")),
        group=word(record.get("group")),
        gold=plain(as_object(record.get("gold"))),
    )
