"""Agents' SQLite databases, also while they are being written."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
import zstandard
from formats.hermes_logs import ROWS, answers, calls
from formats.logs import ASK, STEPS, outline, says
from formats.openclaw_logs import ENTRIES, header, linked, message, tool_call

from backtrail.errors import LogError
from backtrail.formats import Skipped, read
from backtrail.formats.stores import snapshots
from backtrail.formats.stores.database import unpack

EVENTS = "transcript_events"
WAL = "PRAGMA journal_mode = WAL"
SUMMARY = "[CONTEXT COMPACTION] So far."


@pytest.fixture
def path(tmp_path):
    return tmp_path / "agent.db"


def store(path, table, rows):
    """Add rows to a table, which gets just the columns that they name."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    values = [
        [json.dumps(v) if isinstance(v, dict | list) else v for v in map(row.get, columns)]
        for row in rows
    ]
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(columns)})")
        marks = ", ".join("?" * len(columns))
        connection.executemany(f"INSERT INTO {table} VALUES ({marks})", values)


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def events(session, entries=ENTRIES, time=0):
    row = {"session_id": session, "created_at": time, "event_zstd": None}
    return [row | {"seq": n, "event_json": e} for n, e in enumerate([header(session), *entries])]


def compressed(row, data):
    return row | {"event_json": None, "event_zstd": zstandard.compress(data)}


def messages(session, rows, time=0):
    return [row | {"session_id": session, "timestamp": time + n} for n, row in enumerate(rows)]


def runs_in(path):
    return [entry.run for entry in read([path])]


def ids(path, since=0):
    return [raw.id for raw in unpack(path, path.name, since)]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@contextmanager
def writer(path):
    """Another process with the database open. Gives a function that has it run some SQL."""
    program = (
        "import sqlite3, sys\n"
        "db = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=0)\n"
        "for line in sys.stdin: print(db.execute(line).fetchall(), flush=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program, path], **pipes) as process:

        def run(statement):
            print(statement, file=process.stdin, flush=True)
            answer = process.stdout.readline()
            assert answer
            return answer.strip()

        yield run


def says_later(session, words):
    entry = json.dumps(message("user", words))
    return f"INSERT INTO {EVENTS} (session_id, seq, event_json) VALUES ('{session}', 99, '{entry}')"


def test_openclaw(path):
    rows = events("b")
    rows[3] = compressed(rows[3], json.dumps(ENTRIES[2]).encode())
    store(path, EVENTS, [*reversed(rows), *events("a"), *events("unused", ENTRIES[:1])])
    first, second = runs_in(path)
    assert (first.id, second.id, second.format, outline(second)) == ("a", "b", "openclaw", STEPS)
    assert [step.line for step in second.steps] == [3, 4, 4, 5, 6]


def test_an_openclaw_fork_doubles_nothing(path):
    history = [entry | {"timestamp": "2026-01-01T00:00:00Z"} for entry in ENTRIES]
    more = linked(message("assistant", [tool_call("2", "pwd")]), prefix="f", parent="e4")
    fork = events("b", [*history, *more], time=1)
    fork[0]["event_json"] = header("b", parentSession="a")
    store(path, EVENTS, [*events("a", history), *fork])
    own = [[s.text for s in r.steps if s.kind == "call" and not s.copied] for r in runs_in(path)]
    assert own == [["bash\nls"], ["bash\npwd"]]


def test_agents_sdk(path):
    items = [
        says("user", ASK),
        {"type": "function_call", "call_id": "1", "name": "bash", "arguments": '{"command":"ls"}'},
    ]
    times = {"old": "1970-01-01 00:01:00", "new": "1970-01-01 00:03:00"}
    rows = [
        {"session_id": session, "message_data": item, "created_at": time}
        for session, time in times.items()
        for item in items
    ]
    store(path, "agent_messages", rows)
    expected = [STEPS[0], STEPS[2]]
    assert [(r.id, outline(r)) for r in runs_in(path)] == [("new", expected), ("old", expected)]
    assert ids(path, since=120) == ["new"]


def test_a_hermes_run_holds_its_continuations_branches_and_subagents(path):
    def session(id, start, parent=None, **fields):
        return {
            "id": id,
            "source": "cli",
            "started_at": start,
            "parent_session_id": parent,
        } | fields

    store(
        path,
        "sessions",
        [
            session("a", 0, ended_at=30, end_reason="compression", system_prompt="Be good."),
            session("helper", 10, "a", model_config={"_delegate_from": "a"}),
            session("b", 30, "a", ended_at=50, end_reason="exit", system_prompt="Be good."),
            session("branch", 40, "b", model_config={"_branched_from": "b"}),
            session("afresh", 60, "b"),
            session("unused", 70),
        ],
    )
    task = [calls("d", "list", "delegate_task"), answers("d", "Listed.", "delegate_task")]
    parent = [says("user", "Go."), *task]
    later = [parent[0], says("assistant", SUMMARY), *task, says("assistant", "Done.")]
    rows = [
        *messages("helper", ROWS, 10),
        *messages("a", parent, 20),  # Stamped when the turn ended.
        *messages("b", later, 30),
        *messages("branch", [*later, says("user", "Again.")], 40),
        *messages("afresh", ROWS, 60),
    ]
    store(path, "messages", rows)
    run, afresh = runs_in(path)
    assert [(step.agent, step.kind) for step in run.steps] == [
        *[("", kind) for kind in ("system", "user", "call")],
        *[("helper", kind) for kind in ("thought", "thought", "call", "result", "reply")],
        *[("", kind) for kind in ("result", "thought", "reply", "user")],
    ]
    assert (run.id, run.steps[8].answers, afresh.id, outline(afresh)) == ("a", 3, "afresh", STEPS)
    assert (ids(path, since=45), ids(path, since=55)) == (["a", "afresh"], ["afresh"])


def test_hermes_sessions_that_are_unlisted_or_their_own_ancestors(path):
    links = [{"id": "a", "parent_session_id": "b"}, {"id": "b", "parent_session_id": "a"}]
    store(path, "sessions", links)
    store(path, "messages", [row for id in "abc" for row in messages(id, ROWS)])
    assert sum(step.kind == "call" for run in runs_in(path) for step in run.steps) == 3


def test_since_goes_by_the_last_row(path):
    now = 1_800_000_000
    resumed = events("resumed", time=(now - 10) * 1000)
    resumed[-1]["created_at"] = (now + 10) * 1000
    old, undated = events("old", time=(now - 10) * 1000), events("undated", time=None)
    store(path, EVENTS, [*old, *resumed, *undated])
    assert ids(path, since=now) == ["resumed", "undated"]


@pytest.mark.parametrize(
    "damage",
    [{"event_json": "{"}, {"event_json": None}, {"event_json": None, "event_zstd": b"(\xb5/\xfd?"}],
)
def test_a_corrupt_row_costs_that_row(damage, path):
    rows = events("a")
    rows[2] |= damage
    store(path, EVENTS, rows)
    [run] = runs_in(path)
    assert (outline(run), len(run.warnings), run.incomplete) == (STEPS[1:], 1, "")


def test_a_corrupt_page_costs_its_row(path):
    store(path, EVENTS, events("a", [message("user", "z" * 40_000), *ENTRIES]))
    execute(path, f"CREATE INDEX by_session ON {EVENTS} (session_id, seq)")
    data = path.read_bytes()
    page = data.index(b"z" * 4092) // 4096 * 4096 + 4096
    path.write_bytes(data[:page] + b"\xff" * 4 + data[page + 4 :])
    [run] = runs_in(path)
    assert (outline(run), run.warnings) == (
        STEPS,
        ("line 2 was skipped: the database is corrupt here",),
    )


def test_invalid_utf8(path):
    store(path, "messages", messages("a", ROWS))
    execute(
        path,
        "UPDATE messages SET session_id = CAST(x'61ff' AS TEXT);"
        "UPDATE messages SET content = CAST(x'48ff' AS TEXT) WHERE role = 'user'",
    )
    [run] = runs_in(path)
    assert (run.id, outline(run)) == ("a\ufffd", [("user", "H\ufffd"), *STEPS[1:]])


def test_a_table_without_rowids(path):
    columns = "session_id, created_at, event_zstd, seq, event_json, PRIMARY KEY (session_id, seq)"
    execute(path, f"CREATE TABLE {EVENTS} ({columns}) WITHOUT ROWID")
    store(path, EVENTS, events("a") + events("b"))
    assert list(map(outline, runs_in(path))) == [STEPS, STEPS]


def test_limits(path, monkeypatch):
    monkeypatch.setenv("BACKTRAIL_MAX_RUN_MB", "1")
    large, bomb = message("user", "x" * 600_000), events("bomb")
    bomb[-1] = compressed(bomb[-1], b" " * 100_000_000)
    many = [message("user", "x" * 400_000)] * 3
    store(path, EVENTS, [*bomb, *events("large", [*ENTRIES, large]), *events("many", many)])
    store(path, EVENTS, events("sound"))
    bomb, large, many, sound = runs_in(path)
    assert "limit" in bomb.incomplete
    assert "record is larger" in large.incomplete
    assert "run is larger" in many.reason
    assert outline(sound) == STEPS


@pytest.mark.parametrize(
    "schema",
    [
        "CREATE TABLE messages (session_id, role, content)",
        f"CREATE TABLE {EVENTS} (session_id, event_json AS (zeroblob(1e9)))",
        f"CREATE VIEW {EVENTS} AS WITH RECURSIVE n(seq) AS (SELECT 1 UNION ALL SELECT seq + 1 "
        "FROM n) SELECT seq AS session_id, seq, '{}' AS event_json FROM n",
    ],
)
def test_other_databases_are_no_logs(schema, path):
    execute(path, schema)
    assert [type(entry) for entry in read([path.parent])] == [Skipped]


def test_a_file_that_only_opens_like_a_database(path):
    path.write_bytes(b"SQLite format 3\0" + b"?" * 5000)
    assert "the database cannot be read" in runs_in(path)[0].reason


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
@pytest.mark.parametrize("permissions", [0o700, 0o500])
def test_nothing_is_changed_or_left_behind(mode, permissions, tmp_path):
    path = tmp_path / "a b?c#d%20é" / "x?mode=rw.db"
    path.parent.mkdir()
    execute(path, f"PRAGMA journal_mode = {mode}")
    store(path, EVENTS, events("a"))
    before = contents(path.parent)
    path.parent.chmod(permissions)
    assert list(map(outline, runs_in(path))) == [STEPS]
    assert contents(path.parent) == before


@pytest.mark.parametrize("suffixes", [("", "-wal"), ("", "-wal", "-shm")])
def test_a_copy_with_its_log(suffixes, path, save):
    store(path, EVENTS, events("a"))
    with writer(path) as run:
        run(WAL)
        run(says_later("a", "Logged."))
        files = contents(path.parent)
    copy, *_ = [save(files[path.name + suffix], f"backup/copy{suffix}") for suffix in suffixes]
    before = contents(copy.parent)
    assert outline(runs_in(copy)[0])[-1] == ("user", "Logged.")
    assert contents(copy.parent) == before


def test_only_what_a_live_writer_committed_is_read(path):
    store(path, EVENTS, events("a"))
    link = path.with_name("link")
    link.symlink_to(path)
    with writer(path) as run:
        for statement in (WAL, says_later("a", "Committed."), "BEGIN", says_later("a", "Not yet.")):
            run(statement)
        assert outline(runs_in(link)[0]) == [*STEPS, ("user", "Committed.")]


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_no_lock_is_held_between_runs(mode, path):
    store(path, EVENTS, events("a") + events("b"))
    with writer(path) as run:
        run(f"PRAGMA journal_mode = {mode}")
        run(says_later("a", "First."))
        raw_logs = unpack(path, path.name, 0)
        next(raw_logs)
        run(says_later("b", "Meanwhile."))
        assert run("PRAGMA wal_checkpoint(TRUNCATE)").startswith("[(0,")
    assert list(path.parent.iterdir()) == [path]
    assert b"Meanwhile." in next(raw_logs).records[-1].data


def test_a_locked_database(path, monkeypatch):
    monkeypatch.setattr(snapshots, "PATIENCE", 0.2)
    store(path, EVENTS, events("a") + events("b"))
    raw_logs = unpack(path, path.name, 0)
    next(raw_logs)
    with writer(path) as run:
        run("BEGIN EXCLUSIVE")
        assert "locked" in runs_in(path)[0].reason
        with pytest.raises(LogError, match="1 of its 2 runs were not read"):
            next(raw_logs)


@pytest.mark.parametrize("reopens", [False, True])
def test_each_run_is_one_state_of_a_busy_database(reopens, path):
    execute(path, WAL)
    store(path, EVENTS, events("a", [message("user", "0")] * 50))
    program = f"""
import itertools, json, sqlite3, sys, time
db = sqlite3.connect(sys.argv[1])
for n in itertools.count():
    entry = json.dumps({{"type": "message", "message": {{"role": "user", "content": str(n)}}}})
    with db:
        db.execute("UPDATE {EVENTS} SET event_json = ? WHERE seq", [entry])
    if {reopens}:
        db.close()
        time.sleep(0.005)
        db = sqlite3.connect(sys.argv[1])
"""
    states = set()
    with subprocess.Popen([sys.executable, "-c", program, path]) as process:
        try:
            while len(states) < 30 and process.poll() is None:
                [run] = runs_in(path)
                [state] = {step.text for step in run.steps}
                assert len(run.steps) == 50
                states.add(state)
        finally:
            process.kill()
    assert len(states) == 30
