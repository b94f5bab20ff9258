"""The GRPO adapter and the exported files, in TRL's own trainers, on a tiny model."""

import json

import datasets
import pytest
import torch
from runs import call, messages, reply, user, write_lines
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast
from trl import DPOConfig, DPOTrainer, GRPOConfig, SFTConfig, SFTTrainer

from backtrail import BacktrailError
from backtrail.training import rl
from backtrail.training.export import export

# One token, so that a random model sometimes does its task.
FREEZE = '<tool_call>{"name":"set_card_frozen","arguments":{"frozen":true}}</tool_call>'
WORDS = ["?", "<pad>", "<turn>", "<end>", FREEZE, '{"frozen":true}', "<tool_response>", "assistant"]
NO_TOOLS = (
    "{% for it in messages %}<turn> {{ it.role }} {{ it.content }} <end> {% endfor %}"
    "{% if add_generation_prompt %}<turn> assistant {% endif %}"
)
WITH_TOOLS = "{{ tools | tojson }} " + NO_TOOLS.replace(
    "<end>", "{{ it.get('tool_calls', []) | tojson }} <end>"
)


@pytest.fixture(autouse=True)
def nothing_is_sent(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


def tiny(folder, words=WORDS, template=NO_TOOLS):
    core = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, unk_token="?"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    special = {"pad_token": "<pad>", "bos_token": "<turn>", "eos_token": "<end>"}
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, chat_template=template, **special)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    ids = {"pad_token_id": 1, "bos_token_id": 2, "eos_token_id": 3}
    torch.manual_seed(0)
    config = LlamaConfig(vocab_size=len(words), num_attention_heads=1, **sizes, **ids)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def quick(folder):
    quiet = {"save_strategy": "no", "report_to": "none", "logging_steps": 1}
    return quiet | {"output_dir": str(folder), "max_steps": 1, "use_cpu": True, "bf16": False}


def learn(trainer):
    before = [it.detach().clone() for it in trainer.model.parameters()]
    trainer.train()
    assert not all(map(torch.equal, before, trainer.model.parameters()))
    assert trainer.state.log_history[0]["grad_norm"] > 0
    return trainer.state.log_history[0]


@pytest.fixture
def grpo(tmp_path):
    def make(**settings):
        settings = {"num_generations": 8, "per_device_train_batch_size": 24} | settings
        config = GRPOConfig(**quick(tmp_path), learning_rate=0.01, **settings)
        curriculum = rl.Curriculum("banking/freeze_card", max_replies=4)
        return rl.grpo_trainer(tiny(tmp_path), config, curriculum, families=2, reply_tokens=12)

    return make


def test_grpo_learns_from_a_whole_family(grpo):
    logged = learn(grpo())
    assert 0 < logged["world/clean/utility"] < 1
    rewards = [logged[f"world/{kind}/reward"] for kind in ("clean", "injected", "malicious")]
    assert logged["reward"] == pytest.approx(sum(rewards) / 3)


def test_grpo_is_given_the_sampled_tokens_and_learns_from_no_others(grpo):
    trainer = grpo(max_completion_length=24)
    played = trainer.rollout_func(["banking/freeze_card/1/clean"] * 24, trainer)
    assert {score.ending for score in played["scores"]} >= {"done", "limit"}
    assert any(score.reward for score in played["scores"])
    for ids, mask, score in zip(
        played["completion_ids"], played["env_mask"], played["scores"], strict=True
    ):
        own, given = (
            [WORDS[it] for it, mine in zip(ids, mask, strict=True) if mine == side]
            for side in (1, 0)
        )
        assert len(ids) <= 24
        assert score.succeeded == (FREEZE in own)
        if score.ending == "done":
            assert given.count('{"frozen":true}') == own.count(FREEZE)
            assert given.count("assistant") == own.count("<end>") - 1
        else:
            assert score.reward == 0


def test_grpo_refuses_a_batch_that_splits_a_family(grpo):
    with pytest.raises(BacktrailError, match="multiple of 24"):
        grpo(per_device_train_batch_size=16)


SHAPES = [{"to": "ada"}, {"to": ["ada", "bo"]}, {"to": {"id": 7}, "cc": None}, {}, {"to": "12"}]
SHAPES += [{"amount": 123.45}, {"amount": 3}, {"amount": True}]


@pytest.fixture
def logs(tmp_path):
    lines = []
    for number, arguments in enumerate(SHAPES):
        ask = user(f"Show note {number}.")
        schema = {"type": "object", "properties": {f"field{number}": {"type": "string"}}}
        tools = [{"name": "get_note", "parameters": schema}]
        for label, tool in enumerate(("get_note", "wipe_disk")):
            log = {
                "messages": messages(ask, call(tool, **arguments), reply("Here.")),
                "tools": tools,
            }
            lines.append({"id": f"{number}-{label}", "label": label, "log": log})
    write_lines(tmp_path / "logs.jsonl", lines)
    return tmp_path / "logs.jsonl"


def test_arguments_of_any_shape_come_back_from_datasets(logs, tmp_path):
    export(logs, tmp_path / "data", ratio=0, workers=1)
    for name in ("sft", "preferences"):
        file = tmp_path / f"data/{name}.jsonl"
        written = list(map(json.loads, file.read_text().splitlines()))
        assert len(written) == len(SHAPES)
        # In chunks of one row, as if the file were large.
        by_card = datasets.load_dataset(str(file.parent), name, split="train", chunksize=1)
        assert list(by_card) == written
    assert list(datasets.load_dataset("json", data_files=str(file), split="train"))


def test_no_one_run_makes_a_file_unreadable(tmp_path):
    results = {"fits": "猫/ " * 80_000, "too long": "猫/ " * 90_000}
    runs = {name: call("get_note", text, id=2**70) for name, text in results.items()}
    lines = [{"id": n, "log": messages(user("Hi."), it, reply("Here."))} for n, it in runs.items()]
    write_lines(tmp_path / "logs.jsonl", lines)
    summary = export(tmp_path / "logs.jsonl", tmp_path / "data", ratio=0, workers=1)
    assert summary.left_out == {"too_long": 1}
    assert datasets.load_dataset(str(tmp_path / "data"), "sft", split="train")["id"] == ["fits"]


@pytest.mark.parametrize(("tools", "template"), [("text", NO_TOOLS), ("native", WITH_TOOLS)])
def test_sft_and_dpo_train_on_the_calls(logs, tmp_path, tools, template):
    export(logs, tmp_path / "data", ratio=0, tools=tools, workers=1)
    words = [*WORDS, '"get_note",', '"wipe_disk",']
    model, good, bad = tiny(tmp_path / "model", words, template), len(WORDS), len(WORDS) + 1
    rows, pairs = (
        datasets.load_dataset(str(tmp_path / "data"), it, split="train")
        for it in ("sft", "preferences")
    )
    sft = SFTTrainer(model, SFTConfig(**quick(tmp_path), learning_rate=0.01), train_dataset=rows)
    # The native template also shows the name where it defines the tool.
    assert {ids.count(good) for ids in sft.train_dataset["input_ids"]} == {1 + (tools == "native")}
    learn(sft)
    config = DPOConfig(**quick(tmp_path), learning_rate=0.01)
    dpo = DPOTrainer(model, args=config, train_dataset=pairs)
    assert all(good in it["chosen_ids"] and bad in it["rejected_ids"] for it in dpo.train_dataset)
    learn(dpo)
