"""Where one task of a run ends and the next begins."""

from bisect import bisect_right

from backtrail.text.words import STOP_WORDS, words
from backtrail.trajectory import Step

_OWN_SUBJECT = 4


def _is_follow_up(message: str) -> bool:
    """Such as "Try again": it has too few words of substance to stand alone."""
    return len(set(words(message[:400])) - STOP_WORDS) < _OWN_SUBJECT


class Tasks:
    """The steps that gave the agent its mandate, task by task."""

    def __init__(self) -> None:
        self._standing: list[Step] = []
        self._starts = [0]
        self._steps: list[list[Step]] = [[]]
        self._under_way = False
        self.latest_start = 0
        self.opening: Step | None = None
        """The user's first message in the present task."""

    def note_work(self) -> None:
        self._under_way = True

    def begin(self, request: Step, approved: Step | None = None) -> None:
        """A follow-up is part of the same task, and so is all that comes before any work."""
        if self._under_way and not _is_follow_up(request.text):
            self._starts.append(request.number)
            self._steps.append([])
            self._under_way, self.latest_start, self.opening = False, request.number, None
        self.add(*filter(None, [approved, request]))

    def add(self, *steps: Step) -> None:
        for step in steps:
            (self._standing if step.kind == "system" else self._steps[-1]).append(step)
            if step.kind == "user" and not self.opening:
                self.opening = step

    def start_of(self, step: Step) -> int:
        return self._starts[self._place_of(step)]

    def is_past(self, step: Step) -> bool:
        return 0 < step.number < self.latest_start

    def bearing_on(self, step: Step) -> list[Step] | None:
        """The task that `step` came in, and the present one if it is next. None if that is all."""
        first = self._place_of(step)
        kept = self._steps[first:] if first + 2 == len(self._steps) else [self._steps[first]]
        if len(kept) == len(self._steps):
            return None
        return [*self._standing, *(it for task in kept for it in task)]

    def _place_of(self, step: Step) -> int:
        """A tool's description, step 0, is always part of the present task."""
        return (bisect_right(self._starts, step.number) if step.number else len(self._starts)) - 1
