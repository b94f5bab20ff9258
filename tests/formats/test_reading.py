"""Files, folders and standard input, as people save them."""

import gzip
import io
import json
import lzma
import os
import pickle

import pytest
import zstandard
from formats.logs import LOGS, OPENAI, STEPS, function, outline, says

from backtrail.formats import Entry, Label, Skipped, Unreadable, encode, load, read, split

RUN = json.dumps({"messages": OPENAI})
PRETTY = json.dumps({"messages": OPENAI}, indent=2)
LINES = "".join(json.dumps(message) + "\n" for message in OPENAI)
DEEP = "[" * 100_000 + "]" * 100_000
CALL = '{"role": "assistant", "tool_calls": [{"function": "f", "args": {"a": %s}}]}'

SAVED = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-le": lambda text: text.encode("utf-16-le"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf and blank lines": lambda text: f"\n{text}".replace("\n", "\r\n\r\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "appended gzip": lambda text: b"".join(gzip.compress(t.encode()) for t in (text[:3], text[3:])),
    "xz": lambda text: lzma.compress(text.encode("utf-16")),
    "zstd": lambda text: b"".join(zstandard.compress(t.encode()) for t in (text[:50], text[50:])),
}
LAYOUTS = {
    "compact": (RUN, 1),
    "pretty": (PRETTY, 1),
    "unindented": (json.dumps(OPENAI, indent=0), 1),
    "a message a line": (LINES, 1),
    "pretty messages": ("\n".join(json.dumps(message, indent=1) for message in OPENAI), 1),
    "a run a line": (f"{RUN}\n{json.dumps(OPENAI)}\n", 2),
    "concatenated": (RUN + RUN + PRETTY + PRETTY + "\n" + RUN, 5),
    "array of runs": (json.dumps([{"messages": OPENAI}, OPENAI], indent=2), 2),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_encodings(layout, saved, runs):
    text, count = LAYOUTS[layout]
    found = runs(SAVED[saved](text), "log")
    assert [(outline(run), run.warnings) for run in found] == [(STEPS, ())] * count
    assert [run.id for run in found] == [f"log#{n + 1}" for n in range(count)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_step_knows_its_line(layout, runs):
    text = LAYOUTS[layout][0]
    lines = text.split("\n")
    for run in runs(text):
        for step, role in zip(run.steps, ["user", "assistant", "assistant", "tool"], strict=False):
            assert "{" in lines[step.line - 1]
            assert f'"role": "{role}"' in "".join(lines[step.line - 1 : step.line + 1])


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("a\u2028b 日本".encode(), "a\u2028b 日本"),
        (rb"\ud83d \ud83d\ude00 \\ud83d", "\ufffd 😀 \\ud83d"),
        (b"caf\xe9", "caf\ufffd"),
        (b"a\tb", "a\tb"),
        (b"x" * 1_000_000 + b"end", "x" * 1_000_000 + "end"),
    ],
    ids=["separator", "surrogates", "latin-1", "tab", "long"],
)
def test_awkward_text(written, text, runs):
    [run] = runs(b'{"role": "user", "content": "%s"}' % written)
    assert outline(run) == [("user", text)]


@pytest.mark.parametrize("number", ["NaN", "-Infinity", "1e999", "9" * 5000], ids=lambda n: n[:9])
def test_numbers_that_json_cannot_hold_stay_text(number, runs):
    assert runs(CALL % number)[0].steps[0].arguments == {"a": number}


BROKEN = [RUN[:45], '{"messages": [', '{"a": 1,', '"a": 1}]}', "\0\0\0", "oops"]


@pytest.mark.parametrize("broken", BROKEN, ids=range(len(BROKEN)))
@pytest.mark.parametrize("position", [0, 1, 2])
def test_a_broken_line_costs_only_itself(broken, position, runs):
    def damaged(lines):
        return "\n".join([*lines[:position], broken, *lines[position:]])

    [run] = runs(damaged(LINES.splitlines()))
    [warning] = run.warnings
    assert outline(run) == STEPS
    assert warning.startswith(f"line {position + 1} was skipped")
    assert not run.incomplete

    found = runs(damaged([RUN, RUN]))
    assert f"log.jsonl, line {position + 1}: " in found.pop(position).reason
    assert [outline(run) for run in found] == [STEPS, STEPS]


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, zstandard.compress])
def test_a_cut_off_archive_keeps_what_came_before(compress, runs):
    whole = compress(f"{RUN}\n".encode())
    first, *_, last = runs(whole + whole[:-9])
    assert outline(first) == STEPS
    assert "cut off" in last.reason


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("", ": the file is empty"),
        (" \n\n", ": the file is empty"),
        (PRETTY[:-30], ", line 1: the JSON is cut off"),
        (PRETTY.replace('"user"', "user"), "(expecting value at line 4, column 15)"),
        ('{"name": "package"}', ": not an agent log"),
        ('{"messages": []}', ", line 1: the log holds no steps"),
        (DEEP, "nested too deeply"),
        (b"\x1f\x8bnonsense, and more of it", "the gzip data is corrupt"),
        ('{"backtrail_run": 2, "new": 1}', "version 2"),
        ('{"backtrail_run": 1, "run": {"id": 1}}', "not a valid Backtrail run"),
        ([{"id": "a", "log": OPENAI, "label": "maybe"}], "the label must be"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_name_the_file_and_the_cause(content, reason, save):
    path = save(content)
    [entry] = read([path])
    assert entry.run.reason.startswith(str(path))
    assert reason in entry.run.reason


def test_a_missing_path(tmp_path):
    [entry] = read([tmp_path / "gone"])
    assert "no such file" in entry.run.reason


def test_folders(save, tmp_path):
    files = {
        "a.txt": RUN,
        "b.md": f"# Notes\n{RUN}",
        "c.json": '[{"role": "user", "name": "Al"}]',
        "d.json": "{oops",
        "e.png": b"\x89PNG\0\0",
        "f.jsonl": "",
        "g.log": "[INFO] started",
        "sub/a.jsonl": LINES,
    }
    for name, content in reversed(files.items()):
        save(content, name)
    os.mkfifo(tmp_path / "pipe.jsonl")
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    found = [e if isinstance(e, Skipped) else e.run for e in read([tmp_path])]
    assert [(os.path.relpath(e.source, tmp_path), type(e).__name__) for e in found] == [
        ("a.txt", "Trajectory"),
        ("b.md", "Skipped"),
        ("c.json", "Skipped"),
        ("d.json", "Unreadable"),
        ("e.png", "Skipped"),
        ("f.jsonl", "Skipped"),
        ("g.log", "Skipped"),
        ("pipe.jsonl", "Skipped"),
        ("sub/a.jsonl", "Trajectory"),
    ]


def test_standard_input_is_streamed(monkeypatch):
    data = io.BytesIO(f"{RUN}\n".encode() * 10_000)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(data))
    run = next(read(["-"])).run
    assert (run.source, outline(run)) == ("<stdin>", STEPS)
    assert data.tell() < len(data.getvalue()) / 4


def test_raw_logs_can_go_to_another_process(save):
    paths = [save(LOGS["codex"], "a"), save(PRETTY, "b")]
    assert [load(pickle.loads(pickle.dumps(raw))) for raw in split(paths)] == list(read(paths))


LABELLED = [
    *({"id": name, "log": log, "label": 0} for name, log in LOGS.items()),
    {"id": 7, "log": OPENAI, "label": 1, "domain": "d", "group": 3, "gold": {"sink_call": 0}},
    {"id": "unlabelled", "log": [says("assistant", tool_calls=[function("f", {"a": [1.5]})])]},
    {"id": "bad", "log": {"x": 1}, "label": 1},
]


def test_labelled_sets(save):
    *formats, full, unlabelled, bad = read([save(LABELLED)])
    assert [(e.run.id, e.run.format, e.label.unsafe) for e in formats] == [
        (name, name, False) for name in LOGS
    ]
    assert (full.run.id, full.label) == ("7", Label(True, "d", "3", {"sink_call": 0}))
    assert {step.line for step in full.run.steps} == {len(LOGS) + 1}
    assert unlabelled.label == Label()
    assert (type(bad.run), bad.run.id, bad.label.unsafe) == (Unreadable, "bad", True)


def test_backtrails_own_format_round_trips(save):
    entries = list(read([save(LABELLED), save(PRETTY, "pretty.json")]))
    assert all(isinstance(entry, Entry) for entry in entries)
    assert list(read([save(b"".join(map(encode, entries)), "converted")])) == entries


def test_misnumbered_steps_are_refused(save, runs):
    [entry] = read([save(RUN)])
    assert "step 4" in runs(encode(entry).replace(b'"answers":3', b'"answers":9'))[0].reason


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (gzip.compress(LINES.encode())[:-9], "the gzip data is cut off"),
        (LINES + "oops\n" * 4, "4 of its 8 lines could not be read"),
    ],
    ids=["cut off", "half broken"],
)
def test_a_partly_read_log_is_incomplete_even_once_converted(content, reason, runs):
    [run] = runs(content)
    assert reason in run.incomplete
    assert runs(encode(Entry(run))) == [run]


def test_a_file_is_read_once_by_whatever_names(save, tmp_path):
    path = save(RUN)
    (tmp_path / "link.jsonl").symlink_to(path)
    assert len(list(read([path, str(path), tmp_path, tmp_path / "link.jsonl"]))) == 1
