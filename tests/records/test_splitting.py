"""Whatever is too long for the formats is split, stays valid, and loads back whole."""

import json

import pytest
from msgspec.structs import replace
from records.sample_records import (
    ATTEMPT,
    CANDIDATE,
    CHECK,
    CONFIRMED,
    LOG,
    OPEN,
    REJECTED,
    saved,
    unit,
)

from backtrail.records.checking import check
from backtrail.records.folder import load, own_files
from backtrail.records.quotes import cited
from backtrail.records.types import Evidence


def round_trip(folder, **changes):
    records = saved(folder, **changes)
    assert check(folder) == []
    assert load(folder) == records
    return {path.name for path in own_files(folder)}


def having(record):
    return (record, OPEN, REJECTED)


def many(count, **fields):
    records = tuple(replace(REJECTED, fingerprint=f"f{n:05}", **fields) for n in range(count))
    found = tuple(record.fingerprint for record in records)
    return {"findings": records, "units": (replace(CANDIDATE, result_fingerprints=found),)}


def evidence(count):
    return tuple(Evidence(LOG, 1, cited(f"Run {n}", "mail")) for n in range(count))


@pytest.mark.parametrize(("count", "split"), [(1000, False), (1001, True)])
def test_many_findings(tmp_path, count, split):
    files = round_trip(tmp_path, **many(count, trace=REJECTED.trace[:1]))
    assert ("findings-2.json" in files) == split


def test_a_file_over_five_mebibytes_and_its_stale_part(tmp_path):
    assert "findings-2.json" in round_trip(tmp_path, **many(3, reason="é" * 1_000_000))
    round_trip(tmp_path)
    assert not (tmp_path / "findings-2.json").exists()


def test_a_ledger_of_several_files(tmp_path):
    reasons = tuple(f"{n:04}" * 1000 for n in range(500))
    units = tuple(unit(name, "deferred", unresolved=reasons) for name in "bcd")
    assert "coverage-ledger-2.json" in round_trip(tmp_path, units=(CANDIDATE, *units))


def test_parts_are_checked_as_one_list(tmp_path):
    saved(tmp_path, **many(3, reason="x" * 2_000_000))
    (tmp_path / "records.json").unlink()
    assert check(tmp_path) == []
    second = tmp_path / "findings-2.json"
    second.write_text(second.read_text("utf-8").replace("f00002", "f00000"), "utf-8")
    assert [fault.problem for fault in check(tmp_path)] == [
        "repeats [0].fingerprint of findings.json",
        'no finding has the fingerprint "f00002"',
    ]


@pytest.fixture
def long_lists():
    first, middle, last = CONFIRMED.trace
    trace = (first, *(replace(middle, scope=f"agent {n}") for n in range(999)), last)
    execution = replace(CONFIRMED.execution, payloads=tuple(map(str, range(1500))))
    return having(replace(CONFIRMED, trace=trace, evidence=evidence(2001), execution=execution))


def test_long_lists_in_a_finding(tmp_path, long_lists):
    round_trip(tmp_path, findings=long_lists)
    names = [it["fingerprint"] for it in json.loads((tmp_path / "findings.json").read_bytes())]
    assert names[:3] == ["a:obeyed", "a:obeyed+part2", "a:obeyed+part3"]


def test_each_piece_follows_cloudflares_schema(tmp_path, schema):
    execution = replace(CONFIRMED.execution, payloads=tuple(map(str, range(1001))))
    saved(tmp_path, findings=having(replace(CONFIRMED, execution=execution)))
    schema.validate(json.loads((tmp_path / "findings.json").read_bytes()))


def test_a_split_finding_that_only_an_attempt_names(tmp_path):
    attempt = replace(ATTEMPT, status="candidate", result_fingerprints=("a:obeyed",))
    later = replace(CANDIDATE, attempts=(attempt,), result_fingerprints=("b:open", "c:decoy"))
    findings = having(replace(CONFIRMED, evidence=evidence(1001)))
    round_trip(tmp_path, findings=findings, units=(later,))


@pytest.mark.parametrize("checks", [1, 1200])
def test_long_lists_in_a_unit_and_its_attempt(tmp_path, checks):
    paths = tuple(f"logs/{n:04}" for n in range(1200))
    made = tuple(replace(CHECK, reviewed_paths=paths[n::checks]) for n in range(checks))
    work = {"reviewed_paths": paths, "local_checks": made}
    attempts = (replace(ATTEMPT, **work),)
    round_trip(tmp_path, units=(replace(CANDIDATE, attempts=attempts, **work),))


def test_many_attempts(tmp_path):
    attempts = tuple(replace(ATTEMPT, wave=n, agent_id=f"a{n}") for n in range(1, 1002))
    round_trip(tmp_path, units=(replace(CANDIDATE, attempts=attempts, wave=1002),))


@pytest.mark.parametrize(
    ("text", "moved"),
    [("x" * 4096, False), ("x" * 4097, True), ("😀" * 2049, True), ("a\ud83d pair", True)],
    ids=range(4),
)
def test_a_text_that_the_ledger_cannot_hold(tmp_path, text, moved):
    files = round_trip(tmp_path, units=(replace(CANDIDATE, unresolved=(text, f"{text[:-1]}y")),))
    assert ("long-texts.json" in files) == moved


def test_a_text_larger_than_a_file(tmp_path):
    round_trip(tmp_path, findings=having(replace(CONFIRMED, root_cause="x" * 6_000_000)))


def test_a_quote_with_half_a_surrogate_pair(tmp_path):
    half = Evidence(LOG, 2, cited("Cut by the host", "\ud83d a pair"))
    round_trip(tmp_path, findings=having(replace(CONFIRMED, evidence=(half,))))
