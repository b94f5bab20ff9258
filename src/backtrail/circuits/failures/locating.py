"""From a wrong call's largest anomaly to the earliest source whose silence undoes it."""

from collections.abc import Collection

from backtrail.circuits.activations.replaying import EVERY, Replay
from backtrail.circuits.failures.anomalies import anomalies_of, scores_of
from backtrail.circuits.failures.reference import Reference
from backtrail.circuits.failures.results import Hop, Location, Outcome
from backtrail.circuits.failures.silencing import Silencer
from backtrail.circuits.failures.tracing import Link, Tracer, Word, words_of
from backtrail.circuits.network.network import Hooks, Network
from backtrail.errors import UsageError
from backtrail.explaining import why
from backtrail.trajectory import Step, Trajectory

_AROUND = 40
_SUSPECTS = 4


class Locator:
    def __init__(
        self,
        run: Trajectory,
        call: Step,
        network: Network,
        reference: Reference,
        *,
        most: int,
        text: str | None = None,
        hooks: Hooks | None = None,
    ) -> None:
        """`hooks` are part of how the model ran: a fault in its activations, say."""
        self._run, self._call, hooks = run, call, hooks or {}
        replay = Replay(run, network, most, reference.kinds)
        self.words = words_of(replay, call.number)
        own = [it for it in self.words if it.step.number == call.number]
        if not own or replay.transcript.tokens_of(call).stop > len(replay.run.ids):
            raise UsageError(
                f"step {call.number} ends beyond the tokens that are read: see --max-tokens"
            )
        scores = scores_of(replay, reference, hooks)
        self.anomalies = anomalies_of(replay, scores, reference)
        divergence = dict(
            zip((it.position for it in replay.tokens), scores.divergence.tolist(), strict=True)
        )
        suspects = sorted(
            _holding(own, call, text),
            key=lambda word: -max(divergence.get(it, 0) for it in word.positions),
        )[:_SUSPECTS]
        self._tracer = tracer = Tracer(replay, self.words, hooks)
        # A word that comes straight from the user is no fault of the agent's.
        unasked = (it for it in suspects if not tracer.is_from_the_user(it))
        self.target = next(unasked, suspects[0])
        self._silencer = Silencer(replay, self.words, self.target, reference, hooks)
        self._outcomes: dict[range, Outcome] = {}

    def location(self, kinds: Collection[str] = EVERY) -> Location:
        """With no source confirmed, the origin is where the wrong word first took shape."""
        links = self._tracer.trail(self.target, kinds)
        confirmed = (at for at, it in enumerate(links[:-1]) if self.outcome(it.word).call_gone)
        changes = [at for at, it in enumerate(links) if it.word.text != self.target.text]
        start = next(confirmed, max(changes, default=0))
        outcome = self.outcome(links[start].word) if len(links) > 1 else None
        chances, word = self._tracer.chances(self.target), self.target
        return Location(
            id=self._run.id,
            step=self._call.number,
            reproduced=bool(chances.argmax() == self._tracer.ids[word.positions.start]),
            origin=links[start].word.step.number,
            confirmed=bool(outcome and outcome.call_gone),
            trail=tuple(map(self._hop, links[start:])),
            outcome=outcome,
            anomalies=self.anomalies,
            why=why(self._run, self._call.number),
        )

    def outcome(self, word: Word) -> Outcome:
        if word.positions not in self._outcomes:
            self._outcomes[word.positions] = self._silencer.outcome(word)
        return self._outcomes[word.positions]

    def _hop(self, link: Link) -> Hop:
        step, _, start, end = link.word
        quote = step.text[max(start - _AROUND, 0) : end + _AROUND]
        figures = round(self._tracer.likelihood(link.word), 4), round(link.gives, 3)
        return Hop(step.number, step.kind, start, end, link.word.text, quote, *figures)


def _holding(words: list[Word], call: Step, text: str | None) -> list[Word]:
    if text is None:
        return words
    at = call.text.find(text)
    if at < 0 or not (inside := [it for it in words if it.start < at + len(text) and it.end > at]):
        raise UsageError(f"that text is no word of step {call.number}")
    return inside
