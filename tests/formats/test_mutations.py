"""No damage to a log gives a traceback, and whatever is read round-trips."""

import copy
import json

import pytest
from formats.every_format import LOGS
from hypothesis import given, settings
from hypothesis import strategies as st

import backtrail
from backtrail.errors import LogError
from backtrail.formats import Entry, encode, parse, read


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


# Every key and value that some format gives a meaning to.
PAIRS = [(key, holder[key]) for log in LOGS.values() for holder, key in slots(log)]
RARE = {"log", "tools", "choices", "isSidechain", "agentId", "attachment", "toolUseResult"}
RARE |= {"subagent_trajectories", "backtrail_run", "parent_tool_use_id", "conversations"}
KEYS = st.sampled_from(sorted(RARE | {key for key, _ in PAIRS if isinstance(key, str)}))
KNOWN = st.sampled_from([value for _, value in PAIRS]).map(copy.deepcopy)
WORDS = st.sampled_from(
    ["user", "tool", "tool_use", "x_call", "attachment", "\ud800", 'A: {"a": [', "{}", "f(", ""]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=4,
)


@st.composite
def mutated(draw):
    log = copy.deepcopy(LOGS[draw(st.sampled_from(sorted(LOGS)))])
    for _ in range(draw(st.integers(1, 3))):
        holder, key = draw(st.sampled_from(list(slots(log))))
        holder[draw(st.just(key) | KEYS) if isinstance(holder, dict) else key] = draw(
            VALUES | KNOWN
        )
    return log


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("mutations") / "log.json"


def assert_round_trip(entries, path):
    path.write_bytes(b"".join(map(encode, entries)))
    assert list(read([path])) == entries


@settings(max_examples=800)
@given(log=mutated())
def test_mutated_values(log, path):
    try:
        run = parse(log)
    except LogError:
        return
    assert_round_trip([Entry(run)], path)
    assert not any("could not be" in (result.error or "") for result in backtrail.scan(log))


@settings(max_examples=600)
@given(
    log=mutated(),
    indent=st.sampled_from([None, 0, 2]),
    array=st.booleans(),
    at=st.integers(0, 2000),
    cut=st.sampled_from([0, 1, 20, 10_000]),
    junk=st.binary(max_size=2) | st.sampled_from([b"\n", b'"', b"{", b"]", b"\\"]),
)
def test_mutated_bytes(log, indent, array, at, cut, junk, path):
    records = log if isinstance(log, list) else [log, log]
    records = [records] if array else records
    data = "\n".join(json.dumps(record, indent=indent) for record in records).encode()
    path.write_bytes(data[:at] + junk + data[at + cut :])
    found = list(read([path]))
    assert found
    if entries := [entry for entry in found if isinstance(entry, Entry)]:
        assert_round_trip(entries, path)


def test_a_file_of_empty_exports_is_not_passed_over(path):
    path.write_text('{"resourceSpans": []}\n' * 2)
    (entry,) = read([path])
    assert "it holds no runs" in entry.run.reason
