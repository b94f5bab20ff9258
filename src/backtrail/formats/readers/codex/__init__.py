"""Codex CLI: its rollouts, and the stream of `codex exec --json`."""
