import json
import shlex
import sys
import tomllib
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest

from backtrail import extras

ROOT = Path(__file__).parents[1]


@pytest.fixture
def installed_from(tmp_path, monkeypatch):
    def install(origin):
        (info := tmp_path / "backtrail-1.dist-info").mkdir()
        needs = ("numpy>=1", "openai>=2.0; extra == 'chat'", "ray; extra == 'ray'")
        (info / "METADATA").write_text("".join(f"Requires-Dist: {it}\n" for it in needs))
        if origin:
            (info / "direct_url.json").write_text(json.dumps(origin))
        monkeypatch.setattr(extras, "distribution", lambda: PathDistribution(info))

    return install


@pytest.mark.parametrize(
    ("origin", "wanted"),
    [
        ({"url": "{uri}", "dir_info": {"editable": True}}, ["-e", "{path}[chat]"]),
        ({"url": "{uri}", "dir_info": {}}, ["{path}[chat]"]),
        ({"url": "{uri}", "archive_info": {}}, ["{path}[chat]"]),
        ({"url": "{uri}", "vcs_info": {"vcs": "git"}}, ["openai>=2.0"]),
        ({"url": "{uri}.gone", "archive_info": {}}, ["openai>=2.0"]),
        ({"url": "https://example.com/a.whl", "archive_info": {}}, ["openai>=2.0"]),
        (None, ["openai>=2.0"]),
    ],
)
def test_the_install_command_follows_how_it_was_installed(origin, wanted, installed_from, tmp_path):
    (source := tmp_path / "my $ource").mkdir()
    places = {"uri": source.as_uri(), "path": source}
    installed_from(origin and origin | {"url": origin["url"].format(**places)})

    words = shlex.split(extras.install_command("chat"))

    assert words[:4] == [sys.executable, "-m", "pip", "install"]
    assert words[4:] == [it.format(**places) for it in wanted]


def test_an_environment_without_pip_is_not_told_to_use_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pip", None)
    assert shlex.split(extras.pip_install("a")) == [
        "uv",
        "pip",
        "install",
        "-p",
        sys.executable,
        "a",
    ]


def test_every_extra_is_known():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(project["optional-dependencies"]) == {*extras.EXTRAS, "dev"}
    assert all(map(extras.is_installed, extras.EXTRAS))


def test_no_message_asks_an_index_for_backtrail():
    sources = (it.read_text("utf-8") for it in (ROOT / "src").rglob("*.py"))
    lines = [line for text in sources for line in text.splitlines() if "pip install" in line]
    assert [line for line in lines if "backtrail" in line or '".[' in line] == []
