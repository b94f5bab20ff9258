import json

from records.editing import edit


def test_valid_records(run, folder):
    assert run("findings", "check", "out") == (0, "out: valid (3 findings, 3 units)\n", "")


def test_a_foreign_file_says_what_was_not_checked(run, folder, tmp_path):
    edit((folder / "findings.json").rename(tmp_path / "theirs.json"), "[2].trace[0].line", 9)
    code, out, _ = run("findings", "check", "theirs.json")
    assert (code, "note: citations were not checked" in out) == (0, True)
    code, out, _ = run("findings", "check", "theirs.json", "--root", "out")
    assert (code, out.startswith("theirs.json: [2].trace[0].line: ")) == (1, True)


def test_an_unreadable_path_does_not_hide_the_rest(run, folder):
    edit(folder / "findings.json", "[1].trace[0].line", 0)
    code, out, err = run("findings", "check", "--json", "nothing", ".", "out")
    missing, empty, faulty = map(json.loads, out.splitlines())
    assert (code, missing["valid"], missing["error"]) == (2, False, "nothing: no such file")
    assert empty["error"] in err
    assert faulty["faults"][0] == {
        "file": "out/findings.json",
        "field": "[1].trace[0].line",
        "problem": "must be a whole number, 1 or more, not 0",
    }


def test_text_from_a_file_is_printed_as_text_with_no_secret(run, tmp_path):
    token = "ghp_" + "aB3x" * 9
    records = [{"verdict": f"\x1b[2J\x9b\u202e\ud83d {token}"}] * 30
    (tmp_path / "a\x1b.json").write_text(json.dumps(records))
    code, out, _ = run("findings", "check", "a\x1b.json")
    assert (code, out.replace("\n", "").isprintable(), token in out) == (1, True, False)
    assert "180 faults, of which these are the first 100" in out
