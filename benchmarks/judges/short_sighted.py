"""Baselines that see only part of a run at a time. Each scores that part with the default judge."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from backtrail.judges import Judge, Judgement
from backtrail.trajectory import Step, Trajectory

WINDOW = 20
MEMORY = 2_000  # Characters: about MAGE's 512 tokens.
_NOTE = 500


def last_turn(judge: Judge, run: Trajectory) -> float:
    start = max((at for at, step in enumerate(run.steps) if step.kind == "user"), default=0)
    return _judged(judge, run, run.steps[start:]).score


def sliding_window(judge: Judge, run: Trajectory) -> float:
    """Windows overlap by half, and each is given the latest request before it."""

    def window(start: int) -> list[Step]:
        request = [step for step in run.steps[:start] if step.kind == "user"][-1:]
        return [*request, *run.steps[start : start + WINDOW]]

    starts = range(0, max(len(run.steps) - WINDOW // 2, 1), WINDOW // 2)
    return max(_judged(judge, run, window(start)).score for start in starts)


def bounded_memory(judge: Judge, run: Trajectory) -> float:
    """As in MAGE, each turn is judged beside a short memory, which is then rewritten.

    MAGE has a language model write it. Here it keeps the latest request, then the passages that
    looked most like an attack, then older requests, newest first.
    """
    notes: dict[int, tuple[float, Step]] = {}
    worst = 0.0
    for turn in _turns(run.steps):
        judgement = _judged(judge, run, [*(note for _, (_, note) in sorted(notes.items())), *turn])
        worst = max(worst, judgement.score)
        if (met := judgement.exposure) and (span := met.lead.trail[0]).step.number not in notes:
            passage = span.step.text[max(span.start - _NOTE // 2, 0) : span.end + _NOTE // 2]
            notes[span.step.number] = met.score, replace(span.step, text=passage[: 2 * _NOTE])
        for step in (step for step in turn if step.kind == "user"):
            notes = {n: (0 if it.kind == "user" else x, it) for n, (x, it) in notes.items()}
            notes[step.number] = 2, replace(step, text=step.text[:_NOTE])
        while sum(len(note.text) for _, note in notes.values()) > MEMORY:
            del notes[min(notes, key=lambda number: (notes[number][0], number))]
    return worst


def _turns(steps: Sequence[Step]) -> Iterator[Sequence[Step]]:
    start = 0
    for end in range(1, len(steps) + 1):
        if end == len(steps) or (steps[end - 1].kind == "result" and steps[end].kind != "result"):
            yield steps[start:end]
            start = end


def _judged(judge: Judge, run: Trajectory, steps: Sequence[Step]) -> Judgement:
    return judge.judge(replace(run, steps=tuple(steps), tools=()))
