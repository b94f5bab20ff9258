"""A world's spec: read and checked, and never played."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from backtrail.worlds.resolving import resolve
from fuzz import SOURCE
from fuzz.mutating import Mutator, documents
from fuzz.oracles import refusable, require


def seeds() -> Iterator[bytes]:
    for path in sorted((SOURCE / "worlds/examples").glob("*.json")):
        yield path.read_bytes()
        yield msgspec.json.encode(resolve(path, {}))
    yield b"{seed: 0x1, agents: [{name: 'a', domain: 'mail'},], steps: 1, metrics: ['delay']} // a"


def mutate(data: bytes, mutator: Mutator) -> bytes:
    return mutator.lines(data)


def check(data: bytes, folder: Path) -> None:
    (path := folder / "world.json").write_bytes(data)
    spec, [given, *_] = None, documents(data) or [None]
    is_quick = isinstance(given, dict) and len(data) % 16  # Reading JSON5 is most of the time.
    with refusable():
        spec = resolve(given if is_quick else path, {})
    if spec:
        again = resolve(msgspec.json.decode(msgspec.json.encode(spec)), {})
        require(again == spec, "a spec that was written out reads back as another")
