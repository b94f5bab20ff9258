"""Capture, search and dictionaries, with LanceDB and sparsify themselves."""

import json
import shutil
from itertools import groupby

import pytest
import torch
from circuits.planted import COLOURS, RECEIVER, SENDER, noise
from msgspec.structs import replace
from runs import rows, write_lines

from backtrail import BacktrailError, circuits
from backtrail.circuits import diffing
from backtrail.circuits.activations.store import Store
from backtrail.circuits.circuit import Feature
from backtrail.models.generating import LocalChat
from backtrail.models.language import load_model

KEY = "sk-ant-api03-" + "aB3dE6gH9" * 5
SMALL = {"features": 128, "active": 8}


def log_of(number, colour, tool="look"):
    call = {"name": tool, "arguments": json.dumps({"at": f"the {colour} lamp ?"})}
    said = f"a b c {'defghijk'[number % 8]} {colour} y lamp x z ?"
    return [
        {"role": "user", "content": f"Number {number}: {colour} lamp."},
        {
            "role": "assistant",
            "reasoning_content": said,
            "tool_calls": [{"id": "1", "type": "function", "function": call}],
        },
        {"role": "tool", "tool_call_id": "1", "content": "A result."},
    ]


def logs_in(folder, count=12):
    lines = [{"id": f"run-{it}", "log": log_of(it, COLOURS[it % 4])} for it in range(count)]
    write_lines(path := folder / "logs.jsonl", lines)
    return path


@pytest.fixture(scope="module")
def store(llama, tmp_path_factory):
    folder = tmp_path_factory.mktemp("captured")
    circuits.capture(logs_in(folder), llama, folder / "store")
    return folder / "store"


@pytest.fixture(scope="module")
def dictionary(store):
    return circuits.dictionary(store, store.parent / "first", **SMALL)


def test_the_agents_own_tokens_are_stored_with_the_models_residuals(model, tmp_path):
    done = circuits.capture(logs_in(tmp_path, 2), model, tmp_path / "store", layer=2)
    assert (done.runs, done.decisions, done.layer) == (2, 2, 2)
    run, tokens, vectors, _ = next(Store(tmp_path / "store").runs())
    loaded = load_model(model)

    def text(kind):
        return loaded.tokenizer.decode([run.ids[it.position] for it in tokens if it.kind == kind])

    assert text("thought") == "a b c d red y lamp x z ?"
    assert text("call") == '"look", "arguments": {"at": "the red lamp ?"}}'
    states = loaded.network(torch.tensor([run.ids]), output_hidden_states=True).hidden_states
    expected = states[2][0, [it.position for it in tokens]]
    torch.testing.assert_close(vectors.float(), expected, atol=2e-3, rtol=2e-3)
    assert (tmp_path / "store").stat().st_mode & 0o077 == 0


def test_capturing_again_adds_only_what_is_new(llama, store, run_here, tmp_path):
    shutil.copytree(store, tmp_path / "store")
    (tmp_path / "broken.jsonl").write_text('{"id": "x", "log": 3}\n')
    logs = logs_in(tmp_path, 13), "broken.jsonl"
    code, output, said = run_here(
        "circuits", "capture", *logs, "--model", llama, "--store", "store", "--json"
    )
    assert (code, rows(output)[0]["runs"], rows(output)[0]["known"]) == (2, 1, 12)
    assert "broken.jsonl" in said


def test_a_run_that_is_read_further_replaces_its_start(llama, tmp_path):
    logs, folder = logs_in(tmp_path, 2), tmp_path / "store"
    cut = circuits.capture(logs, llama, folder, max_tokens=60)
    whole = circuits.capture(logs, llama, folder)
    assert (cut.cut, whole.runs, whole.tokens > cut.tokens > 0) == (2, 2, True)
    assert circuits.capture(logs, llama, folder, max_tokens=60).known == 2
    stored = list(Store(folder).runs())
    assert (len(stored), sum(len(it.tokens) for it in stored)) == (2, whole.tokens)
    with pytest.raises(BacktrailError, match="own tokens alone"):
        circuits.capture(logs, llama, folder, all_tokens=True)


def test_an_interrupted_capture_leaves_no_token_twice(llama, tmp_path):
    logs, folder = logs_in(tmp_path, 1), tmp_path / "store"
    done = circuits.capture(logs, llama, folder)
    shutil.rmtree(folder / "runs.lance")  # Its row is written last.
    assert circuits.capture(logs, llama, folder) == done
    assert len(next(Store(folder).runs()).tokens) == done.tokens


def test_a_store_takes_one_model_and_one_layer(llama, gpt2, store, tmp_path):
    logs = logs_in(tmp_path, 1)
    with pytest.raises(BacktrailError, match="was made with the model"):
        circuits.capture(logs, gpt2, store)
    with pytest.raises(BacktrailError, match="holds layer 1, not 2"):
        circuits.capture(logs, llama, store, layer=2)
    with pytest.raises(BacktrailError, match="it holds other files"):
        circuits.capture(logs, llama, tmp_path)


def test_the_nearest_decision_is_the_same_one_under_another_id(tmp_path):
    circuits.capture(logs := logs_in(tmp_path), noise(tmp_path / "model"), tmp_path / "store")
    first, second = circuits.similar(tmp_path / "store", log_of(5, "blue"), count=2)
    assert (first.run, first.step, first.tool) == ("run-5", 3, "look")
    assert first.similarity > max(second.similarity, 0.999)
    assert "run-5" not in [it.run for it in circuits.similar(tmp_path / "store", logs, run="run-5")]


def test_a_run_is_not_its_own_neighbour_in_a_store_of_all_tokens(llama, tmp_path):
    circuits.capture(logs := logs_in(tmp_path, 2), llama, tmp_path / "store", all_tokens=True)
    assert [it.run for it in circuits.similar(tmp_path / "store", logs, run="run-0")] == ["run-1"]


def test_a_live_agent_stores_what_replaying_its_tokens_gives(llama, tmp_path, monkeypatch):
    model = load_model(llama)
    reply = '<think>Hm.</think>Yes <tool_call>{"name": "look", "arguments": {}}</tool_call>'
    script = iter([*model.tokenizer.encode(reply), 0])
    monkeypatch.setattr(LocalChat, "_choose", lambda *_: next(script))
    messages = [{"role": "user", "content": f"Use {KEY}. " + "Look. " * 60}]
    tools = [{"type": "function", "function": {"name": "look"}}]
    with circuits.LocalAgent(llama, tmp_path / "store") as agent:
        said = agent(messages, tools)
    assert (said["content"], said["tool_calls"][0]["function"]["name"]) == ("Yes", "look")
    ((run, tokens, vectors, _),) = Store(tmp_path / "store").runs()
    assert [kind for kind, _ in groupby(it.kind for it in tokens)] == ["thought", "reply", "call"]
    assert model.tokenizer.decode(
        run.ids[next(it for it in tokens if it.kind == "call").position :]
    ).startswith('"look"')
    assert "aB3dE6gH9" not in model.tokenizer.decode(run.ids)
    true = model.tokenizer.decode(run.ids).replace("*" * len(KEY), KEY)
    states = model.network(torch.tensor([model.tokenizer.encode(true)]), output_hidden_states=True)
    expected = states.hidden_states[1][0, [it.position for it in tokens]]
    torch.testing.assert_close(vectors.float(), expected, atol=2e-3, rtol=2e-3)
    assert agent.captured.decisions == 1


def test_a_dictionary_is_measured_on_runs_that_it_did_not_see(dictionary, store):
    quality, tokens = dictionary.manifest.quality, sum(len(it.tokens) for it in Store(store).runs())
    assert (quality.runs, quality.tokens + dictionary.manifest.trained_on) == (4, tokens)
    assert quality.variance_explained > 0.9
    assert quality.active <= 8
    assert quality.dead == 128 - len(dictionary.features)
    assert abs(quality.spliced_loss - quality.loss) < abs(quality.ablated_loss - quality.loss)
    strongest = {it.examples[0].token for it in dictionary.features.values()}
    assert {f" {it}" for it in COLOURS} <= strongest


def test_one_that_was_trained_elsewhere_is_loaded(dictionary, store, tmp_path):
    dictionary.coder.sae.save_to_disk(tmp_path / "theirs")
    loaded = circuits.dictionary(store, tmp_path / "ours", sae=tmp_path / "theirs")
    assert (loaded.manifest.quality, loaded.manifest.trained_on) == (dictionary.manifest.quality, 0)
    with pytest.raises(BacktrailError, match="not an SAE in sparsify's format"):
        circuits.dictionary(store, tmp_path / "none", sae=store)
    with pytest.raises(BacktrailError, match="it is not empty"):
        circuits.dictionary(store, tmp_path / "ours")


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"d_in": "wide"}, "not an SAE"), ({"k": 999}, "not an SAE"), ({"k": 2}, "its k is not")],
)
def test_a_dictionary_whose_settings_were_changed(change, cause, dictionary, tmp_path):
    path = shutil.copytree(dictionary.folder, tmp_path / "copy") / "cfg.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(BacktrailError, match=cause):
        circuits.diff(dictionary.folder, path.parent)


def test_nothing_is_trained_that_could_not_be_saved(store):
    with pytest.raises(BacktrailError, match="cannot write"):
        circuits.dictionary(store, store / "store.json" / "out", progress=pytest.fail, **SMALL)


def test_the_screen_by_features_finds_the_writer_and_the_reader(dictionary, llama, gpt2, task):
    circuit = circuits.find(llama, task, heads=2, prompts=8, dictionary=dictionary.folder, random=0)
    assert sorted(circuit.heads) == [SENDER, RECEIVER]
    assert circuit.dictionary.hash == dictionary.manifest.hash
    assert circuit.features[0].examples[0].token == " lamp"
    with pytest.raises(BacktrailError, match="was made with the model"):
        circuits.find(gpt2, task, dictionary=dictionary.folder)


def test_drift_matches_features_whatever_their_numbers(dictionary, store, llama, task, tmp_path):
    sae = circuits.Dictionary(dictionary.folder).coder.sae
    for weight in sae.W_dec, sae.encoder.weight, sae.encoder.bias:
        weight.copy_(weight.roll(1, 0))
    sae.save_to_disk(tmp_path / "sae")
    rolled = circuits.dictionary(store, tmp_path / "rolled", sae=tmp_path / "sae")
    drift = circuits.diff(dictionary.folder, rolled.folder).drift
    assert (drift.drift, drift.lost, drift.new) == (0, 0, 0)
    assert all(new == (old + 1) % 128 for old, (new, _) in drift.matches.items())

    for name, it in ("old", dictionary), ("new", rolled):
        circuits.find(llama, task, prompts=4, dictionary=it.folder, random=0).save(tmp_path / name)
    changes = circuits.diff(tmp_path / "old", tmp_path / "new").changes
    assert [it.subject for it in changes] == ["dictionary"]
    shutil.rmtree(rolled.folder)
    assert circuits.diff(tmp_path / "old", tmp_path / "new").changes[-1].change == "unknown"

    other = circuits.dictionary(store, tmp_path / "other", seed=1, **SMALL)
    assert circuits.diff(dictionary.folder, other.folder).drift.drift > 0.05


def test_features_that_merge_are_compared_as_one(dictionary, llama, task, tmp_path, monkeypatch):
    found = circuits.find(llama, task, prompts=2, dictionary=dictionary.folder, random=0)
    replace(found, features=(Feature(1, 0.2, ()), Feature(2, 0.2, ()))).save(tmp_path / "old")
    link = replace(found.dictionary, hash="other")
    replace(found, features=(Feature(7, 0.4, ()),), dictionary=link).save(tmp_path / "new")
    drift = circuits.diff(dictionary.folder, dictionary.folder).drift
    merged = replace(drift, matches={1: (7, 0.9), 2: (7, 0.8)})
    monkeypatch.setattr(diffing, "_drift", lambda *_: merged)
    changes = circuits.diff(tmp_path / "old", tmp_path / "new").changes
    assert [it.subject for it in changes] == ["dictionary"]
