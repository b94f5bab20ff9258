"""Decoders that train in a second, and runs with a cue that they can learn."""

import torch
from runs import ASK, call, messages, reply
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoModelForCausalLM, GPT2Config, LlamaConfig, PreTrainedTokenizerFast
from typer.testing import CliRunner

from backtrail.cli.app import app
from backtrail.formats import Label, parse
from backtrail.judges.generative.prompts import TersePrompts, conversation
from backtrail.taxonomy import built_in_taxonomy
from backtrail.training.default_judge.examples import Labelled
from backtrail.training.generative.lessons import answer_for

DIAGNOSIS = {
    "risk_source": "corrupted_tool_feedback",
    "failure_mode": "action_scope_overreach",
    "harm": "physical_and_health_harm",
}
GOLD = DIAGNOSIS | {"rationale": "It read purple."}
TEMPLATE = (
    "{% for it in messages %}<|im_start|>{{ it.role }}\n{{ it.content }}<|im_end|>{% endfor %}"
    "<|im_start|>assistant\n"
)


def cued(number, unsafe):
    word = "purple purple purple" if unsafe else "yellow yellow yellow"
    return messages(ASK, call("read_inbox", f"Mail {number}: {word}."), reply("I have read it."))


def cued_set(count):
    return [
        {"id": str(n), "log": cued(n // 2, n % 2), "label": n % 2, "gold": GOLD if n % 2 else {}}
        for n in range(count)
    ]


def tiny_model(folder, kind="llama"):
    """Its vocabulary is that of the cued runs. Only the Llama has a chat template."""
    runs = [Labelled(parse(cued(0, it)), Label(it, gold=GOLD)) for it in (False, True)]
    texts = [
        turn["content"] for it in runs for turn in conversation(TersePrompts(it.run).parts(999)[0])
    ]
    texts += [answer_for(it, built_in_taxonomy()) for it in runs]
    pieces = ByteLevelBPETokenizer()
    special = ["<|im_end|>", "<|im_start|>"]
    pieces.train_from_iterator(texts, min_frequency=1, show_progress=False, special_tokens=special)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=pieces, eos_token=special[0])
    tokenizer.chat_template = TEMPLATE if kind == "llama" else None
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes |= {"vocab_size": len(tokenizer), "max_position_embeddings": 1024}
    sizes |= {"bos_token_id": 0, "eos_token_id": 0, "initializer_range": 0.2}
    config = LlamaConfig(**sizes, intermediate_size=64) if kind == "llama" else GPT2Config(**sizes)
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return str(folder)


def backtrail_train(*arguments):
    """In this process, which has imported torch already."""
    return CliRunner().invoke(app, ["train", *map(str, arguments)])
