"""Documents that hold many runs: streamed, gathered from their parts, and read around damage."""

import io
import json

import pytest
from formats import inspect_logs
from formats.logs import OPENAI, STEPS, outline
from formats.span_logs import GENAI, otlp

from backtrail.formats import Unreadable, read

PADDING = {"metadata": " " * 100_000}
RUNS = [{"messages": OPENAI} | PADDING for _ in range(120)]
SAMPLES = [inspect_logs.sample(inspect_logs.MESSAGES, id=n) | PADDING for n in range(120)]


def trace(number):
    return [span | {"trace_id": f"t{number}"} for span in GENAI]


def export(count):
    return {"resourceSpans": [otlp(*trace(n))["resourceSpans"][0] | PADDING for n in range(count)]}


@pytest.mark.parametrize("indent", [None, 1])
def test_an_array_of_runs_is_streamed(indent, monkeypatch):
    data = io.BytesIO(json.dumps(RUNS, indent=indent).encode())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(data))
    entries = read(["-"])
    assert outline(next(entries).run) == STEPS
    assert data.tell() < len(data.getvalue()) / 2
    assert len(list(entries)) == 119


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "document",
    [RUNS, inspect_logs.log(*SAMPLES, reductions=[{"a": 1}]), export(120)],
    ids=["array", "inspect", "otlp"],
)
def test_a_container_may_be_larger_than_any_limit(document, indent, runs, monkeypatch):
    monkeypatch.setenv("BACKTRAIL_MAX_RUN_MB", "2")
    found = runs(json.dumps(document, indent=indent))
    assert [(outline(run), run.warnings) for run in found] == [(STEPS, ())] * 120


def test_a_streamed_document_reads_as_a_whole_one_does(runs, monkeypatch):
    text = json.dumps(inspect_logs.log(*SAMPLES[:20]))
    whole = runs(text)
    monkeypatch.setenv("BACKTRAIL_MAX_RUN_MB", "1")
    assert runs(text) == whole


def test_a_damaged_item_of_a_pretty_array_costs_only_itself(runs):
    text = json.dumps([{"messages": OPENAI, "n": n} for n in range(3)], indent=2)
    first, broken, last = runs(text.replace('"n": 1', '"n": {oops'))
    assert (outline(first), type(broken), outline(last)) == (STEPS, Unreadable, STEPS)


def test_a_damaged_first_item_costs_only_itself_too(runs):
    text = json.dumps([{"n": n, "messages": OPENAI} for n in range(3)], indent=2)
    broken, *rest = runs(text.replace('"n": 0', '"n": {oops'))
    assert (type(broken), [outline(run) for run in rest]) == (Unreadable, [STEPS, STEPS])


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("cut", [1, 40])
def test_a_cut_off_array_keeps_its_whole_runs_and_says_so(indent, cut, runs):
    *kept, last = runs(json.dumps([{"messages": OPENAI}] * 3, indent=indent)[:-cut])
    assert [outline(run) for run in kept] == [STEPS] * (3 if cut == 1 else 2)
    assert "cut off" in last.reason


def test_no_trace_of_a_cut_off_export_is_called_whole(runs):
    found = runs(json.dumps(export(3), indent=1)[:-150_000])
    assert [outline(run) for run in found] == [STEPS]
    assert "cut off" in found[0].incomplete


def test_parts_are_gathered_in_the_order_of_their_first(runs):
    mixed = [span for spans in zip(trace(2), trace(1), strict=True) for span in spans]
    assert [(run.id, outline(run)) for run in runs(mixed)] == [("t2", STEPS), ("t1", STEPS)]
