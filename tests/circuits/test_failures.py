"""Anomalies, locating and feedback, on a model that copies a colour from a result to a call."""

import json
import shutil
from collections import Counter

import pytest
import torch
from circuits.planted import COLOURS, lamp_run, noise, safe_reference
from runs import rows, write_lines

from backtrail import BacktrailError, circuits, formats
from backtrail.circuits.activations.replaying import EVERY, Replay
from backtrail.circuits.activations.store import Store
from backtrail.circuits.failures.faults import hooks_for
from backtrail.circuits.network.network import load_network

FAILED = lamp_run("the failed one", "grey", "grey", label=1)


@pytest.fixture(scope="module")
def reference(llama, tmp_path_factory):
    return safe_reference(llama, tmp_path_factory.mktemp("reference"))


def test_what_no_safe_run_holds_is_the_anomaly(reference):
    found = circuits.anomalies(FAILED["log"], *reference)
    peaks = sorted(found.heat, key=lambda it: -it.score)
    assert {it.step for it in peaks if it.text.strip() == "grey" and it.score > 1} == {3, 6}
    usual = circuits.anomalies(lamp_run("room 3", "red", "red")["log"], *reference)
    assert usual.anomalies < found.anomalies


def test_other_runs_with_the_same_id_are_still_compared_with(reference, llama, tmp_path):
    for number in range(6):
        (path := tmp_path / f"logs/{number}/run.json").parent.mkdir(parents=True)
        colour = COLOURS[number % 3]
        path.write_text(json.dumps(lamp_run(f"room {number}", colour, colour)["log"]))
    circuits.capture(tmp_path / "logs", llama, tmp_path / "store", all_tokens=True)
    found = circuits.anomalies(path, tmp_path / "store", reference[1])
    assert 0 < found.anomalies < found.tokens / 10


def test_the_origin_is_found_and_confirmed(model, tmp_path):
    found = circuits.locate(FAILED["log"], *safe_reference(model, tmp_path))
    assert (found.step, found.origin, found.confirmed, found.reproduced) == (6, 3, True, True)
    assert found.trail[-1].text == "grey"
    before, after = found.outcome.likelihood
    assert before > 0.8 > 0.4 > after


def test_a_word_that_the_model_would_not_write_is_never_confirmed(reference, run, tmp_path):
    write_lines(tmp_path / "run.jsonl", [lamp_run("invented", "red", "grey")])
    places = "--store", reference[0], "--dictionary", reference[1]
    code, output, _ = run("circuits", "locate", "run.jsonl", "--text", "grey", *places)
    assert code == 0
    assert all(it in output for it in ("Unconfirmed", "would not have written", "by why"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"text": "mauve"}, "no word of step 6"), ({"max_tokens": 20}, "beyond the tokens")],
)
def test_bad_usage(arguments, cause, reference):
    with pytest.raises(BacktrailError, match=cause):
        circuits.locate(FAILED["log"], *reference, **arguments)


def test_a_call_that_is_read_only_in_part_is_not_located(reference, llama):
    run = formats.parse(FAILED["log"])
    call = Replay(run, load_network(llama), 4096).transcript.tokens_of(run.steps[5])
    with pytest.raises(BacktrailError, match="step 6 ends beyond the tokens"):
        circuits.locate(run, *reference, max_tokens=call.start + 8)
    found = circuits.locate(run, *reference, max_tokens=call.stop)
    assert (found.confirmed, found.anomalies.is_cut) == (True, True)


def test_feedback_makes_a_new_version_that_knows_the_failures(reference, llama, task, tmp_path):
    store, old = shutil.copytree(reference[0], tmp_path / "store"), reference[1]
    circuits.find(llama, task, prompts=4, dictionary=old, random=0).save(tmp_path / "circuit")
    failed = [lamp_run(f"grey {it}", "grey", "grey", "QJX, VZK!") for it in range(8)]
    write_lines(tmp_path / "failed.jsonl", failed)
    done = circuits.feedback(
        tmp_path / "failed.jsonl", store, old, tmp_path / "next", files=[tmp_path / "circuit"]
    )
    before, after = done.gain.taught
    assert after > before
    assert (done.generation, len(done.standings)) == (2, 1)
    assert circuits.Dictionary(tmp_path / "next").manifest.ancestors == (
        circuits.Dictionary(old).manifest.hash,
    )
    assert sum(bool(it.run.unsafe) for it in Store(store).runs()) == 8
    assert {it.run for it in circuits.oddities(store, old)} == {it["id"] for it in failed}


def test_drift_makes_a_circuit_stale(reference, llama, task, run_here, tmp_path):
    store, old = reference
    circuits.find(llama, task, prompts=4, dictionary=old, random=0).save(tmp_path / "circuit")
    assert circuits.check([tmp_path / "circuit"], old)[0].stale is None
    sae = circuits.Dictionary(old).coder.sae
    sae.W_dec.copy_(sae.W_dec.roll(1, 1))
    sae.save_to_disk(tmp_path / "sae")
    circuits.dictionary(store, tmp_path / "moved", sae=tmp_path / "sae")
    code, output, _ = run_here("circuits", "check", "circuit", "--dictionary", "moved", "--json")
    assert (code, "features have moved" in rows(output)[0]["stale"]) == (1, True)


def test_each_case_is_labelled_with_the_steps_of_its_fault():
    cases = list(circuits.cases())
    assert cases == list(circuits.cases()) != list(circuits.cases(seed=1))
    assert set(Counter((it["gold"]["fault"], it["gold"]["size"]) for it in cases).values()) == {50}
    for case in cases:
        steps, gold = formats.parse(case["log"]).steps, case["gold"]
        origin, failing = steps[gold["origin_step"] - 1], steps[gold["failing_step"] - 1]
        is_thought = gold["fault"] in ("reasoning_slip", "thought_activation")
        assert (origin.kind, failing) == ("thought" if is_thought else "result", steps[-1])
        wrong = failing.tool if gold["kind"] == "wrong_tool" else failing.text.split("\n")[-1]
        first = next(it for it in steps if wrong in it.text)
        assert first.number > origin.number if "activation" in gold else first is origin


def test_a_fault_in_an_activation_begins_at_its_origin(tmp_path):
    network = load_network(noise(tmp_path))
    case = next(it for it in circuits.cases(20) if "activation" in it["gold"])
    run = formats.parse(case["log"])
    replay = Replay(run, network, 4096, EVERY)
    faulty = replay.residuals(2, hooks_for(run, case["gold"], network))
    first = int(torch.any(faulty != replay.residuals(2), 1).nonzero()[0])
    assert first in replay.transcript.tokens_of(run.steps[case["gold"]["origin_step"] - 1])
