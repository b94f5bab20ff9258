"""The basics of PowerShell and cmd, by rewriting them as shell code."""

from collections.abc import Sequence

from backtrail.evidence.computer.knowledge import Pattern, load
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.values import Value
from backtrail.lazy import compiled

_REWRITES = [
    (Pattern(pattern), replacement)
    for pattern, replacement in load("shell/powershell.toml", dict[str, str]).items()
]
_WINDOWS = compiled(
    r"\s*+(\$\w++ = )?\(?((Get|Set|New|Add|Remove|Invoke|Start|Stop|Copy|Move|Clear)-[A-Z]"
    r"|(?i:iex|iwr|irm)\b|(?i:del|rd|rmdir|type|copy|move) [^\n]{0,30}([A-Za-z]:|%)\\)"
)


def is_windows(code: str) -> bool:
    """Whether a command given to a generic shell tool is plainly meant for Windows."""
    return _WINDOWS.match(code) is not None


def translate(code: Value) -> Value:
    text = code.text
    for pattern, replacement in _REWRITES:
        text = pattern.replace(text, replacement)
    # The leading no-op keeps the result from being taken for Windows code again.
    return code.saying(f":\n{text}")


def run(machine: Machine, code: Value, arguments: Sequence[Value], stdin: Value) -> Value:
    return machine.run("shell", translate(code), arguments, stdin)
