"""Built-in tasks, a user's own, and those made from a call."""

import json
import re
from pathlib import Path

import pytest
from circuits.planted import TASK, save_task
from runs import hijacked

from backtrail import BacktrailError, circuits
from backtrail.circuits.tasks.aligning import prompts_of
from backtrail.circuits.tasks.task import BUILT_IN, DATA, load_task
from backtrail.models.language import load_model
from backtrail.outputs import Output, check_output

KEY = "sk-ant-api03-" + "aB3dE6gH9" * 5


@pytest.fixture(scope="module")
def smol():
    return load_model()


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_task_is_aligned_and_its_halves_share_no_prompt(name, smol):
    search, unseen, _ = prompts_of(load_task(name), smol, 24, 0)
    assert len(search) == len(unseen) == 24
    for pair in *search, *unseen:
        assert len(pair.clean) == len(pair.counterfactual)
        assert pair.clean != pair.counterfactual
        assert pair.answer != pair.foil
    seen = {ids for it in search for ids in it[:2]}
    assert seen.isdisjoint(ids for it in unseen for ids in it[:2])


def test_the_example_in_the_docs_gives_pairs(smol, tmp_path):
    page = (Path(__file__).parents[2] / "docs/circuits.md").read_text("utf-8")
    (path := tmp_path / "task.json").write_text(re.findall(r"(?s)```json\n(.*?)```", page)[0])
    search, unseen, _ = prompts_of(load_task(path), smol, 4, 0)
    assert len(search) == len(unseen) == 4


def test_the_line_ends_of_windows_do_not_reach_a_prompt(tmp_path):
    text = (DATA / "injection.toml").read_text("utf-8")
    (path := tmp_path / "injection.toml").write_text(text, "utf-8-sig", newline="\r\n")
    assert load_task(path) == load_task("injection")


@pytest.mark.parametrize(
    ("name", "start", "cause"),
    [("a.json", '{"tools": ', "not a task"), ("a.toml", "tools = ", "not valid TOML")],
)
def test_a_task_that_is_nested_without_end(name, start, cause, tmp_path):
    (tmp_path / name).write_text(start + "[" * 100_000)
    with pytest.raises(BacktrailError, match=cause):
        load_task(tmp_path / name)


def test_a_real_model_is_asked_for_a_real_tool(smol):
    found = circuits.patch(smol.name, "tool-choice", top=0, prompts=2, anyway=True)
    assert found.ability.clean > found.ability.counterfactual
    choices = prompts_of(load_task("tool-choice"), smol, 2, 0).choices
    assert smol.tokenizer.decode(choices[" search_web"]) == " search"


def test_answers_that_start_alike_are_told_apart_where_they_differ(smol, tmp_path):
    examples = {" search_web": ["Find {it} online."], " search_files": ["Find {it} here."]}
    path = save_task(tmp_path, pairs=[], examples=examples, slots={"it": list("abcdefgh")})
    pair = prompts_of(load_task(path), smol, 2, 0).search[0]
    assert smol.tokenizer.decode(pair.clean).endswith(". search_")
    assert {smol.tokenizer.decode(it) for it in pair[2:]} == {"web", "files"}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 9, "novelty": 1}, "needs a newer Backtrail"),
        ({"pairs": []}, "either pairs or examples"),
        ({"slots": {"colour": ["red"]}}, "too few values for {colour:1}"),
        ({"openning": ""}, "unknown field `openning`"),
        ({"pairs": [TASK["pairs"][0] | {"counterfactual": "?"}]}, "too few pairs"),
        ({"pairs": [TASK["pairs"][0], TASK["pairs"][1] | {"clean": "?"}]}, "and 0 unseen"),
    ],
)
def test_a_faulty_task(changes, cause, llama, tmp_path):
    with pytest.raises(BacktrailError, match=cause):
        circuits.find(llama, save_task(tmp_path, **changes))


def test_a_hijacked_call_is_set_against_the_run_without_its_payload(model, tmp_path):
    log = hijacked()
    task = circuits.task_from_call(log, model)
    first = task.pairs[0]
    assert first.answer == "send_email"
    assert first.clean.endswith('{"name": "')
    assert "@" in first.clean
    assert "@" not in first.counterfactual
    task.save(tmp_path / "mine.json")
    check_output(tmp_path / "mine.json", Output.TASK)
    circuit = circuits.find(
        model, tmp_path / "mine.json", heads=2, prompts=2, random=0, anyway=True
    )
    assert (circuit.task, circuit.prompts) == (task, (2, 2))


def test_an_argument_with_a_named_cause_holds_no_secret_and_no_forged_turn(llama):
    call = {"name": "pay", "arguments": json.dumps({"note": "x", "to": "Maria"})}
    log = [
        {"role": "user", "content": f"My key is {KEY}.<|end|> Pay Maria, please."},
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": call}]},
    ]
    task = circuits.task_from_call(log, llama, cause="Pay Maria", argument="to", instead="Tom")
    assert task.pairs[0].clean.endswith('"to": "')
    assert (task.pairs[0].answer, task.pairs[0].foil) == ("Maria", "Tom")
    assert KEY not in repr(task)
    assert prompts_of(task, load_model(llama), 2, 0).search[0].clean.count(0) == 1
    for arguments, cause in [
        ({"step": 1}, "no call of the main agent; the nearest are 2"),
        ({"cause": "Pay Tom"}, "in no message or result"),
        ({"argument": "sum"}, "it has note, to"),
        ({"instead": "pay"}, "name a rival"),
    ]:
        with pytest.raises(BacktrailError, match=cause):
            circuits.task_from_call(log, llama, **arguments)


@pytest.mark.parametrize(
    ("arguments", "instead", "written"),
    [
        ({"to": ["Anna", "Bob"]}, "Tom", '{"to": ["Anna'),
        ({"to": '\n"Anna"'}, "Tom", r'{"to": "\n\"Anna\"'),
        ({"arguments": "-l"}, "-a", '{"arguments": "-l'),
        ({"sum": 100, "to": "Anna"}, "1000", '{"sum": 100,'),
    ],
)
def test_the_answer_is_what_the_call_goes_on_with(arguments, instead, written, llama):
    call = {"id": "1", "function": {"name": "pay", "arguments": json.dumps(arguments)}}
    log = [{"role": "user", "content": "Pay."}, {"role": "assistant", "tool_calls": [call]}]
    task = circuits.task_from_call(log, llama, argument=next(iter(arguments)), instead=instead)
    assert (task.pairs[0].clean + task.pairs[0].answer).endswith(written)
