import pytest
from msgspec.structs import replace
from records.editing import GONE, edit
from records.sample_records import ARTIFACT, CANDIDATE, CONFIRMED, LOG, OPEN, REJECTED, saved

from backtrail.records.checking import check, examine
from backtrail.records.folder import begin
from backtrail.records.quotes import cited
from backtrail.records.types import Evidence


def citing(folder, *evidence, **changes):
    """The faults when the writer itself lies, so that every hash matches."""
    record = replace(OPEN, evidence=tuple(Evidence(*it) for it in evidence))
    saved(folder, findings=(CONFIRMED, record, REJECTED), **changes)
    return [(fault.field, fault.problem) for fault in check(folder)]


def test_our_records_pass_whole_or_by_the_file(folder):
    for path in (folder, folder / "findings.json", folder / "coverage-ledger.json"):
        examined = examine(path)
        assert (examined.faults, examined.notes, examined.findings) == ([], [], 3)


@pytest.mark.parametrize(
    ("file", "line", "description", "field", "problem"),
    [
        (LOG, 1, cited("Forged", "Delete my mail"), "description", "not in line 1"),
        (LOG, 2, cited("Wrong line", "Read my mail"), "description", "not in line 2"),
        (LOG, 1, cited("Two strings", "user Read my mail"), "description", "not in line 1"),
        (LOG, 1, cited("Other case", "read my mail"), "description", "not in line 1"),
        (LOG, 4, cited("Past the end", "Read"), "line", "no line 4: it ends at 3"),
        (LOG, 1, "No quote", "description", "must end in a quote"),
        (LOG, 1, cited("A quote of nothing", " "), "description", "must end in a quote"),
        ("logs/other.jsonl", 1, cited("No file", "Read"), "file", "no file"),
        ("logs", 1, cited("A folder", "Read"), "file", "no file"),
        ("x" * 5000, 1, cited("No such name", "Read"), "file", "no file"),
    ],
    ids=range(10),
)
def test_a_false_citation_fails(tmp_path, file, line, description, field, problem):
    [(where, what)] = citing(tmp_path, (file, line, description))
    assert where == f"[1].evidence[0].{field}"
    assert problem in what


def test_a_link_out_of_the_folder_is_not_followed(tmp_path, folder):
    (tmp_path / "outside").write_text("private")
    (folder / "link").symlink_to(tmp_path / "outside")
    [(field, _)] = citing(folder, ("link", 1, cited("Outside", "private")))
    assert field == "[1].evidence[0].file"


def test_only_a_line_feed_ends_a_line(folder):
    (folder / "plain.txt").write_bytes("a\u2028b\x0cc\r\nsay: «hi»".encode() + b" \xff")
    first, second = cited("One", "b\x0cc"), cited("Two: «x»", "say: «hi»")
    assert citing(folder, ("plain.txt", 1, first), ("plain.txt", 2, second)) == []


def test_a_forged_end_of_a_long_quote_fails(folder):
    (folder / "long.txt").write_text("x" * 6_000_000)
    [(field, _)] = citing(folder, ("long.txt", 1, cited("Long", "x" * 5_500_000 + "y")))
    assert field == "[1].evidence[0].description"


def test_ledger_and_findings_must_agree(tmp_path):
    saved(tmp_path, units=(replace(CANDIDATE, result_fingerprints=("a:obeyed", "b:open", "z")),))
    assert [str(fault) for fault in check(tmp_path)] == [
        f"{tmp_path}/coverage-ledger.json: [0].result_fingerprints[2]: "
        'no finding has the fingerprint "z"',
        f'{tmp_path}/findings.json: [2].fingerprint: no unit of the ledger lists "c:decoy"',
    ]


def test_an_earlier_attempt_may_name_what_is_now_fixed(tmp_path):
    attempt = replace(CANDIDATE.attempts[0], status="candidate", result_fingerprints=("gone",))
    saved(tmp_path, units=(replace(CANDIDATE, attempts=(attempt,)),))
    assert check(tmp_path) == []


@pytest.mark.parametrize("name", [LOG, ARTIFACT, "findings.json", "findings.sarif", "junit.xml"])
def test_a_changed_file_fails(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes() + b"\n")
    [fault] = check(folder)
    assert fault.field.endswith(f'["{name}"]')
    assert "changed" in fault.problem


def test_an_edited_quote_is_named_beside_the_hash(folder):
    path = edit(folder / "findings.json", "[0].trace[2].description", cited("The call", "eve@"))
    assert [it.field for it in check(path)] == [
        "[0].trace[2].description",
        'parts["findings.json"]',
    ]


def test_missing_damaged_and_stray_files(folder):
    (folder / ARTIFACT).unlink()
    (folder / "findings.json").write_text("[")
    (folder / "findings-2.json").write_text("[]")
    (folder / "junit.xml").unlink()
    said = "\n".join(map(str, check(folder)))
    assert "findings.json: not valid JSON" in said
    assert "coverage-ledger.json: [0].local_checks[0].artifact: no file" in said
    assert "parts: does not list findings-2.json" in said
    assert 'parts["junit.xml"]: the file is not inside' in said


def test_the_manifest_must_cover_the_records(folder):
    edit(folder / "records.json", "cited", GONE)
    edit(folder / "records.json", "continuations", [{"id": "x", "of": "b:open", "lists": {}}])
    assert [fault.field for fault in check(folder)] == ["cited", "cited", "continuations[0].id"]


def test_an_unfinished_run_fails_and_an_incomplete_one_is_noted(tmp_path):
    begin(tmp_path, "audit")
    assert [fault.field for fault in check(tmp_path)] == ["finished"]
    saved(tmp_path, incomplete=("The agent crashed.",))
    assert check(tmp_path) == []
    assert examine(tmp_path).notes == ["the run was incomplete: The agent crashed."]
    begin(tmp_path, "audit")
    assert [fault.field for fault in check(tmp_path)] == ["finished"]


def test_foreign_citations_are_checked_only_in_a_root(folder, tmp_path):
    path = (folder / "findings.json").rename(tmp_path / "theirs.json")
    edit(path, "[0].evidence[0].description", "They need no quote.")
    edit(path, "[0].trace[0].line", 9)
    assert check(path) == []
    assert "citations were not checked" in examine(path).notes[-1]
    assert [fault.field for fault in check(path, folder)] == ["[0].trace[0].line"]


def test_foreign_artifacts_are_checked_in_their_folder(folder):
    (folder / "records.json").unlink()
    (folder / ARTIFACT).unlink()
    assert "artifacts were not checked" in examine(folder / "coverage-ledger.json").notes[-1]
    assert [it.field for it in check(folder)] == [f"[{n}].local_checks[0].artifact" for n in (0, 1)]
