"""Running any stretch of a model's layers, with hooks."""

import hashlib
import os
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from itertools import product
from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from backtrail.circuits import libraries
from backtrail.circuits.identity import Identity, hash_of
from backtrail.circuits.network import attention
from backtrail.circuits.network.anatomy import anatomy_of
from backtrail.circuits.network.attention import INPUTS, Context, Prefix, length_of
from backtrail.files import PathLike
from backtrail.models.arithmetic import quick_arithmetic
from backtrail.models.language import LanguageModel, load_model

RESIDUAL, HEADS, MLP = "residual", "heads", "mlp"
_ORDER = RESIDUAL, *INPUTS, HEADS, MLP


class Site(NamedTuple):
    """The residual is the layer's input. It and the MLP's output are [prompt, token, width].

    The others are [prompt, token, head, head's width].
    """

    layer: int
    part: str


Hook = Callable[[Tensor], Tensor]
Hooks = Mapping[Site, Hook]


class Packing(NamedTuple):
    """Several prompts, laid end to end as one."""

    positions: Tensor
    visible: Tensor


class _Host(nn.Module):
    """nnsight traces a module's forward pass, and this one's is whatever it is given."""

    def __init__(self, blocks: nn.ModuleList) -> None:
        super().__init__()
        self.blocks = blocks
        self.taps = nn.ModuleList(nn.ModuleList(nn.Identity() for _ in INPUTS) for _ in blocks)

    def forward(self, work: Callable[[], Tensor]) -> Tensor:
        return work()


class Network:
    def __init__(self, model: LanguageModel) -> None:
        self.model, self.device = model, model.device
        self.layers, self.heads = model.shape
        self._anatomy, self._base = anatomy_of(model), model.network.base_model
        self._host = _Host(getattr(self._base, self._anatomy.blocks))
        self._nnsight = libraries.nnsight()
        self._traced = self._nnsight.NNsight(self._host)
        config = model.network.config
        self.width: int = config.hidden_size
        self.context: int = min(filter(None, (model.context, getattr(config, "sliding_window", 0))))
        """Within a sliding window, its attention is like any other."""

    @cached_property
    def identity(self) -> Identity:
        """The same in any precision that holds the weights exactly, and under any name."""
        digest = hashlib.sha256(repr(sorted(self.model.tokenizer.get_vocab().items())).encode())
        for weight in self.model.network.parameters():
            digest.update(weight.detach().float().cpu().contiguous().numpy().data)
        # The whole config would change with each release of transformers.
        config, template = self.model.network.config, self.model.tokenizer.chat_template
        settings = [template, *(getattr(config, it, None) for it in self._anatomy.settings.split())]
        shape = self.layers, self.heads, self.width
        return Identity(self.model.name, digest.hexdigest(), *shape, hash_of(settings))

    def every_head(self) -> list[tuple[int, int]]:
        return list(product(range(self.layers), range(self.heads)))

    def embedded(
        self, ids: Tensor, prefix: Prefix | None = None, packing: Packing | None = None
    ) -> Tensor:
        ids = ids.to(self.device)
        return self._anatomy.embedded(self._base, ids, self._positions(ids, prefix, packing))

    def run(
        self,
        residual: Tensor,
        hooks: Hooks | None = None,
        *,
        start: int = 0,
        stop: int | None = None,
        prefix: Prefix | None = None,
        kept: Prefix | None = None,
        packing: Packing | None = None,
    ) -> Tensor:
        """From the input of layer `start` to that of `stop`. Other layers' hooks are ignored."""
        if self.model.network.config._attn_implementation != attention.NAME:
            self.model.network.set_attn_implementation(attention.NAME)
        layers = range(self.layers)[start:stop]
        context = Context(self._host.taps, prefix or {}, kept, packing.visible if packing else None)
        positions = self._positions(residual, prefix, packing)
        options = self._anatomy.block_options(self._base, residual, positions)

        def forward() -> Tensor:
            hidden = residual
            with quick_arithmetic(self.device):
                for layer in layers:
                    hidden = self._host.blocks[layer](hidden, context=context, **options)
            return hidden

        return self.hooked(forward, {k: it for k, it in (hooks or {}).items() if k.layer in layers})

    def hooked(self, work: Callable[[], Tensor], hooks: Hooks) -> Tensor:
        """`work` makes one pass through the model, in which each hook replaces a value."""
        if not hooks:
            return work()
        sites = sorted(hooks, key=lambda it: (it.layer, _ORDER.index(it.part)))
        with self._traced.trace(work):
            for site in sites:
                self._replace(site, hooks[site])
            result: Tensor = self._nnsight.save(self._traced.output)
        return result

    def prefix_of(self, ids: list[int]) -> Prefix:
        kept: Prefix = {}
        if ids:
            self.run(self.embedded(torch.tensor([ids])), kept=kept)
        return kept

    def logits(self, residual: Tensor, tokens: Tensor | None = None) -> Tensor:
        """From the last residual. `tokens` is [..., token], and spares the rest of them."""
        normed = getattr(self._base, self._anatomy.final_norm)(residual).float()
        weights = self.model.network.get_output_embeddings().weight
        if tokens is None:
            with quick_arithmetic(self.device):
                return nn.functional.linear(normed.to(weights.dtype), weights).float()
        logits: Tensor = (normed[..., None, :] * weights[tokens]).sum(-1)
        return logits

    def output_weights(self, layer: int) -> Tensor:
        """[head, head's width, width]: from a head's output to what it adds to the residual."""
        project = attrgetter(self._anatomy.projection)(self._host.blocks[layer])
        weights: Tensor = project.weight.T if isinstance(project, nn.Linear) else project.weight
        return weights.reshape(self.heads, -1, self.width)

    def _replace(self, site: Site, hook: Hook) -> None:
        block = self._traced.blocks[site.layer]
        if site.part == RESIDUAL:
            block.input = hook(block.input)
        elif site.part == MLP:
            block.mlp.output = hook(block.mlp.output)
        elif site.part == HEADS:
            projection = attrgetter(self._anatomy.projection)(block)
            projection.input = hook(projection.input.unflatten(-1, (self.heads, -1))).flatten(-2)
        else:
            tap = self._traced.taps[site.layer][INPUTS.index(site.part)]
            tap.output = hook(tap.output)

    def _positions(self, tokens: Tensor, prefix: Prefix | None, packing: Packing | None) -> Tensor:
        if packing:
            return packing.positions[None]
        return torch.arange(tokens.shape[1], device=self.device)[None] + length_of(prefix or {})


def keeping(values: dict[Site, Tensor], site: Site, after: Hook | None = None) -> Hook:
    """A hook that leaves the site's value in `values`."""

    def keep(value: Tensor) -> Tensor:
        values[site] = after(value) if after else value
        return values[site]

    return keep


def load_network(name: PathLike, device: str | None = None) -> Network:
    return _opened(load_model(os.fspath(name), device))


def network_for(model: Identity, owner: object, name: str | None, device: str | None) -> Network:
    """The model that `owner` was made with, under its old name or a new one."""
    network = load_network(name or model.name, device)
    model.require(network.identity, owner)
    return network


@lru_cache(maxsize=2)
def _opened(model: Any) -> Network:
    return Network(model)
