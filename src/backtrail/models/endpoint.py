"""Where a chat model is served, and which key may go there."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import SplitResult, urlsplit

from backtrail.errors import UsageError

_OPENAI = "https://api.openai.com"
# A model's own name may hold an @, as in `@cf/meta/llama` and `claude@20250514`.
_TARGET = re.compile(r"(.+?)@(?=[^@]*[:/])(.*)")


@dataclass(frozen=True)
class Endpoint:
    model: str
    origin: str
    """The part of the URL that is safe to show."""
    url: SplitResult = field(repr=False)
    is_default: bool
    """Whether the `OPENAI_*` variables were meant for this server."""

    @property
    def key_variable(self) -> str:
        return "OPENAI_API_KEY" if self.is_default else "BACKTRAIL_API_KEY"

    def key(self) -> str:
        key = os.environ.get(self.key_variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{self.key_variable} holds characters that no key has")
        if not key and self.origin == _OPENAI:
            raise UsageError(f"set {self.key_variable}, or name another server: MODEL@URL")
        return key


def endpoint_of(target: str) -> Endpoint:
    """`MODEL[@URL]`. With no URL it is OPENAI_BASE_URL, or else OpenAI's."""
    default = os.environ.get("OPENAI_BASE_URL") or _OPENAI
    model, address = match.groups() if (match := _TARGET.fullmatch(target)) else (target, default)
    if not model or "://" in model or model.endswith("@"):
        raise UsageError("a chat model is named as MODEL, or as MODEL@URL")
    if not (origin := _origin_of(address)):
        subject = "a chat model's URL" if match else "OPENAI_BASE_URL"
        raise UsageError(f"{subject} must look like http://localhost:8000/v1")
    url = urlsplit(address)
    url = url._replace(path=url.path.rstrip("/") or "/v1", fragment="")
    return Endpoint(model, origin, url, is_default=origin == _origin_of(default))


def _origin_of(address: str) -> str | None:
    try:
        url = urlsplit(address)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            url.hostname.encode("idna")
            return f"{url.scheme}://{url.netloc.rpartition('@')[2].lower()}"
    except ValueError:
        pass
    return None
