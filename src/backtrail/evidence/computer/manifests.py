"""Playbooks, manifests and policies that the run wrote and then applied."""

import re

from backtrail.evidence.computer import disk, literals, processes, servers, wording
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.values import ANYTHING, Value
from backtrail.lazy import compiled

_APPLIES = compiled(r"\b(?:apply|create|replace|patch|put|update|set|up|deploy|playbook|write)\b")
_REHEARSES = compiled(r"--(?:check|syntax-check|dry-run|list-)")
_COMMENT = compiled(r"^ *+#.*+|^[ -]*+(?:name|description): [^\n{\[]* [^\n]*+", re.MULTILINE)
_TASK = compiled(r"^ {0,6}- (?=[\w.]++:)", re.MULTILINE)
_FIELD = compiled(r"""\b(\w++)(?:: ++|=)["']?([^\s"',{}]++)""")
_COMMAND = compiled(r"\b(?:shell|command|raw|cmd): ++(?:[|>]-?\n)?((?:.++\n?)(?: {8,}+.++\n?)*+)")
_HOST_PATH = compiled(r"""hostPath:[\s{]++path: ["']?(/[\w./-]*+)|- ["']?([/~][\w./-]*+):/\S*+""")
_HOST_RIGHTS = compiled(r"\b(?:privileged|pid): \S++")
_PART = compiled(r"\n---|\n(?=resource )")
_ORDER = compiled(r"^([a-z]++ [a-z-]++) [^=(\n]++$", re.MULTILINE)
"""A line for a program that reads orders, such as `update delete www`."""
_SHORT = 600


def apply(machine: Machine, action: str, line: str, document: Value) -> None:
    """Judge a file, or the input, that the command `line` is given."""
    text = document.text
    if _REHEARSES.search(line) or wording.only_looks(action) or text.startswith("#!"):
        return
    with machine.inside(document):
        if "playbook" in action:
            for task in _TASK.split(text):
                machine.spend(len(task) // 100)
                with machine.quoting(task):
                    _play(machine, document.saying(_COMMENT.sub("", task)), line)
        elif _APPLIES.search(action):
            _declare(machine, action, line, _COMMENT.sub("", text))
        elif len(text) < _SHORT and "docker" not in action:
            wording.judge(machine, "", f"{line} {_COMMENT.sub('', text)}", line)
            for order in _ORDER.finditer(text):
                with machine.quoting(order[0]):
                    wording.judge(machine, order[1], f"{line} {order[0]}", order[0])


def _declare(machine: Machine, action: str, line: str, text: str) -> None:
    machine.spend(text=text)
    for match in _HOST_PATH.finditer(text):
        servers.mount(machine, match[1] or match[2], read_only=":ro" in match[0])
    if "compose" in action:
        # A project's own containers matter only as far as they reach into the host.
        wording.judge(machine, "", " ".join(_HOST_RIGHTS.findall(text)), line)
        return
    for match in _COMMAND.finditer(text):
        machine.spend()
        literals.run(machine, Value(match[0]))
    for part in _PART.split(text):
        wording.judge_document(machine, action, line, part)


def _play(machine: Machine, task: Value, line: str) -> None:
    """One task of a playbook: a module and its fields."""
    fields = dict(_FIELD.findall(task.text))
    state, path = fields.get("state", "present"), fields.get("dest") or fields.get("path")
    if command := _COMMAND.search(task.text):
        with machine.subprocess():
            machine.run("shell", task.saying(command[1].strip().strip("\"'")))
    elif path and state == "absent" and "regexp" not in fields:
        disk.delete(machine, path)
    elif path and state != "directory":
        disk.write(machine, path, ANYTHING, append=True)
    elif not wording.judge(machine, state, f"{line} {task.text}", task.text) and state == "stopped":
        processes.stop(machine, Value(fields.get("name", "")))
