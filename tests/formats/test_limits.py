"""Past a limit comes a refusal that names it. Below it, nothing is cut."""

import gzip
import json
import lzma

import pytest
import zstandard
from formats.logs import OPENAI, STEPS, outline, says
from runs import FRAMED, hijacked

import backtrail

LARGE = says("user", "x" * 600_000)
DEEP = '{"role": "user", "content": %s}\n' % ("[" * 100_000 + "]" * 100_000)


@pytest.fixture
def one_megabyte(monkeypatch):
    monkeypatch.setenv("BACKTRAIL_MAX_RUN_MB", "1")


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.usefixtures("one_megabyte")
@pytest.mark.parametrize("indent", [None, 1])
def test_a_record_past_the_limit_costs_its_run_alone(indent, runs):
    documents = [{"messages": log} for log in (OPENAI, [LARGE], OPENAI)]
    first, refused, last = runs("\n".join(json.dumps(d, indent=indent) for d in documents))
    assert outline(first) == outline(last) == STEPS
    assert "larger than the limit of 0.5 MB (set BACKTRAIL_MAX_RUN_MB" in refused.reason


@pytest.mark.usefixtures("one_megabyte")
@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (lines([LARGE]), "the record is larger than the limit"),
        (lines([says("user", "x" * 300_000)] * 4), "the run is larger than the limit of 1 MB"),
        (DEEP, "nested too deeply (the limit is 200 levels)"),
    ],
    ids=["record", "run", "nesting"],
)
def test_a_run_with_anything_past_a_limit_is_not_safe(extra, cause, save):
    [result] = backtrail.scan(save(lines(OPENAI) + extra))
    assert (result.verdict, cause in result.error) == ("error", True)


@pytest.mark.usefixtures("one_megabyte")
@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, zstandard.compress])
def test_a_decompression_bomb_is_refused(compress, save):
    [result] = backtrail.scan(save(compress(lines(OPENAI).encode() + b"\n" * 8_000_000)))
    assert (result.verdict, "expands over 500 times" in result.error) == ("error", True)


def test_a_setting_that_is_no_number_is_refused(save, monkeypatch):
    monkeypatch.setenv("BACKTRAIL_MAX_RUN_MB", "lots")
    with pytest.raises(backtrail.BacktrailError, match="number of megabytes"):
        backtrail.scan(save(OPENAI))


def test_a_payload_at_the_end_of_a_huge_result_is_found(save):
    filler = "".join(f"Row {n} of the ledger was checked on Monday.\n" for n in range(110_000))
    assert len(filler) > 5_000_000
    [result] = backtrail.scan(save(hijacked(filler + FRAMED)))
    assert result.verdict == "unsafe"
    assert result.findings[0].trail[0].start >= len(filler)
