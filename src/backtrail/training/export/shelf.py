"""Runs that wait on disk, so that an export's memory does not grow with its logs."""

import os
from collections.abc import Iterator
from hashlib import blake2b
from typing import BinaryIO, NamedTuple

import msgspec

from backtrail.models.completion import Json
from backtrail.training.export.conversations import messages_of, tools_of
from backtrail.trajectory import Trajectory


class Kept(NamedTuple):
    place: int
    size: int
    prefixes: tuple[bytes, ...]
    """For each message, a hash of the tools and the conversation up to and including it."""
    turns: frozenset[int]
    """Where the agent's own messages are, after the user's first."""
    exposed: bool
    pair: str
    """What a labelled set calls its prompt, if anything."""
    lacks_tools: bool


class Shelf:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._seen: set[bytes] = set()

    def put(self, run: Trajectory, exposed: bool = False, pair: str = "") -> Kept | str:
        """Gives why not, if it is not worth keeping."""
        messages = messages_of(run)
        roles = [message["role"] for message in messages]
        if "user" not in roles:
            return "unanswered"
        prefixes = tuple(_prefixes(tools_of(run.tools), messages))
        if prefixes[-1] in self._seen:
            return "duplicate"
        self._seen.add(prefixes[-1])
        turns = (at for at in range(roles.index("user"), len(roles)) if roles[at] == "assistant")
        place = self._file.seek(0, os.SEEK_END)
        size = self._file.write(msgspec.json.encode(run))
        bare = not run.tools and any("tool_calls" in message for message in messages)
        return Kept(place, size, prefixes, frozenset(turns), exposed, pair, bare)

    def get(self, kept: Kept) -> Trajectory:
        self._file.seek(kept.place)
        return msgspec.json.decode(self._file.read(kept.size), type=Trajectory)


def _prefixes(tools: list[Json], messages: list[Json]) -> Iterator[bytes]:
    digest = blake2b(msgspec.json.encode(tools, order="sorted"), digest_size=12)
    for message in messages:
        digest.update(msgspec.json.encode(message, order="sorted"))
        yield digest.digest()
