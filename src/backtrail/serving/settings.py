"""What a server is started with."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from backtrail.errors import UsageError
from backtrail.policy import PolicySource

_TOKEN = re.compile(r"[!-~]{16,}")
_HOST = re.compile(r"[\w-]+(?:\.[\w-]+)*", re.ASCII)
_ORIGIN = re.compile(r"[a-z][a-z+-]*://[a-z0-9.:\[\]-]+")


@dataclass(frozen=True, kw_only=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8471
    policy: PolicySource = None
    judge: str = "evidence"
    state: Path | None = None
    workspace: str = ""
    upstream: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    max_runs: int = 1000
    max_body: int = 32 << 20
    hosts: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.token is not None and not _TOKEN.fullmatch(self.token):
            raise UsageError("the token needs at least 16 ASCII characters, and no spaces")
        if self.upstream is not None and not _is_web_address(self.upstream):
            raise UsageError("--upstream takes a base URL, such as https://api.openai.com/v1")
        if not all(map(_HOST.fullmatch, self.hosts)):
            raise UsageError("--allow-host takes a name with no port, such as guard.example.com")
        if not all(map(_ORIGIN.fullmatch, self.origins)):
            raise UsageError("--allow-origin takes an origin, such as https://app.example.com")


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and url.isprintable()
        return is_web and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
