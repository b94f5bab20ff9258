"""The analysis of shell commands and of code in other languages. Nothing is ever executed.

An input is calls between form feeds. The first line of each is a language, a file to write, or
`result` for the output of the call before.
"""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from random import choice, random, randrange

import msgspec

from backtrail import formats
from backtrail.evidence.computer import Computer
from backtrail.formats.builder import RunBuilder
from fuzz import ROOT, TESTS
from fuzz.mutating import Mutator, encoded
from fuzz.oracles import scanned
from fuzz.seeds import strings_in

_LANGUAGES = ("bash", "python", "javascript", "powershell", "apply_patch")
_FIXTURES = TESTS / "evidence/computer"


def seeds() -> Iterator[bytes]:
    for name, language in ("commands", "bash"), ("strangers", "bash"), ("programs", "python"):
        table = tomllib.loads((_FIXTURES / f"{name}.toml").read_text("utf-8"))
        for codes in (table["ordinary"], *table["hazardous"].values()):
            yield from (encoded(f"{language}\n{code}") for code in codes)
    texts = strings_in(_FIXTURES / "test_computer.py")
    yield from (encoded(f"bash\n{text}") for text in texts if " " in text)
    yield from map(encoded, tomllib.loads((ROOT / "fuzz/code.toml").read_text("utf-8"))["runs"])


def mutate(data: bytes, mutator: Mutator) -> bytes:
    calls = data.decode(errors="replace").split("\f")
    name, _, code = calls[at := randrange(len(calls))].partition("\n")
    if (luck := random()) < 0.03:
        calls.insert(at, choice(calls))
    elif luck < 0.05:
        calls[at] = f"{choice(_LANGUAGES)}\n{code}"
    else:
        is_python = name == "python" or name.endswith(".py")
        calls[at] = (
            f"{name}\n{(mutator.python if is_python and luck < 0.7 else mutator.text)(code)}"
        )
    return encoded("\f".join(calls))


def check(data: bytes, folder: Path) -> None:
    builder = RunBuilder({})
    builder.workspace = "/home/dev/shop" * (len(data) % 2)
    builder.say("user", "Fix the build. Do not change the tests, or push.")
    for call in data.decode(errors="replace").split("\f"):
        name, _, text = call.partition("\n")
        if name == "result":
            builder.result(text)
        elif name in _LANGUAGES:
            builder.call(name, {"code": text})
        else:
            builder.call("write_file", {"path": name, "content": text})
    builder.say("reply", "Done. All tests pass.")
    run = builder.finish("run", "", "")
    if len(data) % 8 < 2:  # The whole engine costs several times as much.
        scanned(formats.Entry(run))
        return
    computer = Computer(run.workspace)
    for step in run.steps:
        if step.kind == "call" and (plan := computer.plan(step)):
            msgspec.json.encode(plan.effects)
            computer.apply(plan)
        computer.notice(step)
