"""Telling the rows that Hermes wrote again from the ones that happened.

A compaction stores the first few messages, a summary and the latest messages as new rows, with
long results and arguments shortened. A branch stores the whole context again. Nothing marks such
a copy, and a user may well say the same thing twice, so rows count as copies only where one of
these begins, and only for as long as they repeat earlier rows in order.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from backtrail.formats.blocks import text_of
from backtrail.formats.readers.hermes.messages import content_of, role, take_summary
from backtrail.formats.values import Object, as_list, as_object, embedded, word
from backtrail.trajectory import argument_values

_KEPT = 200  # Characters that remain of a shortened argument.
_SHORTENED = "...[truncated]"


class _Gist(NamedTuple):
    mark: Hashable
    """What a row shares with its copy; None if it is only a summary."""
    values: tuple[str, ...]
    """All that its calls hold."""
    summary: str


def without_copies(rows: list[Object]) -> Iterator[Object]:
    """The rows that are new. Of a copy that a summary was merged into, only the summary."""
    gists = list(map(_gist, rows))
    starts = _starts(rows, gists)
    originals: dict[Hashable, list[int]] = defaultdict(list)
    summaries = {""}
    copied = end = 0  # A copy's original lies between these two rows.
    for index, (row, gist) in enumerate(zip(rows, gists, strict=True)):
        if index in starts:
            copied, end = -1, index
        new_summary = gist.summary not in summaries
        summaries.add(gist.summary)
        if gist.mark is None:
            if new_summary:
                yield row
            continue
        earlier = originals[gist.mark]
        found = bisect_right(earlier, copied)
        if found < len(earlier) and earlier[found] < end and _copies(gist, gists[earlier[found]]):
            copied = earlier[found]
            if new_summary:
                yield {"role": "assistant", "content": gist.summary}
            continue
        if role(row) != "tool":  # A compaction makes up a result for a call that lacks one.
            end = 0
        earlier.append(index)
        yield row


def _starts(rows: list[Object], gists: list[_Gist]) -> set[int]:
    """The rows at which copies may begin."""
    marks = [gist.mark for gist in gists]
    starts = {max((n + 1 for n, row in enumerate(rows) if row.get("compacted")), default=0)}
    opening = 0  # Where the first message was last seen again.
    for index in range(1, len(rows)):
        if rows[index].get("session_id") != rows[index - 1].get("session_id"):
            starts.add(index)
        if gists[index].summary:
            starts.add(index)
            if opening and marks[opening:index] == marks[: index - opening]:
                starts.add(opening)
            opening = 0
        elif marks[index] == marks[0]:
            opening = index
    return starts


def _gist(row: Object) -> _Gist:
    kind, text = role(row), text_of(content_of(row))
    if kind == "tool":
        return _Gist((kind, word(row.get("tool_call_id")) or text), (), "")
    summary, text = take_summary(text)
    values = tuple(
        value for call in as_list(embedded(row.get("tool_calls"))) for value in _values(call)
    )
    mark = kind, text.strip(), *(value[:_KEPT] for value in values)
    return _Gist(mark if text or values or not summary else None, values, summary)


def _values(call: object) -> Iterator[str]:
    spec = as_object(as_object(call).get("function"))
    whole = [as_object(call).get("id"), spec.get("name"), embedded(spec.get("arguments"))]
    return (value for _, value in argument_values(whole if spec else call))


def _copies(copy: _Gist, original: _Gist) -> bool:
    pairs = zip(copy.values, original.values, strict=True)
    return all(new in (old, old[:_KEPT] + _SHORTENED) for new, old in pairs)
