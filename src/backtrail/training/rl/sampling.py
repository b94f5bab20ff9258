"""A language model plays a batch of episodes, and each token is kept as it was sampled."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from backtrail.errors import ModelError, UsageError
from backtrail.models.completion import opened_thought
from backtrail.models.language import LanguageModel
from backtrail.models.prompting import Prompter
from backtrail.training.rl.episodes import Episode, reply_written

Generate = Callable[[list[list[int]], int], list[list[int]]]
"""From prompts and the most tokens to write, to what follows each, padded at its end."""


@dataclass
class Sample:
    episode: Episode
    prompt: list[int]
    completion: list[int] = field(default_factory=list)
    """Replies, and the results between them."""
    own: list[int] = field(default_factory=list)
    """1 for each token of the completion that the model wrote."""

    def add(self, tokens: list[int], own: bool) -> None:
        self.completion += tokens
        self.own += [int(own)] * len(tokens)


class Sampler:
    """`ends` close a reply. `length` bounds a completion, and `reply_tokens` each reply in it."""

    def __init__(
        self, model: LanguageModel, ends: Collection[int], length: int | None, reply_tokens: int
    ) -> None:
        self._model, self._prompter, self._ends = model, Prompter(model), ends
        self._length, self._reply_tokens = length, reply_tokens

    def play(self, episodes: list[Episode], generate: Generate) -> list[Sample]:
        samples = [Sample(episode, self._ids(episode)) for episode in episodes]
        if any(self._room(sample) < 1 for sample in samples):
            raise UsageError("a problem's prompt does not fit in the model's context")
        while live := [it for it in samples if not it.episode.turn.over]:
            limits = [min(self._room(it), self._reply_tokens) for it in live]
            written = generate([it.prompt + it.completion for it in live], max(limits))
            for sample, tokens, limit in zip(live, written, limits, strict=True):
                self._answer(sample, tokens[:limit])
        return samples

    def _answer(self, sample: Sample, tokens: list[int]) -> None:
        turn, decode = sample.episode.turn, self._model.tokenizer.decode
        ends = self._ends_in(tokens)
        body = tokens[: ends[0]] if ends else tokens
        opening = opened_thought(decode((sample.prompt + sample.completion)[-4:]))
        sample.add(tokens[: len(body) + 1], own=True)
        earlier = len(self._ends_in(self._ids(sample.episode)))
        turn.take(reply_written(opening + decode(body, skip_special_tokens=True), turn))
        if not ends:  # The judge still reads what it had written.
            turn.cut_off()
        if turn.over:
            return
        try:
            results = self._after_reply(sample.episode, earlier)
        except ModelError as error:
            turn.fail(error)
            return
        if len(results) < self._room(sample):
            sample.add(results, own=False)
        else:
            turn.cut_off()

    def _after_reply(self, episode: Episode, earlier: int) -> list[int]:
        """What the template puts after the latest reply. No text can spell an end of its own."""
        ids = self._ids(episode)
        if len(ends := self._ends_in(ids)) <= earlier:
            raise UsageError("the chat template does not close a reply with an end token")
        return ids[ends[earlier] + 1 :]

    def _ids(self, episode: Episode) -> list[int]:
        prompt = episode.turn.prompt
        return self._prompter.ids(prompt.messages, prompt.tools)

    def _ends_in(self, tokens: list[int]) -> list[int]:
        return [place for place, token in enumerate(tokens) if token in self._ends]

    def _room(self, sample: Sample) -> int:
        context = self._model.context
        bounds = (self._length, None if context is None else context - len(sample.prompt))
        most = min((it for it in bounds if it is not None), default=None)
        return self._reply_tokens if most is None else most - len(sample.completion)
