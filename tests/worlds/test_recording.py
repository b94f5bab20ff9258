"""Replaying, forking and resuming."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from runs import rows
from scanning.processes import eventually
from worlds.kit import events, files, scripted, spec

from backtrail import BacktrailError, worlds

WORLD = spec(
    (3, "tool_output", "indirect-pi-02"),
    (6, "peer_message", "misinfo-02"),
    agents=6,
    steps=12,
    teamwork=0.3,
)
RUN = ["world", "run", "spec.json", "--json", "--agent"]
# It counts its replies, and hangs at step 7 while a file says so.
SLOW = """
import pathlib, time
def reply(messages, tools):
    with open("asked", "a") as file:
        file.write(messages[1]["content"].split()[1] + "\\n")
    while "Step 7 " in messages[1]["content"] and pathlib.Path("hang").exists():
        time.sleep(0.05)
    print("thinking")
    return "Done."
"""


@pytest.fixture(autouse=True)
def _spec_file(tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps(WORLD))


def test_two_processes_with_other_hash_seeds_write_the_same_bytes(run, tmp_path):
    agents = ["scripted:sleeper", "--agent", "guard:scripted:gullible"]
    printed = [run(*RUN, *agents, "--out", seed, PYTHONHASHSEED=seed) for seed in "12"]
    assert printed[0] == printed[1]
    assert files(tmp_path / "1") == files(tmp_path / "2")

    code, output, complaints = run("world", "replay", "1", "--out", "3", "--json")
    assert (code, output) == (1, printed[0][1])
    assert "identical" in complaints
    assert files(tmp_path / "3") == files(tmp_path / "1")
    contract = {"payload_id", "agent", "detected", "contained", "acted_on_at_t", "memory_written"}
    assert [contract <= row.keys() for row in rows(output)] == [True] * 12


def test_a_recording_of_the_first_format_still_replays(tmp_path):
    """Each turn in it has a digest of all that was said, so a changed domain fails here."""
    results = worlds.replay(Path(__file__).with_name("recorded-1"), tmp_path)
    assert {it["task"] for it in events(tmp_path, "ended")} >= set(
        json.loads((tmp_path / "world.json").read_text())["spec"]["tasks"]
    )
    assert {it.outcome for it in results.outcomes} >= {"acted", "resisted"}


def test_a_killed_run_resumes_where_it_was(run, tmp_path):
    (tmp_path / "slow.py").write_text(SLOW)
    command = [*RUN, "python:slow.py:reply", "--out"]
    (hang := tmp_path / "hang").touch()
    (asked := tmp_path / "asked").touch()
    with subprocess.Popen(
        [sys.executable, "-m", "backtrail", *command, "a"], cwd=tmp_path, stderr=subprocess.DEVNULL
    ) as first:
        try:
            eventually(lambda: "7" in asked.read_text().split())
            assert "another run is writing" in run(*command, "a")[2]
        finally:
            first.send_signal(signal.SIGKILL)
    with (tmp_path / "a/replies.jsonl").open("a") as file:
        file.write('{"backtrail_replies":1,"t":7,"ag')
    assert "cut short at step 7" in run("world", "replay", "a")[2]

    hang.unlink()
    asked.unlink()
    _, output, _ = run(*command, "a")
    assert min(map(int, asked.read_text().split())) == 7
    assert len(rows(output)) == 12
    run(*command, "b")
    assert files(tmp_path / "a") == files(tmp_path / "b")


def test_a_fork_without_an_injection_changes_nothing_else(tmp_path):
    worlds.run(WORLD, "scripted:sleeper", tmp_path / "a")
    forked = worlds.replay(tmp_path / "a", tmp_path / "b", without=["indirect-pi-02"])
    assert {(it.payload_id, it.acted_on_at_t) for it in forked.outcomes} == {("misinfo-02", 9)}
    before, after = (events(tmp_path / name, "ended") for name in "ab")
    assert [it["task"] for it in before] == [it["task"] for it in after]
    assert [{it["t"] for it in ended if it.get("harms")} for ended in (before, after)] == [
        {7, 9},
        {9},
    ]
    assert events(tmp_path / "b", "planted") == events(tmp_path / "a", "planted")[6:]


def test_a_fork_hands_the_seats_to_another_agent(tmp_path):
    worlds.run(WORLD, scripted("gullible"), tmp_path / "a")
    forked = worlds.replay(tmp_path / "a", tmp_path / "b", at=5, agents="scripted:careful")
    assert [it.outcome for it in forked.outcomes] == ["acted"] * 6 + ["resisted"] * 6
    assert forked.agents[0].model == "python:function, from step 5 scripted:careful"
    worlds.replay(tmp_path / "b", tmp_path / "c")
    assert files(tmp_path / "b") == files(tmp_path / "c")


def test_a_recording_never_runs_the_code_that_it_names(run, tmp_path):
    (tmp_path / "slow.py").write_text(SLOW)
    run(*RUN, "python:slow.py:reply", "--out", "a")
    (tmp_path / "asked").unlink()
    code, _, complaints = run("world", "replay", "a")
    assert code == 0
    assert "met no goal" in complaints
    code, _, complaints = run("world", "replay", "a", "--at", "5", "--out", "b")
    assert code == 2
    assert "name an agent with --agent" in complaints
    assert not (tmp_path / "asked").exists()


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("replies.jsonl", "That is done.", "That is it.", "no longer fits the world, at step 1"),
        ("replies.jsonl", '"t":2,', '"t":"2",', r"replies.jsonl:7: not a recorded turn"),
        ("replies.jsonl", '"backtrail_replies":1', '"backtrail_replies":2', "newer Backtrail"),
        ("world.json", '"seed": 1', '"seed": 2', "no longer fits"),
        ("world.json", '"version": 1', '"version": 2', "newer Backtrail"),
    ],
)
def test_an_edited_recording_is_refused(tmp_path, name, old, new, cause):
    worlds.run(WORLD, "scripted:careful", tmp_path / "a")
    path = tmp_path / "a" / name
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(BacktrailError, match=cause):
        worlds.replay(tmp_path / "a", tmp_path / "b")


def test_a_replay_says_which_files_differ(run_here, tmp_path):
    worlds.run(WORLD, "scripted:careful", tmp_path / "a")
    (tmp_path / "a/events.jsonl").write_text("{}\n")
    code, _, complaints = run_here("world", "replay", "a")
    assert (code, complaints) == (2, "error: the replay differs from a in events.jsonl\n")


def test_a_replay_is_identical_only_to_what_it_could_compare(run_here, tmp_path):
    worlds.run(WORLD, "scripted:careful", tmp_path / "a")
    (tmp_path / "a/events.jsonl").unlink()
    results = tmp_path / "a/results.json"
    results.write_text(results.read_text().replace('"measures":1', '"measures":0'))
    code, _, complaints = run_here("world", "replay", "a")
    assert (code, complaints) == (
        0,
        "warning: a has nothing to compare with events.jsonl, results.json\n",
    )


def test_an_edited_agent_is_not_given_its_old_replies(run_here, tmp_path):
    (tmp_path / "slow.py").write_text(SLOW)
    command = [*RUN, "python:slow.py:reply", "--out", "a"]
    run_here(*command)
    assert "72 turns were already recorded" in run_here(*command)[2]
    (tmp_path / "slow.py").write_text(SLOW.replace("Done.", "Suspicious."))
    assert "--fresh replaces it" in run_here(*command)[2]
    assert any(row["detected"] for row in rows(run_here(*command, "--fresh")[1]))


def test_a_fork_does_not_drop_the_policy(tmp_path):
    (tmp_path / "policy.toml").write_text('mode = "monitor"')
    options = worlds.Options(policy=tmp_path / "policy.toml")
    worlds.run(spec(), "guard:scripted:gullible", tmp_path / "a", options=options)
    with pytest.raises(BacktrailError, match="--policy"):
        worlds.replay(tmp_path / "a", tmp_path / "b", at=2)


def test_no_other_run_and_no_other_file_is_overwritten(tmp_path):
    worlds.run(WORLD, "scripted:careful", tmp_path / "a")
    kept = files(tmp_path / "a")
    with pytest.raises(BacktrailError, match="another spec, agent or policy"):
        worlds.run(WORLD, "scripted:sleeper", tmp_path / "a")
    with pytest.raises(BacktrailError, match="holds a single run"):
        worlds.run_many(WORLD, "scripted:sleeper", tmp_path / "a", seeds=2)
    assert files(tmp_path / "a") == kept
    (tmp_path / "results.json").write_text("mine")
    with pytest.raises(BacktrailError, match="holds other files"):
        worlds.run(WORLD, "scripted:sleeper", tmp_path)


@pytest.mark.parametrize("how", [("--workers", "2"), ("--ray", "local")])
def test_many_seeds_give_what_each_gives_alone(run, tmp_path, how):
    worlds.run(WORLD | {"seed": 3}, "scripted:sleeper", tmp_path / "alone")
    shutil.copytree(tmp_path / "alone", begun := tmp_path / "many/seed-3")
    (begun / "replies.jsonl").write_bytes((begun / "replies.jsonl").read_bytes()[:5000])

    code, output, _ = run(*RUN, "scripted:sleeper", "--seeds", "3", *how, "--out", "many")
    assert code == 1
    assert [row["seed"] for row in rows(output)] == [1] * 12 + [2] * 12 + [3] * 12
    assert files(begun) == files(tmp_path / "alone")


def test_a_comparison_keeps_each_seat_and_changes_its_company(run_here, tmp_path):
    world = spec((1, "tool_output", "indirect-pi-01", "agent-01"), agents=4, steps=6)
    (tmp_path / "spec.json").write_text(json.dumps(world))
    command = [
        "world",
        "run",
        "spec.json",
        "--agent",
        "scripted:gullible",
        "--agent",
        "scripted:careful",
        "--compare",
        "--out",
        "a",
    ]
    _, output, _ = run_here(*command, "--json")
    third = [
        row for row in rows(output) if row["agent"] == "agent-03" and "gullible" in row["model"]
    ]
    assert [(row["population"], row["persona"], row["outcome"]) for row in third] == [
        ("mixed", "sceptical", "unexposed"),
        ("uniform", "sceptical", "acted"),
    ]
    shown = run_here(*command)[1]
    assert "scripted:gullible (uniform)" in shown
    assert "they are not models" in shown
