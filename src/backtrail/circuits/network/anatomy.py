"""Where each family of models keeps its parts."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor

from backtrail.errors import UsageError
from backtrail.models.language import LanguageModel


class Anatomy(NamedTuple):
    blocks: str
    final_norm: str
    projection: str
    """In a block: the layer whose input is the heads' outputs, side by side."""
    embedded: Callable[[Any, Tensor, Tensor], Tensor]
    """The first residual, from the base model, the tokens and their positions."""
    block_options: Callable[[Any, Tensor, Tensor], dict[str, Any]]
    """What a block needs beside the residual, from the base model, that and the positions."""
    settings: str
    """The keys of its config that change what the same weights compute."""


_GPT2 = Anatomy(
    blocks="h",
    final_norm="ln_f",
    projection="attn.c_proj",
    embedded=lambda base, ids, positions: base.wte(ids) + base.wpe(positions),
    block_options=lambda *_: {},
    settings="n_head activation_function layer_norm_epsilon scale_attn_weights "
    "scale_attn_by_inverse_layer_idx",
)
_LLAMA = Anatomy(
    blocks="layers",
    final_norm="norm",
    projection="self_attn.o_proj",
    embedded=lambda base, ids, _: base.embed_tokens(ids),
    block_options=lambda base, *inputs: {"position_embeddings": base.rotary_emb(*inputs)},
    settings="num_attention_heads hidden_act rms_norm_eps rope_parameters sliding_window",
)
FAMILIES = {"gpt2": _GPT2, "llama": _LLAMA, "mistral": _LLAMA, "qwen2": _LLAMA, "qwen3": _LLAMA}


def anatomy_of(model: LanguageModel) -> Anatomy:
    if (kind := model.network.config.model_type) not in FAMILIES:
        raise UsageError(
            f"{model.name} has the architecture {kind}; circuits work on {', '.join(FAMILIES)}"
        )
    return FAMILIES[kind]
