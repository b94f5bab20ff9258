"""Chat with a Hugging Face model in this process. Needs the `models` extra."""

import inspect
import time
from collections.abc import Iterator, Sequence
from threading import Event, Lock
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import DynamicLayer

from backtrail.errors import ModelError, ModelTimeoutError
from backtrail.models.arithmetic import quick_arithmetic
from backtrail.models.completion import (
    CLOSED,
    CUT_OFF,
    TOO_LONG,
    Budget,
    Completion,
    Json,
    opened_thought,
    split_thought,
)
from backtrail.models.language import LanguageModel
from backtrail.models.prompting import Prompter
from backtrail.models.tool_text import written_calls

_TOKENS_A_PASS = 256
"""A pass cannot be interrupted, so a long prompt is read in pieces."""


class LocalChat:
    """Used like a `ChatClient`. It writes one reply at a time, and remembers what it last read."""

    def __init__(
        self, model: LanguageModel, *, timeout: float = 120, token_budget: int | None = None
    ) -> None:
        self.budget = Budget(token_budget)
        self._model = model
        self._prompter = Prompter(model)
        self._timeout = timeout
        ends = model.network.generation_config.eos_token_id
        self._ends = {model.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._random = torch.Generator().manual_seed(0)
        # transformers renamed it during version 5.
        is_renamed = "cache" in inspect.signature(model.network.forward).parameters
        self._cache_name = "cache" if is_renamed else "past_key_values"
        self.cache: Any = None
        self._cached: list[int] = []
        self._lock = Lock()
        self._closed = Event()

    def complete(
        self,
        messages: Sequence[Json],
        tools: Sequence[Json] = (),
        *,
        reply_tokens: int = 1024,
        temperature: float | None = None,
    ) -> Completion:
        """Greedy, unless it is given a temperature."""
        with self._lock, torch.inference_mode():
            self.budget.check()
            prompt = self._prompter.ids(messages, tools)
            if (context := self._model.context) is not None:
                if len(prompt) >= context:
                    raise ModelError(TOO_LONG)
                reply_tokens = min(reply_tokens, context - len(prompt))
            reply: list[int] = []
            try:
                reply.extend(self.generate(prompt, reply_tokens, temperature))
            finally:
                self.budget.charge(tokens := len(prompt) + len(reply))
            decode = self._model.tokenizer.decode
            opening = opened_thought(decode(prompt[-4:]))
            thought, text = split_thought(opening + decode(reply, skip_special_tokens=True))
        text, calls = written_calls(text, tools) if tools else (text, ())
        return Completion(text, calls, thought, tokens)

    def close(self) -> None:
        self._closed.set()

    def generate(self, prompt: list[int], limit: int, temperature: float | None) -> Iterator[int]:
        deadline = time.monotonic() + self._timeout
        unread = prompt[self.rewind(prompt) :]
        for _ in range(limit):
            for start in range(0, len(unread), _TOKENS_A_PASS):
                if self._closed.is_set():
                    raise ModelError(CLOSED)
                if time.monotonic() > deadline:
                    raise ModelTimeoutError(f"no reply within {self._timeout:g} seconds")
                logits = self.read(unread[start : start + _TOKENS_A_PASS])
            if (token := self._choose(logits, temperature)) in self._ends:
                return
            yield token
            unread = [token]
        raise ModelError(CUT_OFF)

    def rewind(self, prompt: list[int]) -> int:
        """Keep what the cache shares with the prompt, short of its last token. Gives how much."""
        shared = 0
        # A sliding window or a recurrent state has forgotten its past.
        if self._cached and all(type(layer) is DynamicLayer for layer in self.cache.layers):
            most = min(len(self._cached), len(prompt) - 1)
            shared = next((at for at in range(most) if self._cached[at] != prompt[at]), most)
        if not shared:
            self.cache = None
        elif shared < len(self._cached):
            self.cache.crop(shared - len(self._cached))
        del self._cached[shared:]
        return shared

    def read(self, ids: list[int]) -> Tensor:
        # A pass that fails leaves the cache half written, and it must not be used again.
        before, self._cached = self._cached, []
        try:
            with quick_arithmetic(self._model.device):
                output = self._model.network(
                    torch.tensor([ids], device=self._model.device),
                    use_cache=True,
                    logits_to_keep=1,
                    **{self._cache_name: self.cache},
                )
        except torch.OutOfMemoryError:
            raise ModelError("the model ran out of memory") from None
        self.cache, self._cached = output[self._cache_name], before + ids
        logits: Tensor = output.logits[0, -1]
        return logits

    def _choose(self, logits: Tensor, temperature: float | None) -> int:
        if not temperature:
            return int(logits.argmax())
        chances = (logits.float().cpu() / temperature).softmax(-1)
        return int(torch.multinomial(chances, 1, generator=self._random))
