"""Run the real Claude Code and Codex, headless, against a scripted model.

Each gets a home of its own and none of the caller's environment but `PATH`, so it sees no real
settings and no real key. Telemetry and update checks are off.
"""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from guard.scripted_model import ScriptedModel

Finished = subprocess.CompletedProcess[str]

CODEX_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
features.apps = false
features.plugins = false

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


def run_claude(
    home: Path,
    workspace: Path,
    model: ScriptedModel,
    prompt: str,
    *options: str,
    permission_mode: str = "manual",
    allowed_tools: str = "Bash,Read,Write,Edit,Grep",
    env: Mapping[str, str] | None = None,
) -> Finished:
    """Run `claude -p` with the hooks in `home/.claude/settings.json`. It prints JSON Lines."""
    command = ["claude", "-p", prompt, "--output-format", "stream-json", "--verbose"]
    command += ["--permission-mode", permission_mode, "--allowedTools", allowed_tools, *options]
    settings = {
        "ANTHROPIC_BASE_URL": model.url,
        "ANTHROPIC_API_KEY": "scripted",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
    }
    return _run(command, home, workspace, {**settings, **(env or {})})


def run_codex(
    home: Path,
    workspace: Path,
    model: ScriptedModel,
    prompt: str,
    *options: str,
    model_name: str = "gpt-5.5",
    trust_hooks: bool = True,
    config: str = "",
    env: Mapping[str, str] | None = None,
) -> Finished:
    """Run `codex exec` with the hooks in `home/.codex/hooks.json`. It prints JSON Lines.

    With `gpt-5.5` the model calls `exec_command` and `apply_patch` itself. Newer models have
    `exec` in their place, which takes a script: `text(await tools.exec_command({cmd: "ls"}))`.
    `config` holds more tables for `config.toml`, which this writes.
    """
    folder = home / ".codex"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.toml").write_text(CODEX_CONFIG.format(url=model.url) + config)
    command = ["codex", "exec", "--json", "--skip-git-repo-check", "--model", model_name]
    command += ["--sandbox", "workspace-write"]
    if trust_hooks:
        command.append("--dangerously-bypass-hook-trust")
    return _run([*command, *options, prompt], home, workspace, env or {})


def _run(command: list[str], home: Path, workspace: Path, env: Mapping[str, str]) -> Finished:
    return subprocess.run(
        command,
        cwd=workspace,
        env={"HOME": str(home), "PATH": os.environ["PATH"], **env},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
