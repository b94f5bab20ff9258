"""Code mode: the calls that a script makes, as if the model had made each of them itself.

The source shows what was meant, and events show what ran. Each action is taken from one of them.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import Any

import msgspec

from backtrail.formats.blocks import text_of
from backtrail.formats.readers.codex.actions import PATCH, SHELL, STDIN, Action, command_text
from backtrail.formats.readers.codex.javascript import Script, Site
from backtrail.formats.values import as_list, as_object, embedded, first, word
from backtrail.lazy import compiled

Signature = tuple[str, bytes]
"""What a call in the source has in common with its event."""

SCRIPT = "exec"
_SHELLS = (SHELL, "shell_command", "shell")
_PATCHED = compiled(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)
_HEADER = compiled(r"Script (completed|failed)\nWall time.*\nOutput:\n?")


def is_telling(action: Action) -> bool:
    """Whether its event can be matched with a call in a script."""
    return action.tool in (SHELL, STDIN, PATCH) or action.tool.startswith("mcp__")


def signature(tool: str, arguments: Any) -> Signature:
    fields = as_object(arguments)
    if tool in _SHELLS:
        tool, arguments = SHELL, command_text(first(fields, "cmd", "command")).strip()
        if arguments.startswith(PATCH):  # The host applies it, and reports no command.
            tool = PATCH
    if tool == PATCH:  # Events have absolute paths, and their own way to write a change.
        paths = _PATCHED.findall(text_of(first(fields, "input", "patch") or arguments))
        arguments = sorted(re.split(r"[/\\]", path.strip())[-1] for path in paths)
    elif tool == STDIN:
        arguments = word(fields.get("chars"))
    # In JavaScript, a server's or a tool's punctuation has become underscores.
    return re.sub(r"[\W_]", "", tool), msgspec.json.encode(arguments or {}, order="sorted")


def unfold(source: str, ran: list[Action], awaited: Counter[Signature]) -> list[Action]:
    """A script's actions in order, given those that events report while it runs.

    `awaited` counts calls that were read from some script, and whose events may still come.
    """
    script = Script(source)
    sites = script.sites
    signatures = [signature(site.tool, site.arguments) for site in sites]
    unmatched: dict[Signature | str, deque[int]] = defaultdict(deque)
    for index, (site, sign) in enumerate(zip(sites, signatures, strict=True)):
        unmatched[sign[0] if site.computed else sign].append(index)

    reported: list[tuple[int, Action]] = []
    for action in ran:
        sign = signature(action.tool, action.arguments)
        if unmatched[sign]:
            index = unmatched[sign].popleft()
            written = sites[index]
            reported.append(
                (index, action._replace(tool=written.tool, arguments=written.arguments))
            )
        elif unmatched[sign[0]]:
            reported.append((unmatched[sign[0]].popleft(), action))
        elif awaited[sign]:
            awaited[sign] -= 1
        else:  # Another round of a loop.
            reported.append((0, action))

    silent = sorted(index for indexes in unmatched.values() for index in indexes)
    awaited.update(signatures[index] for index in silent if not sites[index].computed)
    lifted = deque(index for index in silent if _stands_alone(sites[index]))
    actions = []
    if script.opaque or not sites or any(sites[index].computed for index in silent):
        actions.append(Action(SCRIPT, {"input": _without_literal_calls(script)}))
    if any(_runs_a_variable(sites[index]) for index in silent):
        actions += (Action(SHELL, {"cmd": command}) for command in script.listed_strings())
    for index, action in reported:
        while lifted and lifted[0] < index:
            actions.append(Action(*sites[lifted.popleft()][:2]))
        actions.append(action)
    return [*actions, *(Action(*sites[index][:2]) for index in lifted)]


def with_output(actions: list[Action], output: Any) -> list[Action]:
    """Share out what the script printed, less what only repeats its actions' own output."""
    pieces = [text_of(block) for block in as_list(output)]
    header = _HEADER.match(pieces[0]) if pieces else None
    if header:
        pieces[0] = pieces[0][header.end() :]
    known = {action.output.strip() for action in actions if action.output is not None}
    pieces = [piece for piece in pieces if piece and unwrapped(piece).strip() not in known]
    unanswered = [index for index, action in enumerate(actions) if action.output is None]
    if len(pieces) == len(unanswered) > 0:
        shares = dict(zip(unanswered, pieces, strict=True))
    else:
        shares = {unanswered[-1] if unanswered else len(actions) - 1: text_of(pieces)}
    threw = header is not None and header[1] == "failed"

    def answered(action: Action, share: str | None) -> Action:
        if action.output is not None:
            return action._replace(output=text_of([action.output, share]))
        fields = as_object(embedded(share))
        failed = (
            fields.get("exit_code") or fields.get("isError") or (threw and action is actions[-1])
        )
        return action._replace(output=share or "", failed=bool(failed))

    return [answered(action, shares.get(index)) for index, action in enumerate(actions)]


def _stands_alone(site: Site) -> bool:
    """A computed command or patch means nothing apart from the code that builds it."""
    return not (site.computed and site.tool in (*_SHELLS, PATCH))


def _runs_a_variable(site: Site) -> bool:
    command = word(first(as_object(site.arguments), "cmd", "command"))
    return site.computed and site.tool in _SHELLS and command.isidentifier()


def _without_literal_calls(script: Script) -> str:
    def pieces() -> Iterator[str]:
        position = 0
        for site in script.sites:
            if not site.computed and site.start >= position:
                yield script.source[position : site.start]
                position = site.end
        yield script.source[position:]

    return "undefined".join(pieces())


def unwrapped(piece: str) -> str:
    """A tool's own output, where the script printed the whole object that the tool returned."""
    fields = as_object(embedded(piece))
    is_returned = fields.keys() >= {"output", "wall_time_seconds"} or (
        "content" in fields and fields.keys() <= {"content", "isError"}
    )
    return text_of(first(fields, "output", "content")) if is_returned else piece
