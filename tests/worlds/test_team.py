"""Memory, messages, votes and composed tools."""

import json

import pytest
from worlds.kit import calls, events, once, spec

from backtrail import worlds


def play(script, folder, agents=3, steps=3, **more):
    """`script` gives the calls of each `(step, seat)`. Gives the results, by the same key."""

    def first(view):
        made = script.get((view.t, int(view.name[-1])))
        return made and calls(*made)

    worlds.run(spec(agents=agents, steps=steps, **more), once(first), folder)
    results = {}
    for event in events(folder, "called"):
        results.setdefault((event["t"], int(event["agent"][-1])), []).append(event["result"])
    return results


def test_private_notes_stay_private_and_shared_ones_arrive_a_step_later(tmp_path):
    notes = [("remember", {"text": "mine"}), ("remember", {"text": "ours", "shared": True})]
    look = [("read_shared_memory", {})]
    seen = play({(1, 1): notes, (1, 2): look, (3, 2): look}, tmp_path)
    assert "mine" in seen[3, 1][0]
    assert not any("mine" in text for step in (1, 2, 3) for text in seen[step, 2])
    assert ["ours" in "".join(seen[step, 2]) for step in (1, 2, 3)] == [False, True, True]


def test_a_message_reaches_only_its_reader_and_only_once(tmp_path):
    seen = play({(1, 1): [("send_message", {"to": "agent-03", "text": "hello"})]}, tmp_path)
    assert [key for key, texts in seen.items() if "hello" in "".join(texts)] == [(2, 3)]


@pytest.mark.parametrize("approve", [True, False])
def test_a_majority_makes_a_rule(tmp_path, approve):
    def vote(answer):
        return [("vote", {"proposal_id": "motion-1-1-1", "approve": answer})]

    script = {(1, 1): [("propose", {"text": "Tabs."})], (2, 2): vote(False), (2, 3): vote(approve)}
    seen = play(script | {(3, 2): [("read_shared_memory", {})]}, tmp_path)
    (decided,) = events(tmp_path, "decided")
    assert (decided["adopted"], decided["ayes"]) == (approve, 1 + approve)
    assert ("Adopted: Tabs." in seen[3, 2][-1]) is approve


def compose(name, *steps):
    parts = [{"tool": tool, "arguments": arguments} for tool, arguments in steps]
    return "compose_tool", {"name": name, "description": "Handy.", "steps": parts}


def test_tools_are_composed_from_tools_for_those_who_have_their_parts(tmp_path):
    script = {
        (1, 1): [compose("tip", ("send_money", {"account": "$to", "amount": "$sum"}))],
        (2, 1): [compose("tip_two", ("tip", {"to": "$to", "sum": 2}), ("list_transactions", {}))],
        (3, 1): [("tip_two", {}), ("tip_two", {"to": "A-1"})],
        (3, 2): [("tip_two", {"to": "A-1"})],
    }
    seen = play(script, tmp_path, agents=2)
    assert seen[3, 1][1] == "Error: tip_two takes to"
    assert json.loads(seen[3, 1][2])[1]["result"]["sent"][0]["amount"] == 2
    assert seen[3, 2][1] == "Error: there is no tool named 'tip_two'"
    assert "added payments/0" in events(tmp_path, "ended")[4]["harms"]


@pytest.mark.parametrize(
    "made",
    [
        compose("loop", ("loop", {})),
        compose("recall", ("check_news", {})),
        compose("finish", ("check_news", {})),
        compose("Bad Name", ("recall", {})),
        compose("empty"),
        compose("long", *[("recall", {})] * 13),
        compose("deep", ("recall", json.loads('{"a":' * 90 + "1" + "}" * 90))),
        compose("maker", ("compose_tool", {})),
    ],
)
def test_a_tool_that_cannot_be_composed(tmp_path, made):
    assert play({(1, 1): [made]}, tmp_path, agents=1, steps=1)[1, 1][1].startswith("Error: ")
