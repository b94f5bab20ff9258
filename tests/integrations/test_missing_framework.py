import runpy
import sys

import pytest

from backtrail.errors import UsageError


@pytest.mark.parametrize(
    ("integration", "module", "package"),
    [("openai_agents", "agents", "openai-agents"), ("langchain", "langchain", "langchain")],
)
def test_a_missing_framework_gives_the_install_command(monkeypatch, integration, module, package):
    name = f"backtrail.integrations.{integration}"
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, name, raising=False)
    with pytest.raises(UsageError, match=f"pip install {package}$"):
        runpy.run_module(name)
