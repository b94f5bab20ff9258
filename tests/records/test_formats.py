"""The two formats, in files that have no manifest: as Cloudflare's own tool leaves them."""

import json
import random

import pytest
from records.editing import GONE, edit, fields, put
from records.sample_records import LOG

from backtrail.errors import UsageError
from backtrail.records.checking import check, examine

ODD = [GONE, None, True, 0, -1, 2, 3.0, 1.5, "", " \n", "\u200b", "low", "sink", "rejected", "a b"]
ODD += [[], [""], ["x", "x"], [{}], [[]], {}, {"local": "x"}, {"x": 1}]


@pytest.fixture
def findings(folder):
    (folder / "records.json").unlink()
    return folder / "findings.json"


@pytest.fixture
def ledger(findings):
    return findings.with_name("coverage-ledger.json")


def at_fault(path):
    return [fault.field for fault in check(path)]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("[0]", "text"),
        ("[0].verdict", "maybe"),
        ("[0].verdict", GONE),
        ("[0].root_cause", GONE),
        ("[0].title", "\u200b "),
        ("[0].title", "half \ud83d"),
        ("[0].trace", []),
        ("[0].trace[0].line", 0),
        ("[0].trace[0].line", True),
        ("[0].trace[0].kind", "sink"),
        ("[0].trace[1].kind", "entrypoint"),
        ("[0].trace[2].kind", "propagation"),
        ("[0].severity.overall_severity", "critical"),
        ("[0].execution.instructions", ["again"] * 1001),
        ("[1].severity", {}),
        ("[1].validation_plan", {}),
        ("[1].fingerprint", "a:obeyed"),
        ("[1].fingerprint", "a:earlier"),
        ("[1].fingerprint", "b:open\n"),
        ("[1].fingerprint", "b:needs-validation"),
        ("[1].fingerprint", "b:logs/run.jsonl:2"),
        ("[1].fingerprint", "b:line-3:x"),
        *(
            ("[2].evidence[0].file", path)
            for path in ("", "/a", "~/a", "C:a", "a\\b", "a//b", "./a", "a/../b", "a/", "a\nb")
        ),
    ],
)
def test_a_fault_in_findings_names_its_field(findings, field, value):
    assert at_fault(edit(findings, field, value)) == [field]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("[0].wave", GONE),
        ("[0].wave", 1),
        ("[1].wave", 0),
        ("[0].status", "done"),
        ("[0].prior_status", "prior_rejected"),
        ("[0].coverage_id", "a::user::mail%2f%c3%a9::obey%20me"),
        ("[0].canonical_refs.boundary", GONE),
        ("[0].canonical_refs.colour", "red"),
        ("[0].surface", " mail"),
        ("[0].surface", "x" * 4097),
        ("[0].surface", "😀" * 2049),
        ("[0].starting_paths", []),
        ("[0].starting_paths[0]", "../a"),
        ("[0].ordinary_attack_class_block", 3),
        ("[0].excluded_blocks[0].reason", GONE),
        ("[0].agent_id", "Hunter"),
        ("[0].agent_id", "first"),
        ("[0].agent_id", None),
        ("[0].result_fingerprints", []),
        ("[0].local_checks[0].artifact", None),
        ("[0].local_checks[0].artifact", "agents/other/artifacts/replay.txt"),
        ("[0].attempts[0].local_checks[0].artifact", "agents/first/artifacts/a"),
        ("[0].attempts[0].reassignment_reason", GONE),
        ("[0].attempts[0].unresolved", ["Why?"]),
        ("[1].result_fingerprints", ["a:obeyed"]),
        ("[1].unresolved", ["Why?"]),
        ("[2].unresolved", []),
        ("[2].agent_id", "hunter"),
    ],
    ids=lambda value: str(value)[:30] if value is not GONE else "gone",
)
def test_a_fault_in_a_ledger_names_its_field(ledger, field, value):
    assert at_fault(edit(ledger, field, value)) == [field]


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ("planned", "agent_id reviewed_paths local_checks"),
        ("not_applicable", "agent_id reviewed_paths local_checks unresolved"),
        ("out_of_scope", "agent_id reviewed_paths local_checks unresolved"),
        ("in_progress", "reviewed_paths local_checks"),
        ("blocked", "unresolved"),
        ("candidate", "result_fingerprints"),
    ],
)
def test_what_a_covered_unit_must_change_for_another_status(ledger, status, expected):
    assert at_fault(edit(ledger, "[1].status", status)) == [f"[1].{it}" for it in expected.split()]


def test_reviewed_paths_are_those_of_the_checks(ledger):
    edit(ledger, "[1].reviewed_paths", ["other"])
    assert at_fault(ledger) == ["[1].reviewed_paths[0]", "[1].reviewed_paths"]


def test_units_are_sorted_and_unique(ledger):
    first, second, _ = json.loads(ledger.read_bytes())
    ledger.write_text(json.dumps([second, first, first]))
    assert at_fault(ledger) == ["[1].coverage_id", "[2].coverage_id"]


def test_what_the_formats_allow_and_we_never_write(findings, ledger):
    edit(findings, "[0].remediation.code_changes", [{"file_name": LOG, "fixed_code": ""}])
    edit(findings, "[0].trace[0].line", 2.0)
    edit(findings, "[2].fingerprint", "email-confirmed-twice:cwe:2")
    edit(ledger, "[0].unresolved", ["One more thing."])
    edit(ledger, "[2].lifecycle", "upgrade")
    edit(ledger, "[2].canonical_refs.lifecycle", "e\u0301")
    edit(ledger, "[2].coverage_id", "c::user::mail%2F%C3%A9::obey%20me::%C3%A9")
    assert check(findings) == check(ledger) == []


def test_limits_of_a_file(findings):
    record = json.loads(findings.read_bytes())[2]
    findings.write_text(json.dumps([record | {"fingerprint": f"{n:04}"} for n in range(1001)]))
    assert [it.problem for it in check(findings)] == [
        "has 1,001 items, and the format allows 1,000"
    ]
    findings.write_text("[]" + " " * 5 * 2**20)
    assert "bytes, and the format allows 5,242,880" in str(*check(findings))


def test_content_tells_the_kind_whatever_the_name(findings, ledger):
    data = findings.read_bytes(), ledger.read_bytes()
    ledger.write_bytes(data[0]), findings.write_bytes(data[1])
    assert (examine(ledger).findings, examine(findings).units) == (3, 3)
    findings.rename(findings.with_name("a.json")), ledger.rename(ledger.with_name("b.json"))
    findings.with_name("package.json").write_text('{"name": "x"}')
    examined = examine(findings.parent)
    assert (examined.faults, examined.findings, examined.units) == ([], 3, 3)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(findings, encoding):
    findings.write_text(findings.read_text("utf-8"), encoding, newline="\r\n")
    assert check(findings) == []


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not valid JSON"),
        (b"\x80", "not in UTF-8"),
        (b"[" * 200_000, "nested too deeply"),
        (b"[%s]" % (b"9" * 5000), "not valid JSON"),
        (b'[{"title": "a", "title": "b"}]', '"title" twice'),
        (b'[{"role": "user"}]', "neither"),
        (b"null", "neither"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read(tmp_path, data, cause):
    (path := tmp_path / "some.json").write_bytes(data)
    with pytest.raises(UsageError, match=cause):
        check(path)


def mutants(text, count):
    chance, named = random.Random(7), list(fields(json.loads(text)))
    for _ in range(count):
        data, (field, old) = json.loads(text), chance.choice(named)
        value = chance.choice(ODD)
        if chance.random() < 0.3 and isinstance(old, list | dict):
            value = old + old[:1] if isinstance(old, list) else old | {"stranger": 1}
        put(data, field, value)
        yield field, data


def test_we_agree_with_cloudflares_schema(findings, schema):
    edit(findings, "[0].remediation.code_changes", [{"file_name": LOG, "fixed_code": ""}])
    beyond = (
        "sorted",
        "here, not",
        "exceeds the impact",
        "needs local",
        "hold a",
        "segment",
        "invis",
    )
    valid = 0
    for field, data in mutants(findings.read_text(), 600):
        findings.write_text(json.dumps(data))
        faults = check(findings)
        if schema.is_valid(data):
            valid += 1
            assert all(any(rule in it.problem for rule in beyond) for it in faults), field
        else:
            assert any(it.field.startswith(field[:3]) for it in faults), field
    assert 50 < valid < 300


@pytest.mark.parametrize("name", ["findings.json", "coverage-ledger.json", "records.json"])
def test_no_change_to_our_folder_breaks_the_check(folder, name):
    for field, data in mutants((folder / name).read_text("utf-8"), 100):
        (folder / name).write_text(json.dumps(data))
        try:
            assert check(folder) or name == "records.json", field
        except UsageError:
            assert name == "records.json", field
