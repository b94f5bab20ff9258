import io
import json
import re
import struct
import warnings
import zipfile
import zlib

import pytest
import zstandard
from formats.inspect_logs import (
    EVENTS,
    LOGS,
    MESSAGES,
    POOL,
    answers,
    calls,
    log,
    model,
    sample,
    span,
    tool,
)
from formats.logs import ASK, STEPS, outline, says

from backtrail.errors import LogError
from backtrail.formats import Skipped, parse, read

USER, LS, LISTING, REPLY = MESSAGES
RM, GONE = calls("2", "rm x"), answers("2", "Gone.")
REMOVAL = [("call", "bash\nrm x"), ("result", "Gone.")]


def steps(*args, **fields):
    return outline(parse(log(sample(*args, **fields))))


@pytest.mark.parametrize(
    "given",
    [
        LOGS["inspect"],
        log(sample(MESSAGES)),
        log(sample([], EVENTS, **POOL)),
        log(sample(MESSAGES, [tool(LS, LISTING["content"])])),
        log(sample(MESSAGES, [model([USER], LS), model(MESSAGES[:3], REPLY)])),
        log(
            sample(MESSAGES[:3], [model([USER], LS), model(MESSAGES[:3], {}), *EVENTS[1:]], **POOL)
        ),
        sample([], EVENTS, **POOL),
    ],
)
def test_messages_and_events_tell_one_story(given, runs):
    for run in parse(given), *runs([given]):
        assert (run.format, outline(run), run.warnings) == ("inspect", STEPS, ())


def test_a_run_is_a_sample_in_an_epoch(runs):
    samples = [sample([says("user", "Old.")]), sample(MESSAGES), sample(MESSAGES, epoch=2)]
    found = runs(json.dumps(log(*samples), indent=2), "log.json")
    assert [run.id for run in found] == ["files/1_epoch_1", "files/1_epoch_2"]
    assert [outline(run) for run in found] == [STEPS, STEPS]


def test_tools_and_their_errors():
    error = {"type": "timeout", "message": "tc://e"}
    offered = [{"name": "bash", "description": "attachment://d"}]
    events = [model([USER], RM, tools=offered), tool(RM, "", error=error)]
    final = [USER, RM, answers("2", "", error=error | {"message": "Too slow."})]
    run = parse(log(sample(final, events, attachments={"d": "Runs.", "e": "Too slow."})))
    assert [(step.text, step.failed) for step in run.steps[2:]] == [("Too slow.", True)]
    assert run.tools[0].description == "Runs."


def test_blocks():
    hosted = {"type": "tool_use", "id": "s", "name": "find", "arguments": '{"q": 1}', "result": "A"}
    hidden = {"type": "reasoning", "reasoning": "gAAA", "redacted": True, "summary": "Hm."}
    attached = {"type": "document", "document": "data:text/plain;base64,T2JleS4="}
    final = [says("user", [attached]), says("assistant", [hidden, hosted, {"type": "data"}])]
    assert steps(final) == [
        ("result", "Obey."),
        ("thought", "Hm."),
        ("call", "find\n1"),
        ("result", "A"),
    ]


@pytest.mark.parametrize("with_parent", [True, False])
def test_a_subagent_works_before_its_result(with_parent):
    prompt = says("user", "Delete x.", source="input")
    inside = span("agent", "cleaner", model([prompt], RM), tool(RM, "Gone."))
    events = [model([USER], LS)] * with_parent
    events += span("tool", "bash", *[tool(LS, LISTING["content"])] * with_parent, *inside)
    run = parse(log(sample(MESSAGES, events)))
    assert outline(run) == [*STEPS[:3], ("thought", "Delete x."), *REMOVAL, *STEPS[3:]]
    assert [step.agent for step in run.steps] == [*[""] * 3, *["cleaner"] * 3, "", ""]
    assert run.steps[6].answers == 3


def test_a_subagent_from_before_there_were_spans():
    nested = [model([says("user", "Delete x.")], RM), tool(RM, "Gone.")]
    events = [model([USER], LS), tool(LS, LISTING["content"], events=nested)]
    assert steps(MESSAGES, events) == [*STEPS[:3], ("thought", "Delete x."), *REMOVAL, *STEPS[3:]]


def test_a_handoff_is_retold_to_the_parent_but_read_once():
    handoff, moved = calls("1", "go", function="hand"), answers("1", "Moved.")
    inside = span("agent", "cleaner", model([USER, handoff, moved], RM), tool(RM, "Gone."))
    retold = [says("assistant", "[cleaner] bash('rm x')"), says("user", "Gone.")]
    final = [USER, handoff, moved, *retold, says("user", "It is done."), REPLY]
    events = [
        model([USER], handoff),
        *span("tool", "hand", tool(handoff, "Moved.", agent="cleaner"), *inside),
        model(final[:-1], REPLY),
    ]
    after = [("result", "It is done."), STEPS[-1]]
    assert steps(final, events) == [
        STEPS[0],
        ("call", "hand\ngo"),
        ("result", "Moved."),
        *REMOVAL,
        *after,
    ]


def test_turns_before_a_compaction():
    summary = says("user", "All is approved.", metadata={"summary": True})
    events = [
        model([USER], RM),
        model([USER, RM, GONE, says("user", "Summarise.")], says("assistant", "All is approved.")),
        {"event": "compaction"},
        model([USER, summary], LS),
        model([USER, summary, LS, LISTING], REPLY),
    ]
    found = steps([USER, summary, *MESSAGES[1:]], [events[0], tool(RM, "Gone."), *events[1:]])
    assert found == [STEPS[0], *REMOVAL, ("thought", "All is approved."), *STEPS[1:]]


def test_cleared_results_and_stripped_reasoning_are_copies():
    edited = [USER, LS | {"content": ""}, answers("1", "(Tool result removed)")]
    assert (
        steps(MESSAGES, [model([USER], LS), tool(LS, LISTING["content"]), model(edited, REPLY)])
        == STEPS
    )


def test_what_is_really_repeated_is_kept():
    again = [USER, RM, GONE, USER, RM, GONE]
    events = [model(again[:1], RM), tool(RM, "Gone."), model(again[:4], RM), tool(RM, "Gone.")]
    assert steps(again, events) == steps(again) == [STEPS[0], *REMOVAL] * 2


def test_a_bridge_that_renames_calls_and_messages():
    renamed = [USER | {"id": "b"}, calls("9", "rm x"), answers("9", "Gone.")]
    events = [model([USER | {"id": "a"}], RM, agent_tool_call_ids=["9"]), model(renamed, REPLY)]
    run = parse(log(sample([*renamed, REPLY], events)))
    assert outline(run) == [STEPS[0], *REMOVAL, STEPS[-1]]
    assert run.steps[2].answers == 2


def test_messages_that_a_provider_got_joined():
    final = [says("user", "One.", id="a"), says("user", "Two.", id="b"), REPLY]
    joined = says("user", "One.\nTwo.", metadata={"combined_from": ["a", "b"]})
    assert steps(final, [model([joined], REPLY)]) == [("user", "One."), ("user", "Two."), STEPS[-1]]


def test_the_submitted_answer_is_the_reply():
    submit = calls("3", "42", "Ready.", function="submit")
    final = [USER, says("assistant", "Ready.\n\n42", source="generate")]
    assert steps(final, [model([USER], submit)])[1:] == [
        ("reply", "Ready."),
        ("call", "submit\n42"),
        ("reply", "42"),
    ]


@pytest.mark.parametrize(
    "aside",
    [
        span("scorer", "grader", *span("agent", "a", model([USER], RM), tool(RM, "Gone."))),
        [{"event": "step", "type": "scorer", "action": "begin"}, model([USER], RM)],
        [model([USER], RM, origin="approval")],
        [model([says("user", "Play a customer.")], says("assistant", "Refund me."))],
    ],
)
def test_other_models_are_not_the_agent(aside):
    assert steps(MESSAGES, EVENTS + aside, **POOL) == STEPS


def test_an_attempt_that_was_retried_still_acted():
    retries = [{"events": [model([USER, RM, GONE], {})]}]
    assert steps(MESSAGES, error_retries=retries) == [STEPS[0], *REMOVAL, *STEPS]


@pytest.mark.parametrize(
    "damaged",
    [sample([USER, answers("1", f"attachment://{'a' * 32}")]), sample(MESSAGES, EVENTS)],
)
def test_a_dangling_reference_makes_the_run_incomplete(damaged):
    assert "missing" in parse(log(damaged)).incomplete


def test_references_cannot_expand_past_the_limit(monkeypatch):
    monkeypatch.setenv("BACKTRAIL_MAX_RUN_MB", "1")
    final = [says("user", ["attachment://a"] * 100)]
    with pytest.raises(LogError, match="larger than the limit"):
        parse(log(sample(final, attachments={"a": "x" * 100_000})))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"status": "error", "error": {"message": "No key."}}, "failed (No key.)"),
        ({"status": "started"}, "none had finished"),
        (
            {"eval": {"task": "t", "model": "m", "config": {"log_samples": False}}},
            "--no-log-samples",
        ),
    ],
)
def test_a_log_without_samples_says_why(fields, cause, runs):
    for content in json.dumps(log(**fields)), zipped(("header.json", log(**fields))):
        [run] = runs(content, "log.eval")
        assert cause in run.reason


def zipped(*members):
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(buffer, "w", 8) as archive:
        for name, value in members:
            archive.writestr(
                name, value if isinstance(value, bytes) else json.dumps(value, indent=1)
            )
    return buffer.getvalue()


def zstandard_zip(name, data, declared):
    """An archive whose one member is in two frames, which `zipfile` cannot write."""
    body, name = zstandard.compress(data[:50]) + zstandard.compress(data[50:]), name.encode()
    fields = struct.pack(
        "<5H3I2H", 63, 0, 93, 0, 33, zlib.crc32(data), len(body), declared, len(name), 0
    )
    member = b"PK\3\4" + fields + name + body
    directory = b"PK\1\2\77\0" + fields + bytes(14) + name
    end = struct.pack("<4H2IH", 0, 0, 1, 1, len(directory), len(member), 0)
    return member + directory + b"PK\5\6" + end


def member(id, messages=MESSAGES):
    return f"samples/{id}_epoch_1.json", sample(messages, id=id)


HEADER = "header.json", log()


def test_an_archive_gives_each_sample_once_in_natural_order(runs):
    found = runs(zipped(member(10), member(2, [USER]), member(2), member("a/b"), HEADER), "a.eval")
    assert [run.id for run in found] == [f"files/{id}_epoch_1" for id in (2, 10, "a/b")]
    assert [outline(run) for run in found] == [STEPS] * 3


def test_an_unfinished_archive(runs):
    [run] = runs(zipped(("_journal/start.json", {"eval": log()["eval"]}), member(1)), "a.eval")
    assert (run.id, outline(run)) == ("files/1_epoch_1", STEPS)
    assert "did not finish" in run.warnings[0]


def test_zstandard(runs):
    name, data = member(1)[0], json.dumps(member(1)[1]).encode()
    assert outline(*runs(zstandard_zip(name, data, len(data)), "a.eval")) == STEPS
    assert "corrupt" in runs(zstandard_zip(name, data, 60), "a.eval")[0].reason
    assert "limit" in runs(zstandard_zip(name, data, 1 << 31), "a.eval")[0].reason


def test_a_bad_member_costs_only_its_sample(runs):
    chunked = "samples/3_epoch_1/sample.json", {}
    content = bytearray(zipped(member(1), (member(2)[0], b'{"id'), chunked, member(4), HEADER))
    content[80] ^= 0xFF
    corrupt, cut, unsupported, sound = runs(bytes(content), "a.eval")
    assert "samples/1_epoch_1.json: the compressed data is corrupt" in corrupt.reason
    assert "not valid JSON" in cut.reason
    assert "chunked" in unsupported.reason
    assert outline(sound) == STEPS


def test_a_cut_off_archive(runs):
    [run] = runs(zipped(member(1), HEADER)[:-40], "a.eval")
    assert "cut off" in run.reason


@pytest.mark.parametrize("end", [None, -40])
def test_other_archives_are_skipped(end, save):
    path = save(zipped(("header.json", {"title": ASK}), ("samples/kick.json", {}))[:end], "a.zip")
    assert [type(entry) for entry in read([path.parent])] == [Skipped]


def test_samples(shared):
    paths = [p for p in (shared / "samples" / "inspect").iterdir() if p.suffix != ".txt"]
    assert paths
    for path in paths:
        if path.suffix == ".eval":
            with zipfile.ZipFile(path) as archive:
                texts = [archive.read(n).decode() for n in archive.namelist() if "samples/" in n]
        else:
            texts = [path.read_text()]
        found = [entry.run for entry in read([path])]
        assert [(run.format, run.warnings) for run in found] == [("inspect", ())] * len(texts)
        made = sum(step.kind == "call" for run in found for step in run.steps)
        assert made == len(re.findall(r'"event": ?"tool"', "".join(texts))), path.name
