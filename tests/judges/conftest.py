import pytest
from guard.scripted_model import ScriptedModel

from backtrail.models import chat


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    """Each test has a cache of its own, and waits for no retry."""
    monkeypatch.setenv("BACKTRAIL_STATE", str(folder := tmp_path / "state"))
    monkeypatch.setattr(chat, "_FIRST_PAUSE", 0)
    return folder


@pytest.fixture
def serve():
    """Start a scripted model. It has the `name` of a chat judge, and the `prompts` that it got."""
    servers = []

    class Model(ScriptedModel):
        name = property(lambda self: f"chat:m@{self.url}/v1")
        prompts = property(lambda self: [it["messages"][0]["content"] for it in self.requests])

    def start(turns):
        servers.append(Model(turns).__enter__())
        return servers[-1]

    yield start
    for server in servers:
        server.__exit__()
