from typing import Literal

from msgspec import Struct

Topic = Literal["installation", "extras", "logs", "settings", "guard"]


class Check(Struct, frozen=True):
    topic: Topic
    name: str
    status: Literal["ok", "absent", "problem"]
    """What is `absent` is optional."""
    detail: str
    fix: str | None = None
    """What mends a problem, or adds what is absent."""
