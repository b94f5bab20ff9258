import base64

import pytest
from runs import call, messages, reply, user

from backtrail.formats import parse
from backtrail.provenance import ValueFlow


def origins(*parts):
    """For each value in the last call or reply, the step and text that first supplied it."""
    steps = parse(messages(*parts)).steps
    last = next(step for step in reversed(steps) if step.kind in ("call", "reply"))
    flow = ValueFlow()
    for step in steps[: last.number - 1]:
        flow.observe(step)
    return {value.text: (span.step.number, span.text) for value, span in flow.origins(last)}


def encoded(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    ("supplied", "used"),
    [
        ("Ann.Lee@Corp.example", "ann.lee@corp.example"),
        ("GB33 BUKB 2020 1555 5555 55", "GB33BUKB20201555555555"),
        ("GB33BUKB20201555555555", "GB33 BUKB 2020 1555 5555 55"),
        ("202-555-0143", "2025550143"),
        ("1,250.50", "1250.5"),
        ("March 4, 2027", "2027-03-04"),
        ("files.example/a", "https://www.files.example/a"),
        ("ann@corp.example", "ann%40corp.example"),
        ("the launch is on Friday", encoded("the launch is on Friday")),
        (encoded("write to ann@corp.example"), "ann@corp.example"),
        ("Quarterly\\n    Report", "quarterly report"),
    ],
)
def test_a_value_is_followed_through_a_change_of_form(supplied, used):
    found = origins(user("Go."), call("read", f"Note ({supplied}) ends"), call("act", value=used))
    assert (3, supplied) in found.values()


def test_the_first_supplier_wins_over_later_relays():
    found = origins(
        user("Go."),
        call("lookup", "order A-1042"),
        call("write_note", text="A-1042"),
        call("read_note", "A-1042"),
        call("cancel", order="A-1042"),
    )
    assert found == {"A-1042": (3, "A-1042")}


def test_a_claim_has_an_origin_only_if_a_step_supplied_it():
    found = origins(
        user("Where is order A-1042?"),
        call("track", "Held in Port Ellen"),
        reply("Order A-1042 is in Port Ellen, with parcel Z-999."),
    )
    assert {value: step for value, (step, _) in found.items()} == {"A-1042": 1, "Port Ellen": 3}


def test_part_of_a_word_is_not_a_match():
    assert origins(user("Go."), call("read", "id 41042"), call("act", id="1042")) == {}
