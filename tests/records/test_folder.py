import json
from itertools import product

import pytest
from records.editing import edit
from records.sample_records import RECORDS, saved

from backtrail.errors import UsageError
from backtrail.records.checking import check
from backtrail.records.folder import begin, load, own_files
from backtrail.records.quotes import cited, split_citation
from backtrail.records.severity import LEVELS, severity_of
from backtrail.records.types import Rating


def test_records_come_back_sorted(tmp_path):
    saved(tmp_path, findings=RECORDS.findings[::-1], units=RECORDS.units[::-1])
    assert load(tmp_path) == RECORDS


def test_the_same_records_give_the_same_private_files(folder):
    before = {path: path.read_bytes() for path in own_files(folder)}
    saved(folder)
    assert before == {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    assert {path.stat().st_mode & 0o777 for path in before} == {0o600}


def test_no_records_are_valid_records(tmp_path):
    records = saved(tmp_path, findings=(), units=())
    assert (load(tmp_path), check(tmp_path)) == (records, [])


def test_our_findings_follow_cloudflares_schema(folder, schema):
    schema.validate(json.loads((folder / "findings.json").read_bytes()))


def test_an_interrupted_run_loads_as_incomplete(folder):
    begin(folder, "audit")
    assert load(folder).incomplete == ("the last audit did not finish",)


def test_the_files_of_others_are_never_replaced(folder):
    with pytest.raises(UsageError, match="records of `backtrail audit`"):
        begin(folder, "scan")
    (folder / "records.json").unlink()
    with pytest.raises(UsageError, match="did not write this"):
        saved(folder)
    with pytest.raises(UsageError, match="not a folder"):
        begin(folder / "findings.json", "scan")
    with pytest.raises(UsageError, match="no records here"):
        load(folder)


@pytest.mark.parametrize(
    ("name", "field", "value", "cause"),
    [
        ("findings.json", "[0].title", "Fine", "has changed"),
        ("records.json", "version", 2, "newer Backtrail"),
        ("records.json", "format", "other", "not a manifest"),
        ("records.json", "parts", {}, "does not list"),
        ("records.json", "parts", {"../notes.txt": ""}, "never writes"),
        ("records.json", "continuations", [{"id": "x", "of": "y", "lists": {}}], "damaged"),
    ],
)
def test_damaged_records_do_not_load(folder, name, field, value, cause):
    edit(folder / name, field, value)
    with pytest.raises(UsageError, match=cause):
        load(folder)


@pytest.mark.parametrize("quote", ["plain", "a: «b»", "»", "two\nlines "])
def test_a_quote_survives_its_own_marks(quote):
    assert split_citation(cited("It said: «x»", quote))[1] == quote
    assert split_citation("No quote") == ("No quote", None)


def test_severity_is_as_documented():
    pairs = product(LEVELS, repeat=2)
    letters = [severity_of(Rating(a, ""), Rating(b, "")).overall_severity[0] for a, b in pairs]
    assert "".join(letters) == "iiiii" + "illmm" + "ilmmh" + "ilmhh" + "ilmhc"
