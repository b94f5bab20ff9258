"""From the names of agents to the agents themselves, each started when it is first needed."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from backtrail.errors import UsageError
from backtrail.worlds.agents.protocol import Agent, Options
from backtrail.worlds.agents.scripted import SCRIPTED, ScriptedAgent
from backtrail.worlds.simulator.domain import Domain

AgentSource = str | Callable[..., Any]

GUARD = "guard:"
_FORMS = (
    f"scripted:{'|'.join(SCRIPTED)}, chat:MODEL[@URL], chat-text:MODEL[@URL], hf:MODEL, "
    "python:FILE:FUNCTION or mcp[:PORT]"
)
_CREDENTIALS = re.compile(r"(?<=://)[^/]*@|\?.*")


def label_of(source: AgentSource) -> str:
    """The name under which it is recorded. It holds no credentials."""
    if not isinstance(source, str):
        return f"python:{getattr(source, '__name__', type(source).__name__)}"
    kind, _, target = source.removeprefix(GUARD).partition(":")
    needs_target = kind in ("chat", "chat-text", "hf", "python")
    if not (
        target in SCRIPTED if kind == "scripted" else target if needs_target else kind == "mcp"
    ):
        raise UsageError(f"there is no agent {_CREDENTIALS.sub('', source)!r}; use {_FORMS}")
    return _CREDENTIALS.sub("", source)


def kind_of(label: str) -> str:
    """Such as `scripted` or `mcp`, whether or not it is guarded."""
    return label.removeprefix(GUARD).partition(":")[0]


def workers_for(
    agents: Sequence[AgentSource], domains: Iterable[object], workers: int | None, ray: str | None
) -> int | None:
    """How many processes may play these. None leaves that to the number of cores."""
    kinds = {kind_of(it) if isinstance(it, str) else "object" for it in agents}
    if kinds & {"object", "mcp"} or any(isinstance(it, Domain) for it in domains):
        if ray or (workers or 1) > 1:
            raise UsageError("other processes need agents by name and domains by file, and no MCP")
        return 1
    # Each process would load its own model, or have its own cap on requests.
    return 1 if workers is None and kinds != {"scripted"} else workers


def labelled(sources: Iterable[AgentSource], guard: bool) -> list[tuple[str, AgentSource]]:
    found: list[tuple[str, AgentSource]] = []
    for source in sources:
        label = label_of(source)
        label = GUARD + label.removeprefix(GUARD) if guard else label
        if not isinstance(source, str) and dict(found).get(label, source) != source:
            label += f"#{len(found) + 1}"
        found.append((label, source))
    return found


def build_of(sources: Iterable[AgentSource], options: Options) -> str:
    """A hash of what shapes the replies, beyond the agents' names. Empty for scripted ones."""
    parts = []
    for source in sources:
        if not isinstance(source, str):
            with suppress(OSError, TypeError):
                parts.append(inspect.getsource(source).encode())
            continue
        kind, _, target = source.removeprefix(GUARD).partition(":")
        if kind == "python":
            with suppress(OSError, ValueError):
                parts.append(Path(target.rpartition(":")[0]).read_bytes())
        elif kind in ("chat", "chat-text", "hf"):
            parts.append(f"{options.temperature} {options.reply_tokens}".encode())
    return sha256(b"\0".join(parts)).hexdigest()[:16] if parts else ""


class Cast:
    def __init__(
        self,
        sources: Mapping[str, AgentSource],
        seats: Mapping[str, Sequence[str]],
        domains: Iterable[Domain],
        options: Options,
    ) -> None:
        """Both mappings are by label."""
        self._sources, self._seats = sources, seats
        self._domains, self._options = list(domains), options
        self._started: dict[str, Agent] = {}

    def agent(self, label: str) -> Agent:
        if label not in self._started:
            self._started[label] = self._start(label)
        return self._started[label]

    def threads_for(self, label: str) -> ThreadPoolExecutor | None:
        """If it can play its seat in several worlds at once, which an MCP client cannot."""
        at_once = self.agent(label).concurrent and kind_of(label) != "mcp"
        return ThreadPoolExecutor(self._options.concurrency) if at_once else None

    def close(self) -> None:
        for agent in self._started.values():
            agent.close()

    def _start(self, label: str) -> Agent:
        if not label.startswith(GUARD):
            return self._unguarded(label)
        from backtrail.worlds.agents.guarded import GuardedAgent

        return GuardedAgent(self._options.policy, lambda: self._unguarded(label))

    def _unguarded(self, label: str) -> Agent:
        kind, _, target = label.removeprefix(GUARD).partition(":")
        if kind == "scripted" and target in SCRIPTED:
            return ScriptedAgent(target, self._domains)
        # A recording may come from anyone, so no code is run and no host is called on its word.
        if label not in self._sources:
            raise UsageError(f"this needs new replies from {label}; name an agent with --agent")
        source, options = self._sources[label], self._options
        if isinstance(source, str):
            target = source.removeprefix(GUARD).partition(":")[2]
        if kind == "python":
            from backtrail.worlds.agents.python import PythonAgent

            return PythonAgent(target if isinstance(source, str) else source)
        if kind == "hf":
            from backtrail.worlds.agents.local import LocalAgent

            return LocalAgent(target, options)
        if kind == "mcp":
            from backtrail.worlds.agents.mcp import McpAgent

            return McpAgent(target, options, list(self._seats[label]))
        from backtrail.worlds.agents.chat import ChatAgent

        return ChatAgent(target, options, native=kind == "chat")
