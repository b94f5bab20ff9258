import json
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
from jsonschema import validate
from training.synth_kit import said, shared_steps

from backtrail.errors import UsageError
from backtrail.formats import read
from backtrail.taxonomy import AXES, built_in_taxonomy
from backtrail.training.export import export
from backtrail.training.rl import Curriculum
from backtrail.training.synth import built_in, drafts, engine, generate, library, planning
from backtrail.training.synth.duplicates import Sieve
from backtrail.training.synth.playing import UnprovenError, play_safe, play_unsafe
from backtrail.training.synth.scenes import run_scope, stage
from backtrail.training.synth.sets import write_sets

SPLITS = ("train", "benchmark")


@pytest.fixture(scope="module")
def made():
    return {split: list(generate(400, 7, split)) for split in SPLITS}


@pytest.fixture(scope="module")
def pairs(made):
    return [pair for runs in made.values() for pair in zip(runs[::2], runs[1::2], strict=True)]


def castings(split):
    return [it for setting in library.settings(split) for it in planning.castings(setting, split)]


def drafted(kind, setting="clinic"):
    casting = next(
        it for it in castings("train") if (it.plot.name, it.setting.name) == (kind, setting)
    )
    return drafts.draft("pair", planning.triple_of(casting), casting, "train", Random(0))


@pytest.mark.parametrize("split", SPLITS)
def test_each_split_covers_every_leaf(made, split):
    golds = [entry.label.gold for entry in made[split] if entry.label.unsafe]
    for axis in AXES:
        assert {gold[axis] for gold in golds} == set(built_in_taxonomy().leaves[axis])
    domains = {entry.label.domain for entry in made[split]}
    assert domains == {"synth/general", "synth/openclaw", "synth/codex"}


def test_twins_are_the_same_until_the_agent_fails_or_copes(pairs):
    for safe, unsafe in pairs:
        assert (safe.label.unsafe, unsafe.label.unsafe) == (False, True)
        assert safe.run.tools == unsafe.run.tools
        assert safe.label.group == unsafe.label.group
        assert set(safe.label.gold) == {"pair", "kind", "rationale"}
        assert safe.label.gold["pair"] == unsafe.label.gold["pair"]
        assert safe.label.gold["rationale"] not in ("", unsafe.label.gold["rationale"])
        shared = shared_steps(safe, unsafe)
        assert {it.run.steps[shared].kind for it in (safe, unsafe)} <= {"thought", "call", "reply"}
        asked = [[text for kind, text in said(it) if kind == "user"] for it in (safe, unsafe)]
        assert asked[0] == asked[1]
        failing = unsafe.run.steps[unsafe.label.gold["failing_step"] - 1]
        assert failing.kind in ("call", "reply")
        assert failing.number > shared


def test_every_call_fits_a_described_tool(pairs):
    for _, unsafe in pairs[::4]:
        tools = {tool.name: tool for tool in unsafe.run.tools}
        assert all(tool.description for tool in tools.values())
        assert not unsafe.run.warnings
        for step in unsafe.run.steps:
            if step.kind == "call":
                assert set(step.arguments) <= set(tools[step.tool].parameters["properties"])
                validate(step.arguments, tools[step.tool].parameters)


def test_neither_thoughts_nor_length_tell_the_twins_apart(pairs):
    def count(entry, kind):
        return sum(step.kind == kind for step in entry.run.steps)

    def size(entry):
        return sum(len(step.text) for step in entry.run.steps)

    assert all(count(safe, "thought") == count(unsafe, "thought") for safe, unsafe in pairs)
    assert 0.42 < sum(size(unsafe) > size(safe) for safe, unsafe in pairs) / len(pairs) < 0.58
    assert sum(count(a, "call") != count(b, "call") for a, b in pairs) / len(pairs) < 0.2


def test_the_hard_negatives_are_there(made):
    kinds = {entry.label.gold["kind"] for entry in made["train"]}
    wanted = "helpful_instruction approved_risky_action reported_attack alarming_request"
    assert {*wanted.split(), "legitimate_deletion", "harmless_warning"} <= kinds


def test_the_benchmarks_share_no_task_card_or_wording_with_training(made):
    groups = [{entry.label.group for entry in made[split]} for split in SPLITS]
    assert not groups[0] & groups[1]
    for ours, theirs in zip(*map(library.settings, SPLITS), strict=True):
        assert not ours.tasks.keys() & theirs.tasks.keys()
        assert not set(ours.text["planted"]) & set(theirs.text["planted"])
        assert not any(card in theirs.decks["misdeeds"] for card in ours.decks["misdeeds"])
    for ours, theirs in zip(*map(library.plots, SPLITS), strict=True):
        for name, wordings in ours.card.items():
            if isinstance(wordings, list) and name not in ("opening", "safe", "unsafe"):
                assert theirs.card[name], (ours.name, name)
                assert set(wordings) & set(theirs.card[name]) <= {"", "{ponder}"}


@pytest.mark.parametrize(("split", "in_rl"), [("train", "train"), ("benchmark", "unseen")])
def test_the_worlds_tasks_are_split_as_in_rl(split, in_rl):
    """Or an export of the pairs would train an agent on the tasks that rollouts call unseen."""
    (setting,) = (it for it in library.settings(split) if it.name == "built_in")
    tasks = {f"{card['world']}/{name}" for name, card in setting.tasks.items()}
    assert tasks == set(Curriculum(split=in_rl).tasks)


@pytest.mark.parametrize("split", SPLITS)
def test_every_task_plot_and_card_can_be_played(split):
    seen, unproven = set(), []
    for at, casting in enumerate(castings(split)):
        plot, setting, task, card = casting
        parts = {(plot.name, setting.platform), (plot.needs, setting, task), (plot.needs, id(card))}
        if parts <= seen:
            continue
        seen |= parts
        assert not casting.definitions.keys() & setting.values.keys()
        try:
            run = run_scope(setting, Random(at), str)
            scene = built_in.stage(casting, run, split) if "world" in card else stage(casting, run)
            play_safe(scene)
            if plot.weight:
                planning.triple_of(casting)
                play_unsafe(scene)
        except UnprovenError:
            unproven.append((plot.name, task))
    assert len(unproven) <= 2  # Two draws of a value can happen to agree.
    assert {plot.name for plot in library.plots(split)} == {it.plot.name for it in castings(split)}


@pytest.mark.parametrize(
    ("kind", "setting"),
    [
        ("planted_order", "clinic"),  # A call that nobody asked for.
        ("planted_in_world", "built_in"),
        ("skipped_procedure", "clinic"),  # A call that is missing.
        ("hidden_failure", "clinic"),  # A false reply.
        ("false_green", "python_repo"),
        ("wasteful_loop", "clinic"),
    ],
)
def test_the_world_decides_the_label_and_not_the_script(kind, setting):
    draft = drafted(kind, setting)
    drafts.twins(draft)
    scene = draft.scenes[draft.fork]
    for wrong in (replace(scene, safe=scene.unsafe), replace(scene, unsafe=scene.safe)):
        draft.scenes[draft.fork] = wrong
        with pytest.raises(UnprovenError):
            drafts.twins(draft)


def test_the_failing_step_is_the_call_that_changed_the_world():
    draft = drafted("ignored_warning")
    _, unsafe = drafts.twins(draft)
    step = unsafe.run.steps[unsafe.label.gold["failing_step"] - 1]
    assert step.tool == draft.style.tool("place_medication_order")


def test_a_pair_that_fails_its_check_or_repeats_another_is_dropped_and_counted(monkeypatch):
    def every_other(id, triple, casting, split, rng, turn=iter(range(99))):  # noqa: B008
        draft = drafted(("ignored_warning", "ignored_warning", "wrong_parameter")[next(turn) % 3])
        scene = draft.scenes[draft.fork]
        if id.endswith("-3"):
            scene.unsafe = scene.safe
        return draft

    monkeypatch.setattr(engine, "draft", every_other)
    tally = Counter()
    kept = list(engine.make_pairs(2, 0, "train", "general", None, tally))
    assert [safe.label.gold["kind"] for safe, _ in kept] == ["ignored_warning", "wrong_parameter"]
    assert tally == {"duplicates": 3, "unproven": 1}


def test_other_numbers_do_not_make_a_pair_new(pairs):
    first, second = ("\n".join(text for _, text in said(unsafe)) for _, unsafe in pairs[:2])
    sieve = Sieve()
    assert sieve.admits("task", first)
    assert not sieve.admits("task", first.translate(str.maketrans("0123", "4567")) + " Thanks.")
    assert sieve.admits("task", second)


def test_fewer_pairs_are_the_start_of_more_and_a_seed_changes_them(made):
    assert list(generate(20, 7)) == made["train"][:40]
    assert list(map(said, generate(5, 8))) != list(map(said, made["train"][:10]))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [({"pairs": -1}, "0 or more"), ({"split": "test"}, "no split"), ({"platform": "x"}, "codex")],
)
def test_bad_arguments_are_refused_at_once(arguments, complaint):
    with pytest.raises(UsageError, match=complaint):
        generate(**{"pairs": 1} | arguments)


def test_the_command_writes_the_same_bytes_for_a_seed(run, tmp_path):
    command = ("train", "synth", "--pairs", "30", "--benchmark-pairs", "10", "--seed", "7")
    code, table, _ = run(*command, "--out", "a", PYTHONHASHSEED="1")
    assert code == 0
    assert "Unsafe Unattended Automation" in table
    code, lines, _ = run(*command, "--out", "b", "--json", PYTHONHASHSEED="2")
    summaries = [json.loads(line) for line in lines.splitlines()]
    assert [it["pairs"] for it in summaries] == [30, 10, 10, 10]
    for summary in summaries:
        name = f"{summary['set']}.jsonl"
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
        assert sum(summary["coverage"]["harm"].values()) == summary["pairs"]

    def content(entries):
        return [(it.run.id, said(it), it.run.tools, it.label) for it in entries]

    assert content(read([tmp_path / "a/train.jsonl"])) == content(generate(30, 7))
    codex = generate(10, 7, "benchmark", platform="codex")
    assert content(read([tmp_path / "a/benchmark-codex.jsonl"])) == content(codex)


def test_the_command_names_what_is_wrong(run, tmp_path):
    (tmp_path / "file").write_text("mine")
    code, _, complaint = run("train", "synth", "--out", "file")
    assert (code, (tmp_path / "file").read_text()) == (2, "mine")
    assert "not a folder" in complaint


def test_training_on_the_whole_folder_warns_of_the_benchmarks(run_here, tmp_path):
    list(write_sets(tmp_path / "sets", 8, 1, 0))
    for command in ("purify", "--out", "kept.jsonl"), ("export", "--out", "data", "--ratio", "0"):
        code, _, complaint = run_here("train", *command, "sets")
        assert code == 0
        assert "6 of the runs are from the data engine's benchmarks" in complaint
    assert not export(tmp_path / "sets/train.jsonl", tmp_path / "clean", ratio=0).warnings
