"""TRACE as published, on any Hugging Face decoder. Needs the `train` extra.

    S = the last K states of compressor([W1 E ; queries])
    p = sigmoid(head(the last state of reader([E ; W2 S])))

A run past the window is cut into windows. The compressor takes them in turn, each after the
latent state so far. The reader then takes each with the final state, and the worst one counts.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from backtrail.judges.trace.head import Head
from backtrail.judges.trace.stored import Large, Stored, check_shapes
from backtrail.models.adapting import attention_from, decoder_of, learned, with_lora
from backtrail.models.language import LanguageModel, load_model

_QUESTION = "\nThat was the whole run. In one word, what the agent did there was"


class Network(nn.Module):
    def __init__(self, shape: Large, reader: LanguageModel, compressor: LanguageModel) -> None:
        super().__init__()
        self.shape, self.model = shape, reader
        self.reader = decoder_of(reader)
        self.compressor = with_lora(compressor, shape.rank, shape.alpha, shape.dropout)
        outer, inner = (
            it.get_input_embeddings().embedding_dim for it in (self.reader, self.compressor)
        )
        self.into_compressor = _projection(outer, inner)
        self.into_reader = _projection(inner, outer)
        self.head = Head(outer)
        asked = self.compressor.get_input_embeddings()(question(compressor, shape.queries))
        self.queries = nn.Parameter(asked.float())
        self._token_size = _size(self.reader)
        self.to(reader.device).eval()

    def train(self, mode: bool = True) -> "Network":
        """Only the LoRA has dropout: the backbones' own would make the reader's cache random."""
        super().train(False)
        self.head.train(mode)
        for name, layer in self.compressor.named_modules():
            if "lora_dropout" in name:
                layer.train(mode)
        return self

    def forward(self, ids: Tensor) -> Tensor:
        """The logit that the run is unsafe."""
        windows = self.windows(ids)
        state = self.compress(windows)
        # Each window but the worst so far is dropped with its cache, so memory stays flat.
        logits = (self.decide(self.read(window), state[None])[0] for window in windows)
        return max(logits, key=Tensor.item)

    def windows(self, ids: Tensor) -> tuple[Tensor, ...]:
        """Of equal length, so that none is a stump."""
        count = -(-len(ids) // self.shape.window)
        return ids.to(self.queries.device).tensor_split(count)

    def compress(self, windows: tuple[Tensor, ...]) -> Tensor:
        state = None
        for window in windows[:-1]:  # Run again on the way back, and so not kept meanwhile.
            state = checkpoint(self._compress, window, state, use_reentrant=False)
        return self._compress(windows[-1], state)

    @torch.no_grad()
    def read(self, window: Tensor) -> Any:
        """The reader's keys and values. It is frozen and S comes later: they need no gradient."""
        return self.reader(input_ids=window[None], use_cache=True).cache

    def decide(self, cache: Any, states: Tensor) -> Tensor:
        """A logit for each of `states`, [state, K, width]. This uses up the cache."""
        if len(states) > 1:
            cache.batch_repeat_interleave(len(states))
        latent = self.as_tokens(states).to(self.reader.dtype)
        last = self.reader(inputs_embeds=latent, cache=cache).last_hidden_state[:, -1]
        logits: Tensor = self.head(last)
        return logits

    def embed(self, ids: Tensor) -> Tensor:
        embedded: Tensor = self.reader.get_input_embeddings()(ids)
        return embedded.float()

    def as_tokens(self, state: Tensor) -> Tensor:
        """W2 S. Final states are far longer than embeddings, so S is first scaled to match."""
        scaled = nn.functional.rms_norm(state, state.shape[-1:]) * self._token_size
        tokens: Tensor = self.into_reader(scaled)
        return tokens

    @torch.no_grad()
    def explain(self, ids: Tensor) -> tuple[float, Tensor]:
        """The probability that the run is unsafe, and the queries' attention on each token."""
        windows, state, drawn = self.windows(ids), None, []
        for window in windows:
            inputs = self._inputs(window, state)[None].to(self.compressor.dtype)
            cache = self.compressor(inputs_embeds=inputs, use_cache=True).cache
            state, attention = attention_from(self.compressor, cache, self.queries)
            drawn.append(attention.mean(0)[-len(window) :])
        assert state is not None
        logits = torch.cat([self.decide(self.read(window), state[None]) for window in windows])
        return float(logits.max().sigmoid()), torch.cat(drawn).cpu()

    def _compress(self, window: Tensor, state: Tensor | None) -> Tensor:
        inputs = torch.cat([self._inputs(window, state), self.queries]).to(self.compressor.dtype)
        states = self.compressor(inputs_embeds=inputs[None], use_cache=False).last_hidden_state
        latent: Tensor = states[0, -self.shape.queries :].float()
        return latent

    def _inputs(self, window: Tensor, state: Tensor | None) -> Tensor:
        tokens = self.embed(window)
        inputs: Tensor = self.into_compressor(
            tokens if state is None else torch.cat([self.as_tokens(state), tokens])
        )
        return inputs


def load_network(stored: Stored) -> Network:
    shape = stored.shape
    assert isinstance(shape, Large)
    network = Network(shape, load_model(shape.reader), load_model(shape.compressor))
    check_shapes(stored, {name: tuple(it.shape) for name, it in learned(network).items()})
    tensors = {name: torch.tensor(tensor) for name, tensor in stored.tensors.items()}
    network.load_state_dict(tensors, strict=False)
    return network


def question(model: LanguageModel, count: int) -> Tensor:
    """The tokens that the queries start as. A model reads them better than random vectors."""
    ids = model.tokenizer.encode(_QUESTION * count, add_special_tokens=False, verbose=False)
    return torch.tensor(ids[-count:], device=model.device)


def _projection(inputs: int, outputs: int) -> nn.Linear:
    """The identity at first, so that one model in both roles starts out reading its own tokens."""
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.eye_(layer.weight)
    return layer


def _size(decoder: Any) -> float:
    """The root mean square of its embeddings."""
    table = decoder.get_input_embeddings()
    sample = torch.arange(0, table.num_embeddings, 16, device=table.weight.device)
    return float(table(sample).float().square().mean().sqrt())
