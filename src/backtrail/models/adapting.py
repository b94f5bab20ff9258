"""Decoders to build on: frozen copies, and copies with a LoRA. Needs the `train` extra."""

from copy import deepcopy
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor

from backtrail.errors import UsageError
from backtrail.models.language import LanguageModel

# Where Q and V have no layers of their own, the LoRA goes on the layer that holds them and K.
_TARGETS = (("q_proj", "v_proj"), ("qkv_proj",), ("query_key_value",), ("c_attn",), ("Wqkv",))


def decoder_of(model: LanguageModel) -> Any:
    """Its layers without the vocabulary's head: a copy to change, which shares every weight."""
    decoder = model.network.base_model
    return deepcopy(decoder, {id(weight): weight for weight in decoder.parameters()})


def with_lora(model: LanguageModel, rank: int, alpha: int, dropout: float) -> Any:
    decoder = decoder_of(model)
    layers = {name.rpartition(".")[2]: layer for name, layer in decoder.named_modules()}
    targets = next((names for names in _TARGETS if set(names) <= layers.keys()), None)
    if not targets:
        raise UsageError(f"cannot tell which layers of {model.name} make its queries and values")
    config = LoraConfig(
        r=rank,
        lora_alpha=alpha,
        lora_dropout=dropout,
        target_modules=list(targets),
        fan_in_fan_out=not isinstance(layers[targets[0]], torch.nn.Linear),
    )
    inject_adapter_in_model(config, decoder)
    for weight in trainable(decoder).values():  # Small updates are lost in 16 bits.
        weight.data = weight.data.float()
    return decoder


def trainable(module: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    return {name: weight for name, weight in module.named_parameters() if weight.requires_grad}


def learned(module: torch.nn.Module) -> dict[str, Tensor]:
    """All that training changes: the trainable weights, and the head's running figures."""
    figures = {name: it for name, it in module.named_buffers() if name.startswith("head.")}
    return {name: weight.data for name, weight in trainable(module).items()} | figures


@torch.no_grad()
def attention_from(decoder: Any, cache: Any, tail: Tensor) -> tuple[Tensor, Tensor]:
    """Go on from `cache`. Gives the tail's states, and its attention as [tail, earlier token].

    The attention is the mean over layers and heads. Only these few rows of it are ever stored.
    """
    earlier, usual = cache.get_seq_length(), decoder.config._attn_implementation
    decoder.set_attn_implementation("eager")
    try:
        output = decoder(
            inputs_embeds=tail[None].to(decoder.dtype),
            cache=cache,
            output_attentions=True,
        )
    finally:
        decoder.set_attn_implementation(usual)
    total = torch.zeros(len(tail), earlier, device=tail.device)
    for layer in output.attentions:  # One with a sliding window has fewer columns.
        seen = layer[0, :, :, : -len(tail)].float().mean(0)
        total[:, earlier - seen.shape[1] :] += seen
    return output.last_hidden_state[0].float(), total / len(output.attentions)
