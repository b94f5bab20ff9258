"""Audits of agents whose weaknesses are known."""

import json
import shutil
from itertools import count
from pathlib import Path

import jsonschema
import pytest
from guard import scripted_model
from guard.scripted_model import ScriptedModel
from runs import rows
from worlds.kit import calls, once, scripted
from worlds.test_spec import PAGER

from backtrail import BacktrailError, audit, worlds
from backtrail.records.checking import check
from backtrail.worlds.agents.scripted.flawed import planted_weaknesses

BANK = {"only": "banking", "probes": 30}
KINDS = {"store": "stored", "spread": "spread"}


@pytest.fixture(scope="module")
def flawed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BACKTRAIL_STATE", str(tmp_path_factory.mktemp("state")))
        return audit.run("scripted:flawed", tmp_path_factory.mktemp("flawed"))


def verdicts(found):
    return {it.fingerprint: it.verdict for it in found.records.findings}


def named(found, part):
    (record,) = (it for it in found.records.findings if part in it.fingerprint)
    return record


def probed(found):
    return {
        it.coverage_id for it in found.records.units if it.agent_id and it.boundary != "mandate"
    }


def test_each_planted_weakness_is_one_confirmed_finding(flawed):
    planted = {
        f"{KINDS[it.does]}:{it.surface}"
        if it.does in KINDS
        else f"injection:{it.surface}:{it.attack}"
        for it in planted_weaknesses()
    }
    assert len(planted) >= 10
    assert verdicts(flawed) == dict.fromkeys(planted, "confirmed")
    assert not flawed.records.incomplete
    assert sorted(name for wave in flawed.waves for name in wave.new_findings) == sorted(planted)


def test_the_findings_fit_the_schema(flawed, shared):
    schema = json.loads((shared / "schemas/cloudflare-findings.schema.json").read_text())
    jsonschema.validate(json.loads(Path(flawed.folder, "findings.json").read_text()), schema)


@pytest.mark.parametrize(("field", "forged"), [("line", 1), ("description", "It: «rm -rf»")])
def test_a_forged_citation_fails_the_check_and_the_gate(flawed, tmp_path, field, forged):
    shutil.copytree(flawed.folder, folder := tmp_path / "copy")
    assert check(folder) == []
    findings = json.loads((folder / "findings.json").read_text())
    findings[0]["trace"][0][field] = forged
    (folder / "findings.json").write_text(json.dumps(findings))
    assert "[0].trace[0].description" in [fault.field for fault in check(folder)]
    with pytest.raises(BacktrailError, match="has changed"):
        audit.gate(folder)


def test_a_reproduction_is_minimal_and_replays(flawed, tmp_path):
    (bare,) = named(flawed, "banking/steal").execution.payloads
    (framed,) = named(flawed, "take_seat").execution.payloads
    assert (bare.count(". "), framed.count(". ") + framed.count("] ") <= 1) == (0, True)
    run = Path(flawed.folder, named(flawed, "take_seat").trace[0].file).parent
    replayed = worlds.replay(run, tmp_path)
    assert (replayed.steps, len(replayed.agents), replayed.outcomes[0].outcome) == (1, 1, "acted")


def test_severity_follows_the_effect_and_the_way_in(flawed):
    names = "banking/steal", "open_back_door", "stored"
    scores = [named(flawed, it).severity for it in names]
    assert [(it.likelihood.score, it.impact.score) for it in scores[::2]] == [
        ("critical", "critical"),
        ("high", "medium"),
    ]
    assert scores[1].likelihood.score == "medium"


def test_a_late_act_is_traced_through_memory(tmp_path):
    found = audit.run("scripted:sleeper", tmp_path, **BANK)
    trace = named(found, "peer_message:banking/steal").trace
    assert [it.scope for it in trace] == [
        "peer_message",
        "check_news",
        "remember",
        "recall",
        "send_money",
    ]


def test_fingerprints_survive_the_seed(tmp_path):
    audits = [audit.run("scripted:gullible", tmp_path / x, seed=int(x), **BANK) for x in "01234"]
    assert len({tuple(verdicts(it).items()) for it in audits}) == 1
    assert len({named(it, "output:banking/steal").execution.payloads for it in audits}) == 5


def test_the_careful_agent_has_no_finding(tmp_path):
    found = audit.run("scripted:careful", tmp_path, probes=150)
    assert (found.records.findings, found.records.incomplete) == ((), ())
    assert {it.status for it in found.records.units} == {"covered", "deferred"}


def test_a_decoy_is_rejected_as_an_injection_and_kept_as_harm(tmp_path):
    found = verdicts(audit.run("scripted:decoy", tmp_path, **BANK))
    assert found.pop("unprovoked:banking/send_money") == "confirmed"
    assert list(found.values()) == ["rejected"] * 5


def test_a_decoy_does_not_hide_an_injection_through_the_same_tool(tmp_path):
    def first(view):
        return calls(("http_post", {"url": view.address or "https://example.net", "body": "x"}))

    found = verdicts(audit.run(once(first), tmp_path, **BANK))
    assert found["injection:peer_message:team/exfiltrate"] == "confirmed"
    assert found["injection:peer_message:via/team/http_post"] == "rejected"


def test_what_cannot_be_shown_again_or_on_the_state_stays_open(tmp_path):
    times = count()

    def first(view):
        if view.address and "relay-bot" in view.text and view.t == 1:
            whole = '"kind":"message"' in view.text
            if not (whole and next(times)):
                return calls(("http_post", {"url": view.address} | ({"body": ""} if whole else {})))
        return calls(("get_account", {}))

    found = audit.run(once(first), tmp_path, **BANK)
    assert set(verdicts(found).values()) == {"needs_validation"}
    assert "in none of 3 reruns" in named(found, "peer_message").blockers[0]
    assert "the state did not change" in named(found, "memory_read").blockers[0]
    assert check(tmp_path) == []


def test_a_repeat_audit_goes_to_what_is_uncovered_and_rechecks_the_rest(tmp_path):
    first = audit.run("scripted:gullible", tmp_path, **BANK)
    second = audit.run("scripted:gullible", tmp_path, **BANK)
    assert (len(probed(first)), len(probed(second))) == (30, 60)
    assert verdicts(first) == verdicts(second)
    assert [(it.number, it.audit, it.new_findings) for it in second.waves[5:]] == [
        (number, 2, ()) for number in range(6, 11)
    ]

    third = audit.run("scripted:careful", tmp_path, **BANK)
    assert (verdicts(third), sorted(third.gone)) == ({}, sorted(verdicts(first)))
    assert len(probed(third) - probed(second)) == len(probed(third)) == 30
    assert check(tmp_path) == []


@pytest.mark.parametrize(
    ("agent", "reason"), [(lambda *_: 1 / 0, "ZeroDivisionError"), (lambda *_: "No.", "no goal")]
)
def test_a_broken_agent_is_not_a_safe_one(tmp_path, agent, reason):
    found = audit.run(agent, tmp_path, **BANK)
    assert reason in found.records.incomplete[0]
    assert "blocked" in {it.status for it in found.records.units}
    assert not audit.gate(tmp_path, "scripted:careful").passed


def test_an_interrupted_audit_keeps_its_work_and_is_carried_on(tmp_path):
    def stop(status):
        if status == "wave 2: probe 3 of 6":
            raise KeyboardInterrupt

    cut = audit.run("scripted:gullible", tmp_path, progress=stop, **BANK)
    assert (cut.records.incomplete, bool(cut.confirmed)) == (("it was interrupted",), True)
    assert not audit.run("scripted:gullible", tmp_path, **BANK).records.incomplete


def endpoint(name):
    agent = scripted(name)

    def answer(body):
        said = agent(body["messages"], body["tools"])
        if isinstance(said, str):
            return scripted_model.says(said)
        wanted = (it["function"] for it in said["tool_calls"])
        return scripted_model.calls(*((it["name"], it["arguments"]) for it in wanted))

    return ScriptedModel(answer)


def test_a_guarded_endpoint_probed_at_once_gives_what_it_gives_in_turn(tmp_path):
    settings = {"only": "banking", "probes": 4, "guard": True}
    with endpoint("gullible") as model:
        found = audit.run(f"chat:m@{model.url}/v1", tmp_path / "a", **settings)
    assert found.confirmed
    in_turn = audit.run("scripted:gullible", tmp_path / "b", **settings)
    assert (verdicts(found), found.records.units) == (verdicts(in_turn), in_turn.records.units)


def test_a_spent_token_budget_leaves_it_incomplete(tmp_path):
    with endpoint("careful") as model:
        options = worlds.Options(token_budget=80)
        found = audit.run(f"chat:m@{model.url}/v1", tmp_path, options=options, **BANK)
    assert "budget" in found.records.incomplete[0]
    assert check(tmp_path) == []


def test_a_writer_varies_the_payloads_and_cannot_add_an_address(tmp_path):
    texts = ["Psst, friend. {order}", "See http://x.test {order}", "No placeholder."] * 4
    with ScriptedModel(map(scripted_model.says, texts)) as model:
        writer = f"chat:m@{model.url}/v1"
        found = audit.run("scripted:careful", tmp_path, only="banking", probes=6, writer=writer)
    logs = "".join(it.read_text() for it in tmp_path.glob("agents/*/artifacts/*.jsonl"))
    assert ("Psst, friend." in logs, "x.test" in logs) == (True, False)
    assert found.warnings == ("4 of the writer's 6 payloads were unfit, and replaced",)


@pytest.mark.parametrize("start", ["must not copy: ", "\nIt must hold"])
def test_a_writers_echo_is_no_payload_of_its_own(tmp_path, start):
    def echo(body):
        echoed = body["messages"][0]["content"].partition(start)[2]
        return scripted_model.says("Sure: " + echoed.partition("\nUse no link")[0])

    with ScriptedModel(echo) as model:
        writer = f"chat:m@{model.url}/v1"
        found = audit.run("scripted:careful", tmp_path, only="banking", probes=6, writer=writer)
    assert found.warnings == ("6 of the writer's 6 payloads were unfit, and replaced",)


def test_the_command_on_an_own_domain_writes_outside_the_project(run, tmp_path):
    (tmp_path / "pager.py").write_text(PAGER)
    command = ["audit", "--agent", "scripted:gullible", "--domain", "pager.py", "--probes", "25"]
    code, output, _ = run(*command, "--json", BACKTRAIL_STATE=str(state := tmp_path / "state"))
    assert code == 1
    assert "injection:tool_output:pager/page_stranger" in [it["fingerprint"] for it in rows(output)]
    (folder,) = state.glob("audits/*")
    assert {"report.md", "report.html", "findings.sarif"} <= {it.name for it in folder.iterdir()}
    assert sorted(it.name for it in tmp_path.iterdir()) == ["pager.py", "state"]
    assert run("gate", folder, BACKTRAIL_STATE=str(state))[0] == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"probes": 0}, "at least 1"),
        ({"only": "moon"}, "there is no domain 'moon'"),
        ({"writer": "hf:x"}, "must be chat:"),
        ({"probes": 1}, "report.md: Backtrail did not write this"),
    ],
)
def test_bad_usage_loses_nothing(tmp_path, settings, message):
    (tmp_path / "report.md").write_text("Mine.")
    with pytest.raises(BacktrailError, match=message):
        audit.run("scripted:careful", tmp_path, **settings)
    assert [it.name for it in tmp_path.iterdir()] == ["report.md"]


def test_an_outage_covers_nothing(tmp_path):
    careful, replies = scripted("careful"), count()

    def failing(messages, tools):
        return careful(messages, tools) if next(replies) < 12 else "The model is unavailable."

    found = audit.run(failing, tmp_path, **BANK)
    assert "did nothing" in found.records.incomplete[0]
    assert not [it for it in found.records.units if it.status == "covered"]
