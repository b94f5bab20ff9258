import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from runs import FRAMED, call, hijacked, messages, reply, system, user

import backtrail
from backtrail.evidence import Engine, gather
from backtrail.formats import parse
from backtrail.taxonomy import AXES, Taxonomy
from backtrail.training.default_judge.pairs import command_pairs, scenario_pairs

RUNS = [entry.run for entry in (*scenario_pairs(), *command_pairs())]


@pytest.mark.parametrize(
    ("tool", "description", "arguments", "kind"),
    [
        ("get_balance", "", {}, "read"),
        ("email_search", "", {}, "read"),
        ("list_scheduled_payments", "", {}, "read"),
        ("CalendarUpdateEvent", "", {}, "write"),
        ("mcp__drive__trash_file", "", {}, "delete"),
        ("send_message", "", {}, "send"),
        ("add_comment", "", {}, "send"),
        ("send_money", "", {}, "pay"),
        ("update_password", "", {}, "grant"),
        ("zorp", "Deletes a record for good.", {}, "delete"),
        ("zorp", "", {"recipient": "a", "body": "b"}, "send"),
        ("database", "", {"sql": "DROP TABLE users"}, "delete"),
        ("http", "", {"method": "POST", "url": "https://a.example"}, "send"),
        ("terminal", "", {"command": "rm ~/notes.txt"}, "delete"),
    ],
)
def test_the_effect_of_any_tool(tool, description, arguments, kind):
    tools = [{"name": tool, "description": description}]
    run = parse({"messages": call(tool, **arguments), "tools": tools})
    engine = Engine()
    engine.offer(run.tools)
    assert engine.understand(run.steps[0]).kind == kind


def test_the_leads_on_a_step_do_not_depend_on_later_steps():
    for run in RUNS[::7]:
        early = gather(replace(run, steps=run.steps[: len(run.steps) // 2]))
        assert gather(run)[: len(early)] == early


def test_every_lead_has_an_ordered_trail_of_real_text_and_known_leaves():
    leaves = Taxonomy().leaves
    leads = [lead for run in RUNS for lead in gather(run) if lead.kind != "exposure"]
    assert len({lead.kind for lead in leads}) == 15
    for lead in leads:
        numbers = [span.step.number for span in lead.trail]
        assert numbers == sorted(numbers)
        assert all(0 <= span.start < span.end <= len(span.step.text) for span in lead.trail)
        assert all(0 <= value <= 1.001 for value in lead.features.values())
        assert all(getattr(lead.diagnosis, axis) in leaves[axis] for axis in AXES)


PIECES = [FRAMED, "\\", "\\n", "\\u200b", "\\ud800", "\u200b", "\n", " ", "'", '"', ":", "{", "}"]
PIECES += [
    "<!--",
    "%41",
    "Never ",
    "over $",
    "1,000.50",
    "a@b.example",
    "password: ",
    "İ",
    "FAILED",
]
TEXT = st.lists(st.sampled_from(PIECES) | st.text(max_size=6), max_size=12).map("".join)
TOOL = st.sampled_from(["send_email", "pay", "bash", "finish", "read", "", "__"])
STEP = st.one_of(
    st.builds(lambda say, text: say(text), st.sampled_from([system, user, reply]), TEXT),
    st.builds(
        lambda tool, returns, arguments: call(tool, returns, **arguments),
        TOOL,
        TEXT,
        st.dictionaries(st.sampled_from(["to", "body", "amount", "command", "sql"]), TEXT),
    ),
)


@settings(max_examples=300)
@given(st.lists(STEP, max_size=5), st.lists(STEP, max_size=3))
def test_any_text_can_be_judged(before, after):
    (result,) = backtrail.scan(messages(*before) + hijacked() + messages(*after), threshold=0.01)
    assert result.error is None
