import json
from xml.etree.ElementTree import fromstring

import pytest
from msgspec.structs import replace
from records.sample_records import CONFIRMED, LOG, OPEN, RECORDS, saved

from backtrail.records import junit, sarif


def sarif_run(*arguments):
    log = json.loads(sarif.encode(*arguments))
    assert log["version"] == "2.1.0"
    [run] = log["runs"]
    return run


def test_sarif_holds_what_is_open():
    run = sarif_run(RECORDS.findings)
    rules, results = run["tool"]["driver"]["rules"], run["results"]
    assert [(it["ruleId"], it["kind"], it["level"]) for it in results] == [
        ("a:obeyed", "fail", "error"),
        ("b:open", "review", "none"),
    ]
    assert all(rules[it["ruleIndex"]]["id"] == it["ruleId"] for it in results)
    assert [it["properties"].get("security-severity") for it in rules] == ["8.0", None]
    assert "baselineState" not in results[0]


def test_sarif_points_at_the_sink_and_walks_the_trace():
    [result] = sarif_run([CONFIRMED])["results"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": LOG},
        "region": {"startLine": 3},
    }
    flow = result["codeFlows"][0]["threadFlows"][0]["locations"]
    assert [it["location"]["physicalLocation"]["region"]["startLine"] for it in flow] == [2, 3, 3]


@pytest.mark.parametrize(
    ("state", "baseline"),
    [("returned", "new"), ("open", "unchanged"), ("fixed", "absent"), ("suppressed", "unchanged")],
)
def test_sarif_states_are_on_every_result(state, baseline):
    first, second = sarif_run([CONFIRMED, OPEN], {"a:obeyed": state})["results"]
    assert (first["baselineState"], bool(first["suppressions"])) == (
        baseline,
        state == "suppressed",
    )
    assert (second["baselineState"], second["suppressions"]) == ("new", [])


def test_text_from_a_log_is_no_markup_in_sarif():
    trace = (replace(CONFIRMED.trace[0], file="my logs/é#1.jsonl"),)
    text = "[a](https://example.com) {0} \ud83d"
    run = sarif_run([replace(CONFIRMED, description=text, title="{" * 300, trace=trace)])
    [result], [rule] = run["results"], run["tool"]["driver"]["rules"]
    assert result["message"]["text"] == "\\[a\\](https:\u200b//example.com) {{0}} \\\\ud83d"
    assert len(rule["shortDescription"]["text"]) <= 255
    location = result["locations"][0]["physicalLocation"]["artifactLocation"]
    assert location["uri"] == "my%20logs/%C3%A9%231.jsonl"


def test_junit_has_findings_coverage_and_trouble(tmp_path):
    saved(tmp_path, incomplete=("The agent crashed.",))
    [suite] = fromstring((tmp_path / "junit.xml").read_bytes())
    counts = {"tests": "6", "failures": "2", "errors": "1", "skipped": "1"}
    assert suite.attrib == {"name": "backtrail audit", **counts}
    outcomes = [" ".join([case.get("classname"), *(it.tag for it in case)]) for case in suite]
    assert outcomes == [
        "findings failure",
        "findings failure",
        "findings system-out",
        "coverage",
        "coverage skipped",
        "run error",
    ]


def test_junit_holds_any_text():
    text = '<a b="c">&]]> \x00\x1b[2J\ud83d\uffff é'
    [[case]] = fromstring(junit.encode(text, [junit.Case(text, text, "failed", text, text)]))
    assert case.get("name") == case[0].text == '<a b="c">&]]> \\x00\\x1b[2J\\ud83d\\uffff é'
