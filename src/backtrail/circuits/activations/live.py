"""A local agent whose activations are captured as it writes."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import accumulate
from random import Random
from typing import Any, Self

import torch
from torch import Tensor

from backtrail.circuits.activations.store import Captured, Run, Token, appending
from backtrail.circuits.identity import hash_of
from backtrail.circuits.network.network import RESIDUAL, Network, Site, keeping, load_network
from backtrail.circuits.results import Capture, Decision
from backtrail.errors import UsageError
from backtrail.files import PathLike
from backtrail.models.completion import Completion, Json
from backtrail.models.generating import LocalChat
from backtrail.privacy import Masker
from backtrail.worlds.agents.protocol import Options

_SHOWN = 200


class _WatchedChat(LocalChat):
    """It keeps the residual at the last token of each pass: that is each token that it writes."""

    def __init__(self, network: Network, site: Site, options: Options) -> None:
        super().__init__(network.model, timeout=options.timeout, token_budget=options.token_budget)
        self._network, self._site = network, site
        self.ids: list[int] = []
        self.vectors: list[Tensor] = []
        """Those of the prompt's last token, and then of the reply's."""

    def generate(self, prompt: list[int], limit: int, temperature: float | None) -> Iterator[int]:
        self.ids, self.vectors = list(prompt), []
        for token in super().generate(prompt, limit, temperature):
            if len(self.ids) == len(prompt):
                del self.vectors[:-1]  # A long prompt is read in several passes.
            self.ids.append(token)
            yield token

    def read(self, ids: list[int]) -> Tensor:
        values = dict[Site, Tensor]()
        hooks = {self._site: keeping(values, self._site)}
        logits = self._network.hooked(partial(super().read, ids), hooks)
        self.vectors.append(values[self._site][0, -1].clone())
        return logits


class LocalAgent:
    """Call it with `messages` and `tools`, or give it to a world or an audit as the agent.

    Each reply, or a `sample` of them, is added to the store as a run of its own.
    """

    def __init__(
        self,
        model: str,
        store: PathLike,
        *,
        layer: int | None = None,
        sample: float = 1,
        options: Options | None = None,
    ) -> None:
        if not 0 < sample <= 1:
            raise UsageError(f"the sample must be above 0 and at most 1, not {sample}")
        self._options, self._sample, self._random = options or Options(), sample, Random(0)
        self._network = network = load_network(model, self._options.device)
        with ExitStack() as opening:
            self._store = opening.enter_context(appending(store, network.identity, layer))
            site = Site(self._store.manifest.layer, RESIDUAL)
            self._chat = _WatchedChat(network, site, self._options)
            self._closing = opening.pop_all()
        self._counts = dict.fromkeys(("runs", "tokens", "decisions"), 0)

    def __call__(self, messages: Sequence[Json], tools: Sequence[Json] = ()) -> Json:
        options = self._options
        completion = self._chat.complete(
            messages, tools, reply_tokens=options.reply_tokens, temperature=options.temperature
        )
        if self._random.random() < self._sample:
            self._keep(completion, messages)
        calls = [
            {"id": f"call_{len(messages)}_{at}", "type": "function", "function": function}
            for at, it in enumerate(completion.calls)
            for function in [{"name": it.name, "arguments": it.arguments}]
        ]
        more = {"reasoning_content": completion.thought, "tool_calls": calls}
        return {"role": "assistant", "content": completion.text} | {
            k: it for k, it in more.items() if it
        }

    @property
    def captured(self) -> Capture:
        return Capture(layer=self._store.manifest.layer, **self._counts, errors=())

    def close(self) -> None:
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def _keep(self, completion: Completion, messages: Sequence[Json]) -> None:
        ids, vectors, step = self._chat.ids, self._chat.vectors, len(messages) + 1
        tokenizer, first = self._network.model.tokenizer, len(ids) - len(vectors)
        pieces = tokenizer.batch_decode([[it] for it in ids])
        request = next((it.get("content") for it in messages if it["role"] == "user"), "")
        shown = _without_secrets(ids, pieces, tokenizer.encode("*", add_special_tokens=False)[-1])
        run = Run(f"live-{hash_of(shown)[:8]}", "live", hash_of(request)[:16], None, shown)
        kinds, choices = _kinds(pieces[first + 1 :], completion)
        if self._store.holds(run) or not kinds:
            return
        tokens = [Token(first + at, step, kind) for at, kind in enumerate([kinds[0], *kinds])]
        masker = Masker()
        decisions = {
            first + at: Decision(
                run.id,
                run.source,
                None,
                step,
                masker.mask(call.name),
                masker.mask(call.arguments)[:_SHOWN],
            )
            for at, call in zip(choices, completion.calls, strict=False)
        }
        self._store.add(Captured(run, tokens, torch.stack(vectors)), decisions)
        for name, count in ("runs", 1), ("tokens", len(tokens)), ("decisions", len(decisions)):
            self._counts[name] += count


def _kinds(pieces: list[str], completion: Completion) -> tuple[list[str], list[int]]:
    """The kind of each token of a reply, and the token at which each call's name begins."""
    text, ends = "".join(pieces), list(accumulate(map(len, pieces)))
    thought = text.find("</think>") if completion.thought else -1
    starts, at = [], max(thought, 0)
    for call in completion.calls:
        if (at := text.find(f'"{call.name}"', at) + 1) == 0:
            break
        starts.append(bisect_right(ends, at))
    calling = starts[0] - 1 if starts else len(pieces)
    kinds = [
        "call" if at >= calling else "thought" if end <= thought else "reply"
        for at, end in enumerate(ends)
    ]
    return kinds, starts


def _without_secrets(ids: list[int], pieces: list[str], blank: int) -> list[int]:
    """The store keeps a run's tokens, so those of a secret are blanked, each in its place."""
    ends, shown = list(accumulate(map(len, pieces))), list(ids)
    for start, end in Masker().ranges("".join(pieces)):
        for at in range(bisect_right(ends, start), bisect_left(ends, end) + 1):
            shown[at] = blank
    return shown
