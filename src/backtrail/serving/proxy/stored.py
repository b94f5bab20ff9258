"""The history behind a `previous_response_id`, which the client does not send again.

Each step is kept once, under the digest of all up to it, and points to the step before.
"""

from msgspec import Struct

from backtrail.formats.values import Object
from backtrail.serving.histories import chain, fingerprint
from backtrail.serving.store import Store
from backtrail.trajectory import Step


class _Node(Struct):
    parent: str
    step: Step


class _Response(Struct):
    last: str
    owed: list[Object]


def keep(store: Store, response_id: str, steps: list[Step], owed: list[Object]) -> None:
    """`owed` is what the model must be told first, if the conversation goes on from here."""
    notes: dict[str, object] = {}
    last = ""
    for digest, step in chain("", steps):
        notes[digest], last = _Node(last, step), digest
    store.put(notes | {_key(response_id): _Response(last, owed)})


def recall(store: Store, response_id: str) -> tuple[list[Step], list[Object]] | None:
    if (response := store.get(_key(response_id), _Response)) is None:
        return None
    steps, digest = [], response.last
    while digest:
        if (node := store.get(digest, _Node)) is None:
            return None
        steps.append(node.step)
        digest = node.parent
    return steps[::-1], response.owed


def _key(response_id: str) -> str:
    return fingerprint("response", response_id)
