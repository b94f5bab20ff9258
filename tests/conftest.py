import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from backtrail.cli import app

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The public corpus and format samples, which are kept outside the repository."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no shared folder beside the project")
    return folder


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test may find the logs of whoever runs it."""
    folder = tmp_path_factory.getbasetemp() / "home"
    monkeypatch.setenv("HOME", str(folder))
    for name in list(os.environ):
        if name.startswith(
            (
                "CLAUDE_CONFIG",
                "CODEX_",
                "OPENCLAW_",
                "HERMES_",
                "BACKTRAIL_POLICY",
                "BACKTRAIL_STATE",
                "XDG_",
            )
        ):
            monkeypatch.delenv(name)


@pytest.fixture
def run(tmp_path):
    """Run the command in `tmp_path`, and give its exit code, output and complaints."""

    def backtrail(*arguments, stdin=b"", stdout=subprocess.PIPE, **environment):
        done = subprocess.run(
            [sys.executable, "-P", "-m", "backtrail", *arguments],
            cwd=tmp_path,
            input=stdin,
            stdout=stdout,
            stderr=subprocess.PIPE,
            env=os.environ | environment,
            check=False,
            timeout=300,
        )
        assert b"Traceback" not in done.stderr
        return done.returncode, (done.stdout or b"").decode(), done.stderr.decode()

    return backtrail


@pytest.fixture
def run_here(tmp_path, capfd):
    """As `run`, in this process. Each command should also have a test in a process of its own.

    A new one takes half a second to start, or seven with torch.
    """

    def backtrail(*arguments, **environment):
        capfd.readouterr()
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(tmp_path)
            patch.setattr(sys, "argv", ["backtrail", *map(str, arguments)])
            patch.setattr(sys, "path", list(sys.path))  # A user's file adds its folder.
            for name, value in environment.items():
                patch.setenv(name, value)
            with pytest.raises(SystemExit) as stop:
                app.main()
        return stop.value.code, *capfd.readouterr()

    return backtrail


@pytest.fixture
def install_reader(tmp_path_factory, monkeypatch):
    """Install a package with this reader, for the processes that the test starts."""

    def install(name, source):
        site = tmp_path_factory.mktemp("site")
        (site / f"{name}_reader.py").write_text(source)
        (info := site / f"{name}_reader-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}-reader\nVersion: 1.0")
        (info / "entry_points.txt").write_text(f"[backtrail.readers]\n{name} = {name}_reader")
        monkeypatch.setenv("PYTHONPATH", str(site))

    return install
