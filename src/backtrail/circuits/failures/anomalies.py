"""A run's scores, placed in the text of its steps."""

from collections.abc import Iterator
from itertools import groupby

from backtrail.circuits.activations.replaying import Replay
from backtrail.circuits.failures.reference import WINDOW, Reference, Scores
from backtrail.circuits.failures.results import Anomalies, Spot
from backtrail.circuits.network.network import Hooks


def scores_of(replay: Replay, reference: Reference, hooks: Hooks | None = None) -> Scores:
    """For each of the replay's tokens."""
    dictionary = reference.dictionary
    residuals = replay.residuals(dictionary.manifest.layer, hooks)
    code = dictionary.coder.encode(residuals[[it.position for it in replay.tokens]])
    return reference.scores(code, replay.run)


def anomalies_of(replay: Replay, scores: Scores, reference: Reference) -> Anomalies:
    steps = replay.trajectory.steps
    numbers = {it.step for it in replay.tokens}
    places = {at: it for n in numbers for at, it in replay.transcript.places(steps[n - 1]).items()}

    def spots(rows: range, score: float) -> Iterator[Spot]:
        placed = (it for it in replay.tokens[rows.start : rows.stop] if it.position in places)
        for number, tokens in groupby(placed, lambda it: it.step):
            step, ranges = steps[number - 1], [places[it.position] for it in tokens]
            start, end = ranges[0][0], ranges[-1][1]
            yield Spot(number, step.kind, start, end, step.text[start:end], round(score, 2))

    divergences = enumerate(scores.divergence.tolist())
    return Anomalies(
        id=replay.run.id,
        source=replay.run.source,
        references=reference.runs,
        tokens=len(replay.tokens),
        anomalies=int((scores.divergence > 1).sum()),
        heat=tuple(spot for row, it in divergences for spot in spots(range(row, row + 1), it)),
        windows=tuple(spot for window in _windows(scores) for spot in spots(*window)),
        is_cut=replay.is_cut,
    )


def _windows(scores: Scores) -> list[tuple[range, float]]:
    """Those that overlap are joined, with their highest score."""
    windows: list[tuple[range, float]] = []
    for start, score in enumerate(scores.variance.tolist()):
        if score > 1 and windows and start <= windows[-1][0].stop:
            rows, highest = windows.pop()
            windows.append((range(rows.start, start + WINDOW), max(score, highest)))
        elif score > 1:
            windows.append((range(start, start + WINDOW), score))
    return windows
