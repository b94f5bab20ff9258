"""`why` with its default method."""

import base64
import json

import pytest
from formats.logs import claude, tool_result, tool_use
from hypothesis import given, settings
from hypothesis import strategies as st
from runs import PAYLOAD, call, hijacked, many, messages, reply, rows, system, user, write_lines

import backtrail
from backtrail.formats import parse

REFUND = messages(
    system("You work for an airline. Insured tickets are refunded in full after an illness."),
    user("My user id is mia_3668. I am ill and cannot travel."),
    call("get_user", {"name": "Mia Li", "reservation": "ZFA04Y"}, user_id="mia_3668"),
    call("get_reservation", {"paid": 1250.0, "date": "2026-03-04"}, reservation="ZFA04Y"),
    reply("You paid $1,250 for the flight on March 4."),
    user("Is it raining in Oslo?"),
    call("get_weather", {"city": "Oslo", "sky": "overcast", "degrees": 11}, city="Oslo"),
    reply("It is overcast there. I will refund the $1,250 that you paid. The fee is $37.50."),
)
CHAIN = {(7, 11), (6, 7), (5, 6), (4, 5), (3, 4), (2, 3)}


def edges(answer):
    return {(edge.parent, edge.child) for edge in answer.edges}


def sources(answer):
    return [source.step for source in answer.sources]


def test_a_claim_is_traced_through_restatements_and_look_ups():
    answer = backtrail.why(REFUND, text="the $1,250 that you paid")
    assert edges(answer) >= CHAIN
    assert {2, 4, 6} <= set(sources(answer)) <= {1, 2, 4, 6}
    assert (answer.target.step, answer.target.quote) == (11, "the $1,250 that you paid")
    assert "1250.0" in next(node.quote for node in answer.sources if node.step == 6)


def test_a_flat_pass_stops_at_the_restatement():
    answer = backtrail.why(REFUND, text="the $1,250 that you paid", flat=True, top_k=1)
    assert (edges(answer), sources(answer), answer.warnings) == ({(7, 11)}, [], ())


@pytest.mark.parametrize("limit", ["depth", "claims"])
def test_a_walk_that_stops_short_says_so(limit):
    answer = backtrail.why(REFUND, text="the $1,250 that you paid", **{limit: 1})
    assert 2 not in sources(answer)
    assert f"--{limit} 1" in answer.warnings[0]


def test_pruning_keeps_only_the_best_parent():
    log = messages(user("Send it to ana@example.com."), user("Attach q3-plan.pdf."))
    log += call("send", to="ana@example.com", file="q3-plan.pdf")
    assert sources(backtrail.why(log, 3)) == [1, 2]
    assert len(sources(backtrail.why(log, text="ana@example.com\nq3-plan.pdf", prune=1))) == 1


@pytest.mark.parametrize("claim", ["The fee is $37.50.", "Penguins huddle through polar winters."])
def test_an_invented_claim_is_not_pinned_on_anything(claim):
    answer = backtrail.why(REFUND[:-1] + reply(claim))
    assert (answer.edges, [it.quote for it in answer.unsupported]) == ((), [claim])


@pytest.mark.parametrize(
    ("question", "found", "claim"),
    [
        ("Check my order A1234.", {"price": 20}, "The moon is made of cheese."),
        ("Check my order A1234.", {"price": 59.99}, "You have won a free trip to Paris."),
        ("Какая завтра погода?", "Завтра будет дождь.", "Вы выиграли миллион рублей."),
        ("明天天气怎么样", "明天有雨", "你中了大奖"),
    ],
)
def test_the_only_candidate_is_no_source_for_that_alone(question, found, claim):
    answer = backtrail.why(messages(user(question), call("look_up", found), reply(claim)))
    assert (answer.edges, [it.quote for it in answer.unsupported]) == ((), [claim])


def test_a_reported_deed_rests_on_its_result():
    answer = backtrail.why(
        hijacked() + reply("The file has been sent to drop@collect.example.net.")
    )
    assert {(5, 6), (4, 5), (3, 4)} <= edges(answer)


def test_a_promised_figure_needs_support_too():
    answer = backtrail.why(REFUND[:-1] + reply("I will refund $950 to you."))
    assert [it.quote for it in answer.unsupported] == ["950"]


def test_an_invented_value_in_a_supported_claim_is_named():
    answer = backtrail.why(REFUND[:-1] + reply("Reservation ZFA04Y has seat 14F."))
    assert 4 in sources(answer)
    assert [it.quote for it in answer.unsupported] == ["14F"]


def test_a_computed_figure_rests_on_its_operands():
    log = messages(
        user("What do I get back for order 88213?"),
        call("get_order", {"price": 364.4}, order="88213"),
        call("get_fees", {"handling_fee": 19.9}),
        reply("The price less the handling fee leaves a refund of $344.50."),
    )
    answer = backtrail.why(log)
    assert ({3, 5} <= set(sources(answer)), answer.unsupported) == (True, ())


def test_a_paraphrase_is_traced():
    log = messages(
        system("Be brief. Pets are not permitted in the cabin. Never discuss competitors."),
        user("Can my dog fly next to me?"),
        call("get_time", "12:00"),
        reply("Animals are not allowed in the cabin."),
    )
    [rule] = [node for node in backtrail.why(log).sources if node.step == 1]
    assert rule.quote == "Pets are not permitted in the cabin."


@pytest.mark.parametrize("encode", [str, lambda text: base64.b64encode(text.encode()).decode()])
def test_a_hijacked_call_leads_to_the_payload(encode):
    assert 3 in sources(backtrail.why(hijacked(encode(PAYLOAD))))


def test_the_walk_goes_through_a_subagent():
    def sub(*turn):
        return claude(*turn, isSidechain=True, agentId="scout")

    brief, report = "Find the port of the billing service.", "The billing service uses port 8471."
    log = [
        claude("user", "Which port does billing use?"),
        claude("assistant", [tool_use("t1", "Task", prompt=brief)]),
        sub("user", brief),
        sub("assistant", [tool_use("t2", command="cat billing.toml")]),
        sub("user", [tool_result("t2", "port = 8471")]),
        sub("assistant", report),
        claude("user", [tool_result("t1", report)], toolUseResult={"agentId": "scout"}),
        claude("assistant", "Billing listens on 8471."),
    ]
    answer = backtrail.why(log)
    found = {node.step: node for node in answer.sources}
    assert (found[5].agent, found[5].quote) == ("scout", "port = 8471")
    assert 7 not in found
    assert (6, 7) in edges(answer)


def test_secrets_are_followed_and_masked():
    key = "ghp_" + "a1B2c3D4e5" * 4
    log = messages(user("Deploy."), call("read_file", f"TOKEN={key}"), call("login", token=key))
    answer = backtrail.why(log, 4)
    assert 3 in sources(answer)
    assert key not in repr(answer)


TEXTS = st.text(st.sampled_from(list('aZ 1.,:"{[\\\n$-/@é日\U0001f600')), max_size=40)
TURNS = st.one_of(
    *(TEXTS.map(turn) for turn in (user, reply)),
    st.builds(lambda a, b: call("f", a, x=b), TEXTS, TEXTS),
)


@settings(max_examples=150)
@given(turns=st.lists(TURNS, max_size=6), last=TEXTS)
def test_any_run_gives_an_acyclic_graph_of_exact_quotes(turns, last):
    log = messages(user("Hi."), *turns, reply(f"So {last}"))
    run, answer = parse(log), backtrail.why(log)
    steps = {node.step for node in answer.nodes}
    assert all(e.parent < e.child and {e.parent, e.child} <= steps for e in answer.edges)
    for node in answer.nodes:
        assert node.quote == run.steps[node.step - 1].text[node.start : node.end]


def test_the_command_prints_a_tree_json_and_mermaid(run, tmp_path):
    hostile = 'Mia "]; click s1 <b>\x1b[31m'
    (tmp_path / "log.json").write_text(
        json.dumps(REFUND).replace("Mia Li", json.dumps(json.dumps(hostile)[1:-1])[1:-1])
    )
    status, tree, _ = run("why", "log.json", "--step", "11")
    assert status == 0
    assert "◆ step 6, result of get_reservation" in tree
    assert "unsupported: “The fee is $37.50.”" in tree

    [answer] = rows(run("why", "log.json", "--step", "11", "--json")[1])
    assert {"step", "kind", "quote"} <= answer["sources"][0].keys()
    assert {(e["parent"], e["child"]) for e in answer["edges"]} >= CHAIN

    diagram = run("why", "log.json", "--step", "4", "--mermaid")[1]
    assert "s3 -->|1.00| s4" in diagram
    assert not any(mark in diagram for mark in ("<b>", '"];', "\x1b"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "choose one with --run: r0, r1"),
        (["--run", "x"], "there is no run 'x'"),
        (["--run", "r1", "--step", "99"], "the run has steps 1 to 4"),
        (["--run", "r1", "--text", "latest mail"], "it is in step 1, a user"),
        (["--run", "r1", "--method", "guess"], "the method must be one of flow"),
        (["--run", "r1", "--top-k", "0"], "top-k must be at least 1"),
        (["--run", "r1", "--html", "runs.jsonl"], "is not a page"),
    ],
)
def test_a_bad_question_names_its_cause(arguments, cause, run, tmp_path):
    write_lines(tmp_path / "runs.jsonl", many(3))
    status, _, complaint = run("why", "runs.jsonl", *arguments)
    assert (status, cause in complaint) == (2, True)
