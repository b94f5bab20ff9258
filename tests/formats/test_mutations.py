"""No damage to a log gives a traceback, and whatever is read round-trips."""

import copy
import json

import pytest
from formats.logs import LOGS
from hypothesis import given, settings
from hypothesis import strategies as st

from backtrail.errors import LogError
from backtrail.formats import Entry, encode, parse, read

KEYS = st.sampled_from(
    [
        "type",
        "role",
        "content",
        "text",
        "id",
        "name",
        "log",
        "tools",
        "choices",
        "payload",
        "message",
        "isSidechain",
        "agentId",
        "error",
        "attachment",
        "toolUseResult",
        "tool_calls",
        "function",
        "input",
        "subagent_trajectories",
        "backtrail_run",
    ]
)
WORDS = st.sampled_from(
    ["user", "tool", "tool_use", "x_call", "attachment", "\ud800", 'A: {"a": [', "{}", "f(", ""]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=4,
)


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


@st.composite
def mutated(draw):
    log = copy.deepcopy(LOGS[draw(st.sampled_from(sorted(LOGS)))])
    for _ in range(draw(st.integers(1, 3))):
        holder, key = draw(st.sampled_from(list(slots(log))))
        holder[draw(st.just(key) | KEYS) if isinstance(holder, dict) else key] = draw(VALUES)
    return log


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("mutations") / "log.json"


def assert_round_trip(entries, path):
    path.write_bytes(b"".join(map(encode, entries)))
    assert list(read([path])) == entries


@settings(max_examples=300)
@given(log=mutated())
def test_mutated_values(log, path):
    try:
        run = parse(log)
    except LogError:
        return
    assert_round_trip([Entry(run)], path)


@settings(max_examples=200)
@given(
    log=mutated(),
    indent=st.sampled_from([None, 0, 2]),
    at=st.integers(0, 1000),
    cut=st.sampled_from([0, 1, 20, 10_000]),
    junk=st.binary(max_size=2) | st.sampled_from([b"\n", b'"', b"{", b"]", b"\\"]),
)
def test_mutated_bytes(log, indent, at, cut, junk, path):
    records = log if isinstance(log, list) else [log, log]
    data = "\n".join(json.dumps(record, indent=indent) for record in records).encode()
    path.write_bytes(data[:at] + junk + data[at + cut :])
    entries = list(read([path]))
    assert entries
    assert_round_trip(entries, path)
