"""Telling new steps from those that another source, or an earlier look, has already given."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from backtrail.guard.events import NEXT_CALL, Place, Read
from backtrail.trajectory import Step


def key_of(step: Step) -> str:
    said = f"{step.kind} {step.text.strip()}".encode(errors="replace")
    return hashlib.blake2b(said, digest_size=8).hexdigest()


class Seen:
    def __init__(self) -> None:
        self.place = Place()
        """How much of the host's transcript has been read."""
        self.deferred: tuple[Step, ...] = ()
        self._in_transcript: Counter[str] = Counter()
        self._times: Counter[str] = Counter()
        self._ids: set[tuple[str, str]] = set()

    @property
    def nothing(self) -> bool:
        return not (self._times or self.deferred)

    def has(self, step: Step) -> bool:
        return key_of(step) in self._times

    def add(self, step: Step) -> None:
        self._times[key_of(step)] += 1
        self.add_id(step)

    def add_id(self, step: Step) -> None:
        if step.call_id not in ("", NEXT_CALL):
            self._ids.add((step.kind, step.call_id))

    def advance(self, read: Read) -> None:
        self._in_transcript = self._before(read)
        self._in_transcript.update(read.keys)
        self.place = read.end

    def has_id(self, step: Step) -> bool:
        return (step.kind, step.call_id) in self._ids

    def new_in_history(self, steps: Iterable[Step]) -> list[Step]:
        """Given a conversation from its start. A step is new if it occurs more often than seen."""
        return list(self._beyond(steps, Counter()))

    def new_in_transcript(self, steps: list[Step], read: Read, whole_results: bool) -> list[Step]:
        """Given the part of the transcript that follows `place`. A host's ids are unique."""
        new = {
            id(step)
            for step in self._beyond(steps, self._before(read))
            if not self._repeats(step, whole_results)
        }
        spoken = [
            n for n, it in enumerate(steps) if it.kind in ("user", "reply") and id(it) not in new
        ]
        # A remark that arrives late must not pass for the question that the user then answers.
        return [
            replace(step, kind="thought")
            if step.kind == "reply" and n < max(spoken, default=0)
            else step
            for n, step in enumerate(steps)
            if id(step) in new
        ]

    def _repeats(self, step: Step, whole_results: bool) -> bool:
        if step.kind != "result" or whole_results:
            return self.has_id(step)
        return self.has(step) and (self.has_id(step) or not step.call_id)

    def _before(self, read: Read) -> Counter[str]:
        goes_on = read.end.path == self.place.path and read.end.offset >= self.place.offset
        return self._in_transcript if goes_on else Counter()

    def _beyond(self, steps: Iterable[Step], before: Counter[str]) -> Iterator[Step]:
        here: Counter[str] = Counter()
        for step in steps:
            here[key := key_of(step)] += 1
            if before[key] + here[key] > self._times[key]:
                yield step
