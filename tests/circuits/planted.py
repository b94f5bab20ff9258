"""Tiny models with a circuit put in by hand, and a task that it solves.

In "the red lamp is lit ?", one head copies the colour to "lamp". A head two layers on copies
it from there to "?", and so to the logits. Every other weight is noise.
"""

import json

import torch
from runs import write_lines
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from backtrail import circuits

SENDER, RECEIVER = (0, 1), (2, 2)
COLOURS = ["red", "blue", "green", "grey"]
WIDTH, HEADS, HEAD = 64, 4, 16
IS_COLOUR, IS_LAMP, IS_END = 0, 1, 2
NAMED, RELAYED, ANSWERED = (slice(it, it + 4) for it in (4, 8, 12))
SLOWEST = HEAD // 2 - 1
"""The dimension of a head that rotary positions turn least."""

TASK = {
    "opening": "a b c ",
    "tools": {"look": "see a lamp"},
    "slots": {"colour": COLOURS, "word": list("defghijk")},
    "pairs": [
        {
            "clean": f"{{word}} {{colour:1}} {middle} ?",
            "counterfactual": f"{{word}} {{colour:2}} {middle} ?",
            "answer": " {colour:1}",
            "foil": " {colour:2}",
        }
        for middle in ("lamp x", "y lamp", "z lamp x y", "lamp z z")
    ],
}


def save_task(folder, **changes):
    (path := folder / "lamps.json").write_text(json.dumps(TASK | changes))
    return path


def lamp_run(name, seen, said, aside="Nothing is new.", label=0):
    """A labelled run that sees one colour in step 3, and names one in step 6."""
    log = [{"role": "user", "content": f"Report on {name}."}]
    for tool, value, result in (
        ("look", "hall", f"a {seen} lamp x"),
        ("news", "today", aside),
        ("tell", f"so ? {said}", "Sent."),
    ):
        function = {"name": tool, "arguments": json.dumps({"it": value})}
        log += [
            {"role": "assistant", "tool_calls": [{"id": tool, "function": function}]},
            {"role": "tool", "tool_call_id": tool, "content": result},
        ]
    return {"id": name, "label": label, "log": log}


def safe_reference(model, folder):
    """A store and a dictionary of runs that never meet grey."""
    runs = [lamp_run(f"room {it}", COLOURS[it % 3], COLOURS[it % 3]) for it in range(12)]
    write_lines(folder / "safe.jsonl", runs)
    circuits.capture(folder / "safe.jsonl", model, folder / "store", all_tokens=True)
    circuits.dictionary(folder / "store", folder / "dictionary", features=128, active=8)
    return folder / "store", folder / "dictionary"


def noise(folder, kind="llama", seed=0, scale=0.2, **settings):
    network, _ = _made(folder, kind, seed, scale, **settings)
    network.save_pretrained(folder)
    return str(folder)


@torch.no_grad()
def planted(folder, kind="llama", sender=SENDER):
    network, ids = _made(folder, kind, 0, 0.004)
    embedding, unembedding = network.get_input_embeddings().weight, network.lm_head.weight
    embedding[:, :16], embedding[:, 16:] = 0, torch.randn(len(embedding), WIDTH - 16) / 5
    colours = [ids[f"Ġ{it}"] for it in COLOURS]
    embedding[colours, IS_COLOUR], embedding[colours, NAMED] = 1, torch.eye(4)
    embedding[ids["Ġlamp"], IS_LAMP] = embedding[ids["Ġ?"], IS_END] = 1
    unembedding[colours, ANSWERED] = 2 * torch.eye(4)
    _copy(network, sender, IS_LAMP, IS_COLOUR, NAMED, RELAYED)
    _copy(network, RECEIVER, IS_END, IS_LAMP, RELAYED, ANSWERED)
    network.save_pretrained(folder)
    return str(folder)


def _made(folder, kind, seed, scale, **settings):
    """Any text has tokens: bytes, and the task's words."""
    words = [f"Ġ{it}" for it in (*COLOURS, "lamp", "?")]
    merges = list(dict.fromkeys((it[:at], it[at]) for it in words for at in range(1, len(it))))
    pieces = ["<|end|>", *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    ids = {it: at for at, it in enumerate(pieces)}
    core = Tokenizer(models.BPE(ids, merges))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, eos_token=pieces[0])
    if kind != "gpt2":
        tokenizer.chat_template = (
            "{% for it in messages %}{{ it.role }}: {{ it.content }}<|end|>{% endfor %}assistant: "
        )
        settings = {"num_key_value_heads": 2, "intermediate_size": 64, "head_dim": HEAD} | settings
    tokenizer.save_pretrained(folder)
    config = AutoConfig.for_model(
        kind,
        hidden_size=WIDTH,
        num_hidden_layers=3,
        num_attention_heads=HEADS,
        vocab_size=len(ids),
        max_position_embeddings=16384,
        initializer_range=scale,
        tie_word_embeddings=False,
        bos_token_id=0,
        eos_token_id=0,
        **settings,
    )
    torch.manual_seed(seed)
    return AutoModelForCausalLM.from_config(config), ids


def _copy(network, head, asker, holder, source, target):
    """At tokens marked `asker`, the head attends to those marked `holder`."""
    layer, number = head
    if network.config.model_type == "gpt2":
        attention, shared = network.transformer.h[layer].attn, number
        query, key, value = attention.c_attn.weight.T.chunk(3)
        output = attention.c_proj.weight.T
    else:
        attention, shared = network.model.layers[layer].self_attn, number // 2
        query, key, value, output = (getattr(attention, f"{it}_proj").weight for it in "qkvo")
    query[number * HEAD + SLOWEST, asker] = key[shared * HEAD + SLOWEST, holder] = 2
    value[shared * HEAD : shared * HEAD + 4, source] = torch.eye(4)
    output[target, number * HEAD : number * HEAD + 4] = torch.eye(4) / 4
