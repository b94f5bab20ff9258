import json

import pytest


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("BACKTRAIL_STATE", str(folder := tmp_path / "state"))
    return folder


@pytest.fixture
def hook(run, state):
    """Send one event to a real hook process. Gives its answer, and checks that it exits with 0."""

    def send(host, event, *options, **fields):
        given = {"session_id": "s1", "cwd": "/work/app", "hook_event_name": event} | fields
        code, output, _ = run("guard", "hook", host, *options, stdin=json.dumps(given).encode())
        assert code == 0
        return json.loads(output) if output else None

    return send
