import shutil
from contextlib import ExitStack

import pytest
from serving.servers import serving


@pytest.fixture(scope="module", autouse=True)
def _own_settings(tmp_path_factory):
    """Servers that a whole module shares start before the usual `home` fixture."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.getbasetemp() / "home/.config"))
        patch.setenv("no_proxy", "127.0.0.1")
        patch.delenv("BACKTRAIL_POLICY", raising=False)
        patch.delenv("BACKTRAIL_TOKEN", raising=False)
        yield


@pytest.fixture
def serve(tmp_path):
    """Start a server for this test alone."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(serving(tmp_path / "state", **options))


@pytest.fixture
def server(shared_server):
    """The module's `shared_server`, with none of the decision logs of earlier tests."""
    shutil.rmtree(shared_server.state / "decisions", ignore_errors=True)
    return shared_server
