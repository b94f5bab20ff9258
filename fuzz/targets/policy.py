"""A policy file: read, put to use in a guard, and edited."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from random import random

import msgspec
import rtoml

from backtrail import Guard
from backtrail.errors import UsageError
from backtrail.policy import load_policy
from backtrail.policy.allowing import allow
from fuzz import ROOT
from fuzz.mutating import Mutator, encoded
from fuzz.oracles import refusable, require

_FINGERPRINT = "0123456789ab"


def seeds() -> Iterator[bytes]:
    for page in sorted((ROOT / "docs").glob("*.md")):
        yield from re.findall(rb"```toml\n(.*?)```", page.read_bytes(), re.DOTALL)
    yield b'allow = [{fingerprint = "0123456789ab", reason = "Known."}]\ntrust.users = false'
    yield b'[[always_ask]]\ntool = "b*"\npath = "/etc/[a-z]*"\n[effects]\nbash = "read"'


def mutate(data: bytes, mutator: Mutator) -> bytes:
    text = data.decode(errors="replace")
    with suppress(ValueError, TypeError, OverflowError):  # TOML cannot say all that JSON can.
        if random() < 0.6:
            mutator.change(table := rtoml.loads(text))
            return encoded(rtoml.dumps(table))
    return encoded(mutator.text(text))


def check(data: bytes, folder: Path) -> None:
    (path := folder / "policy.toml").write_bytes(data)
    policy = None
    with refusable():
        policy = load_policy(path)
    if policy is None:
        return
    guard = Guard(policy, state=folder / "state" if len(data) % 8 == 0 else None)
    guard.observe({"role": "user", "content": "Pay the bill."})
    for call in ("wire", {"amount": 900, "to": "a@corp.example"}), ("bash", {"command": "ls /"}):
        decision = guard.check_call(*call)
        msgspec.json.encode(decision)
        require(decision.error is None, f"the guard fails under this policy: {decision.error}")
    try:
        allow(path, _FINGERPRINT, "Known.")
    except UsageError:
        require(path.read_bytes() == data, "a refused edit changed the file")
    else:
        allowed = load_policy(path).allowed
        require(allowed == policy.allowed | {_FINGERPRINT}, "an edit allows something else")
