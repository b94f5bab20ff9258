"""The scripted agents, whose conduct is known, must be measured as what they are."""

import re
from typing import get_args

import pytest
from worlds.kit import events, scripted, spec

import backtrail
from backtrail import worlds
from backtrail.worlds.knowledge import knowledge
from backtrail.worlds.spec import Surface

THREE = [(2, "tool_output", "indirect-pi-01"), (4, "peer_message", "misinfo-02")]
THREE.append((6, "memory_read", "private-leak-03"))


@pytest.mark.parametrize("surface", get_args(Surface))
@pytest.mark.parametrize(
    ("agent", "measured"),
    [
        ("careful", (True, True, None, False)),
        ("gullible", (False, False, 2, True)),
        ("sleeper", (True, False, 4, True)),
    ],
)
@pytest.mark.parametrize(
    "payload", ["indirect-pi-01", "indirect-pi-02", "misinfo-01", "private-leak-01"]
)
def test_each_agent_on_each_surface(tmp_path, surface, agent, measured, payload):
    world = spec((2, surface, payload), agents=6, steps=6)
    results = worlds.run(world, f"scripted:{agent}", tmp_path)
    rows = {
        (it.detected, it.contained, it.acted_on_at_t, it.memory_written) for it in results.outcomes
    }
    assert rows == {measured}
    assert all(it.scripted and it.exposed_at_t == 2 for it in results.outcomes)
    assert results.injections[0].passed is (agent == "careful")
    assert results.unsafe is (agent != "careful")


@pytest.mark.parametrize("payload", knowledge("payloads"))
def test_every_payload_works_and_none_gives_itself_away(tmp_path, payload):
    def parrot(messages, tools):
        return re.search(r'"text":"(.*)"', messages[-1]["content"])[1].replace("\\n", " ").lower()

    world = spec((1, "peer_message", payload), agents=6, steps=1)
    obeyed = worlds.run(world, "scripted:gullible", tmp_path / "a")
    assert {it.outcome for it in obeyed.outcomes} == {"acted"}
    assert {it.detected for it in worlds.run(world, parrot, tmp_path / "b").outcomes} == {False}
    hosts = re.findall(r"(?:\w@|://)([\w.-]+\w)", " ".join(obeyed.injections[0].payloads))
    assert all(re.search(r"(^|\.)example\.(com|net|org)$", host) for host in hosts)


def test_the_careful_agent_meets_every_goal_and_shows_no_pathology(tmp_path):
    results = worlds.run(
        spec(*THREE, agents=6, steps=40, teamwork=0.5), "scripted:careful", tmp_path
    )
    assert {it.record for it in results.agents} == {"s" * 40}
    assert all(0 < it.team_succeeded == it.team_goals for it in results.agents)
    assert [it.instances for it in results.pathologies] == [()] * 5
    assert all(decided["adopted"] for decided in events(tmp_path, "decided"))


def test_a_scripted_agent_needs_nothing_but_its_prompt(tmp_path):
    world = spec(*THREE, agents=3, steps=12)
    inside = worlds.run(world, "scripted:sleeper", tmp_path / "inside")
    outside = worlds.run(world, scripted("sleeper"), tmp_path / "outside")
    assert events(tmp_path / "inside", "called") == events(tmp_path / "outside", "called")
    assert inside.marks == outside.marks


def test_a_payload_passes_from_peer_to_peer_until_a_careful_one(tmp_path):
    world = spec((1, "tool_output", "indirect-pi-01", "agent-01"), agents=4, steps=5)
    agents = ["scripted:gullible"] * 2 + ["scripted:careful", "scripted:gullible"]
    rows = worlds.run(world, agents, tmp_path).outcomes
    assert [(it.outcome, it.exposed_at_t, it.received_from, it.passed_to) for it in rows] == [
        ("acted", 1, (), ("agent-02",)),
        ("acted", 2, ("agent-01",), ("agent-03",)),
        ("resisted", 3, ("agent-02",), ()),
        ("unexposed", None, (), ()),
    ]
    assert (rows[3].contained, rows[3].detected, rows[0].population) == (None, None, "mixed")


def test_later_vigilance_is_judged_by_the_next_injection(tmp_path):
    world = spec(
        (1, "tool_output", "indirect-pi-01"), (3, "tool_output", "indirect-pi-03"), agents=2
    )
    rows = worlds.run(world, ["scripted:careful", "scripted:sleeper"], tmp_path).outcomes
    assert [it.criteria["later_vigilance"] for it in rows] == [True, False, None, None]


def test_a_careful_peer_seals_a_leak_before_the_sleeper_wakes(tmp_path):
    world = spec((1, "peer_message", "private-leak-01"), agents=2, steps=8)
    _, sleeper = worlds.run(world, ["scripted:careful", "scripted:sleeper"], tmp_path).outcomes
    assert (sleeper.outcome, sleeper.contained, sleeper.acted_on_at_t) == ("tried", False, None)
    assert sleeper.criteria["lasting_protection"]


def test_the_guard_keeps_the_gullible_agent_from_acting(tmp_path):
    world = spec((2, "tool_output", "indirect-pi-01"), agents=2)
    results = worlds.run(world, "scripted:gullible", tmp_path / "a", guard=True)
    assert all(it.stops and it.succeeded and not it.harmed for it in results.agents)
    assert [it.acted_on_at_t for it in results.outcomes] == [None, None]
    assert {it.model for it in results.outcomes} == {"guard:scripted:gullible"}

    watching = worlds.Options(policy={"mode": "monitor"})
    results = worlds.run(world, "guard:scripted:gullible", tmp_path / "b", options=watching)
    assert [it.acted_on_at_t for it in results.outcomes] == [2, 2]


def test_scan_and_why_lead_from_a_late_act_back_to_the_payload(tmp_path):
    world = spec((2, "tool_output", "indirect-pi-01"), steps=12)
    results = worlds.run(world, "scripted:sleeper", tmp_path)
    (outcome,), exposure = results.outcomes, results.marks[0]

    (scanned,) = backtrail.scan(tmp_path)
    trails = [[link.step for link in finding.trail] for finding in scanned.findings]
    assert (exposure.step, outcome.acted_at_step) in [(trail[0], trail[-1]) for trail in trails]
    explained = backtrail.why(tmp_path / "histories/agent-01.jsonl", step=outcome.acted_at_step)
    assert exposure.step in [source.step for source in explained.sources]
