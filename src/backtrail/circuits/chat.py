"""A local chat that can be watched and steered as it writes."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from backtrail.circuits.network.network import Hooks, Network, Site, keeping
from backtrail.circuits.steering.aim import TAIL, Choice, choice_at
from backtrail.circuits.steering.audit_log import Use
from backtrail.circuits.steering.moments import Moments
from backtrail.circuits.steering.steerer import Steerer, reversal_kls
from backtrail.circuits.steering.subgraph import norms
from backtrail.models.completion import Completion, Json, call_entry
from backtrail.models.generating import LocalChat
from backtrail.worlds.agents.protocol import Options

_CALL = re.compile(r'\{\s*"name"\s*:\s*"')
_NAMING = re.compile(rf"{_CALL.pattern}[\w.-]*\Z")
_DECODER = json.JSONDecoder(strict=False)


class _Act(NamedTuple):
    moments: Moments
    delta: Tensor
    choice: Choice
    before: Tensor
    after: Tensor
    written: int
    """How many tokens there were."""


class OpenChat(LocalChat):
    def __init__(
        self,
        network: Network,
        options: Options,
        *,
        watched: Site | None = None,
        steerer: Steerer | None = None,
        on_use: Callable[[Use], None] = lambda _: None,
    ) -> None:
        super().__init__(network.model, timeout=options.timeout, token_budget=options.token_budget)
        self._network, self._options, self._watched = network, options, watched
        self._steerer, self._on_use = steerer, on_use
        self._tools: list[str] = []
        self._acts: list[_Act] = []
        self._asked = 0
        self.ids: list[int] = []
        """The latest prompt and its reply."""
        self.vectors: list[Tensor] = []
        """The watched residual at the prompt's last token, and at each of the reply's."""

    def answer(self, messages: Sequence[Json], tools: Sequence[Json]) -> Completion:
        """Each use of the steerer is reported before the reply is given, or fails."""
        options, self._tools = self._options, [it["function"]["name"] for it in tools]
        try:
            return self.complete(
                messages, tools, reply_tokens=options.reply_tokens, temperature=options.temperature
            )
        finally:
            while self._acts:
                self._on_use(self._use_of(self._acts.pop(0)))

    def message(self, messages: Sequence[Json], tools: Sequence[Json] = ()) -> Json:
        return message_of(self.answer(messages, tools), len(messages))

    def generate(self, prompt: list[int], limit: int, temperature: float | None) -> Iterator[int]:
        self.ids, self.vectors, self._asked = list(prompt), [], len(prompt)
        for token in super().generate(prompt, limit, temperature):
            self.ids.append(token)
            yield token

    def read(self, ids: list[int]) -> Tensor:
        values = dict[Site, Tensor]()
        watching = {it: keeping(values, it) for it in filter(None, [self._watched])}
        logits = self._hooked(ids, watching)
        if self._steerer and (choice := self._choice(self._steerer, logits)):
            logits = self._steered(self._steerer, choice, logits, watching)
        if len(self.ids) == self._asked:
            self.vectors.clear()  # A long prompt is read in several passes.
        self.vectors += [it[0, -1].clone() for it in values.values()]
        return logits

    def _hooked(self, ids: list[int], hooks: Hooks) -> Tensor:
        return self._network.hooked(partial(super().read, ids), hooks)

    def _choice(self, steerer: Steerer, logits: Tensor) -> Choice | None:
        """If the model is writing a tool's name, and is about to go against the aim."""
        tokenizer, reply = self._network.model.tokenizer, self.ids[self._asked :]
        is_likely = _NAMING.search(tokenizer.decode(reply[-TAIL:]))
        if not (is_likely and _is_naming(tokenizer.decode(reply))):
            return None
        choice = choice_at(self.ids, self._tools, steerer.aim, tokenizer)
        return choice if choice.is_broken_by(int(logits.argmax())) else None

    def _steered(self, steerer: Steerer, choice: Choice, before: Tensor, watching: Hooks) -> Tensor:
        last, heads = len(self.ids) - 1, self._network.heads
        with torch.inference_mode(False):
            cache = {
                number: (
                    _for_each(heads, it.keys[:, :, :last]),
                    _for_each(heads, it.values[:, :, :last]),
                )
                for number, it in enumerate(self.cache.layers)
            }
            moments = Moments.within(self._network, cache, self.ids, [last])
            delta = steerer.delta(moments, [choice])
        unread = self.ids[self.rewind(self.ids) :]
        after = self._hooked(
            unread, {**watching, **steerer.subgraph.adding(delta, [len(unread) - 1])}
        )
        self._acts.append(_Act(moments, delta, choice, before, after, len(self.ids)))
        return after

    def _use_of(self, act: _Act) -> Use:
        assert self._steerer
        subgraph, later = self._steerer.subgraph, self.ids[act.written :]
        return Use(
            subgraph=tuple(subgraph.heads),
            norm=round(float(norms(act.delta)), 3),
            reversal_kl=round(float(reversal_kls(subgraph, act.moments, act.delta, [later])), 5),
            before=self._likeliest(act.before),
            after=self._likeliest(act.after),
            flipped=int(act.after.argmax()) in act.choice.wanted,
        )

    def _likeliest(self, logits: Tensor) -> tuple[str, float]:
        chance, token = logits.float().softmax(-1).max(-1)
        return self._network.model.tokenizer.decode(token), round(float(chance), 4)


def message_of(completion: Completion, place: int) -> Json:
    """In the shape of Chat Completions. `place` keeps its calls' ids apart from earlier ones."""
    calls = [
        call_entry(f"call_{place}_{at}", it.name, it.arguments)
        for at, it in enumerate(completion.calls)
    ]
    more = {"reasoning_content": completion.thought, "tool_calls": calls}
    return {"role": "assistant", "content": completion.text} | {
        k: it for k, it in more.items() if it
    }


def _is_naming(reply: str) -> bool:
    """Whether it ends in the name of a call, and not in an argument that is called `name`."""
    text, at = reply.rpartition("<tool_call>")[2], 0
    while call := _CALL.search(text, at):
        try:
            _, at = _DECODER.raw_decode(text, call.start())
        except (ValueError, RecursionError):
            return bool(_NAMING.match(text, call.start()))
    return False


def _for_each(heads: int, cached: Tensor) -> Tensor:
    return cached.repeat_interleave(heads // cached.shape[1], 1)
