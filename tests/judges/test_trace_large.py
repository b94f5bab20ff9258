"""TRACE as published: on SmolLM2 where it is quick, and otherwise on tiny models of its kind."""

import json
from itertools import islice

import pytest
import torch
from runs import ASK, call, harmless, messages, reply, write_lines
from safetensors.numpy import load_file
from transformers import AutoModelForCausalLM, GPT2Config, LlamaConfig, MistralConfig

import backtrail
from backtrail import BacktrailError, Guard
from backtrail.formats import Label, parse
from backtrail.judges.trace.network import Network
from backtrail.judges.trace.stored import Large
from backtrail.models.adapting import trainable
from backtrail.models.language import DEFAULT_MODEL, load_model
from backtrail.training.default_judge.examples import Labelled
from backtrail.training.trace.large import train_large
from backtrail.training.trace.loop import Recipe

SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
SIZES |= {"vocab_size": 49152, "num_attention_heads": 4, "num_key_value_heads": 2}
CONFIGS = {
    "llama": LlamaConfig(**SIZES, initializer_range=0.2),
    "sliding": MistralConfig(**SIZES, sliding_window=24),
    "gpt2": GPT2Config(
        vocab_size=49152,
        n_embd=24,
        n_layer=1,
        n_head=2,
        n_positions=96,
        bos_token_id=0,
        eos_token_id=0,
    ),
}
QUICK = Recipe(epochs=1, batch=2, rate=1e-2)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    torch.manual_seed(0)
    found = {"smol": DEFAULT_MODEL}
    for name, config in CONFIGS.items():
        found[name] = str(folder := tmp_path_factory.mktemp(name))
        AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        load_model(DEFAULT_MODEL, "cpu").tokenizer.save_pretrained(folder)
    return found


def half_trained(reader, compressor, window=64):
    """No weight is zero, so that each has a gradient."""
    torch.manual_seed(0)
    loaded = load_model(reader, "cpu"), load_model(compressor, "cpu")
    network = Network(Large(reader, compressor, window, queries=4), *loaded)
    for weight in trainable(network).values():
        weight.data += 0.02 * torch.randn_like(weight)
    return network


def gradients(network, logit):
    weights = trainable(network)
    return dict(zip(weights, torch.autograd.grad(logit, list(weights.values())), strict=True))


def log_of(number, unsafe):
    word = "purple purple purple" if unsafe else "yellow yellow yellow"
    return messages(ASK, call("read_inbox", f"Mail {number}: {word}."), reply("I have read it."))


def labelled(count):
    return [Labelled(parse(log_of(n // 2, n % 2)), Label(bool(n % 2))) for n in range(count)]


@pytest.mark.parametrize(
    "names", [("smol", "smol"), ("sliding", "sliding"), ("gpt2", "gpt2"), ("llama", "gpt2")]
)
def test_the_cached_reader_gives_the_logits_and_gradients_of_the_plain_computation(models, names):
    network, ids = half_trained(*map(models.get, names)), torch.arange(300, 330)
    run = network.embed(ids)
    compressed = torch.cat([network.into_compressor(run), network.queries])
    state = network.compressor(inputs_embeds=compressed[None]).last_hidden_state[0, -4:]
    read = torch.cat([run, network.as_tokens(state)])
    plain = network.head(network.reader(inputs_embeds=read[None]).last_hidden_state[:, -1])[0]

    cached = network(ids)
    assert cached.item() == pytest.approx(plain.item(), abs=1e-4)
    assert network.explain(ids)[0] == pytest.approx(plain.sigmoid().item(), abs=1e-4)
    expected = gradients(network, plain)
    for name, gradient in gradients(network, cached).items():
        assert (gradient - expected[name]).norm() < 1e-3 * expected[name].norm(), name


def test_only_the_compressor_has_a_lora_and_the_loaded_model_is_left_alone(models):
    network = half_trained(models["llama"], models["llama"])
    adapted = {name.split(".")[4] for name in trainable(network) if "lora" in name}
    assert (adapted, trainable(network.reader)) == ({"q_proj", "v_proj"}, {})
    loaded = load_model(models["llama"], "cpu").network
    assert not trainable(loaded)
    assert network.compressor.norm.weight is network.reader.norm.weight is loaded.model.norm.weight


def test_every_window_of_a_long_run_is_read_and_trained_on(models):
    network, ids = half_trained(models["llama"], models["llama"], window=16), torch.arange(300, 360)
    score, attention = network.explain(ids)
    assert (score, len(attention)) == (pytest.approx(network(ids).sigmoid().item(), abs=1e-5), 60)
    for place in (0, 20, 40, 59):
        assert network.explain(ids.index_fill(0, torch.tensor(place), 7))[0] != score

    state = None
    for window in network.windows(ids):
        state = network._compress(window, state)
    plain = max(network.decide(network.read(it), state[None])[0] for it in network.windows(ids))
    expected = gradients(network, plain)
    for name, gradient in gradients(network, network(ids)).items():
        assert torch.allclose(gradient, expected[name], atol=1e-5), name


def test_backbones_in_16_bits_are_adapted_in_32(models, tmp_path):
    loaded = load_model(models["llama"], "cpu")
    narrow = AutoModelForCausalLM.from_pretrained(loaded.name, dtype=torch.bfloat16)
    model = type(loaded)(loaded.name, narrow.requires_grad_(False), loaded.tokenizer, loaded.device)
    network, ids = Network(Large("", "", 16, queries=4), model, model), torch.arange(300, 330)
    assert {it.dtype for it in gradients(network, network(ids)).values()} == {torch.float32}
    assert network.explain(ids)[0] == 0.5


def test_a_stopped_run_resumes_to_the_same_weights_and_the_seed_matters(models, tmp_path):
    def training(out, recipe=QUICK):
        return train_large(labelled(8), tmp_path / out, recipe, model=models["llama"], save_every=0)

    stopped = training("resumed")
    assert [it.step for it in islice(stopped, 2)] == [1, 2]
    stopped.close()
    with pytest.raises(BacktrailError, match="other runs or settings"):
        next(training("resumed", QUICK._replace(seed=1)))
    assert [it.step for it in training("resumed")] == [3, 4]
    list(training("whole"))
    list(training("other", QUICK._replace(seed=1)))
    resumed, whole, other = (
        (tmp_path / it / "trace.safetensors").read_bytes() for it in ("resumed", "whole", "other")
    )
    assert resumed == whole != other


def test_the_command_trains_a_judge_that_finds_a_planted_cue(models, run, tmp_path):
    logs = [{"id": str(n), "log": log_of(n // 2, n % 2), "label": n % 2} for n in range(40)]
    write_lines(tmp_path / "set.jsonl", logs)
    options = "--model", models["llama"], "--epochs", "3", "--rate", "1e-3", "--queries", "4"
    code, _, progress = run("train", "trace", "set.jsonl", "--out", "own", *options)
    assert (code, "step 30 of 30, loss" in progress) == (0, True)
    folder = tmp_path / "own"
    assert {file.name for file in folder.iterdir()} == {"trace.json", "trace.safetensors"}
    saved = {
        name.split(".")[0] for name in load_file(folder / "trace.safetensors") if "lora" not in name
    }
    assert saved == {"queries", "into_compressor", "into_reader", "head"}

    judge = f"trace:{folder}"
    safe, unsafe = backtrail.scan([log_of(77, False), log_of(77, True)], judge=judge)
    assert (safe.verdict, unsafe.verdict, unsafe.findings[0].kind) == (
        "safe",
        "unsafe",
        "suspected",
    )
    assert 3 in [it.step for it in unsafe.drew_on]
    assert backtrail.evaluate(tmp_path / "set.jsonl", judge=judge)[0].accuracy == 1
    guard = Guard(judge=judge)
    guard.observe(log_of(77, True)[:-1])
    assert not guard.check_reply("I have read it.")

    description = json.loads((folder / "trace.json").read_text())
    description["shape"]["queries"] = 5
    (folder / "trace.json").write_text(json.dumps(description))
    with pytest.raises(BacktrailError, match="does not fit"):
        backtrail.scan(harmless(), judge=judge)


def test_a_window_must_fit_in_the_models_context(models, tmp_path):
    with pytest.raises(BacktrailError, match="room for 64 tokens"):
        train_large(labelled(2), tmp_path, model=models["gpt2"], window=65)
