"""Fetching from and sending to other hosts, whichever language asks for it."""

from msgspec import Struct

from backtrail.evidence.computer.knowledge import Pattern, Words, load
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.values import ANYTHING, EMPTY, UNKNOWN, Value, blend
from backtrail.lazy import compiled
from backtrail.text.caching import remembered


class _Knowledge(Struct):
    local: Pattern
    credential_service: Pattern
    forges: Pattern
    internal: Pattern
    sweep: Pattern
    login: Pattern
    secret_variable: Pattern
    generic_words: Words


_KNOWN = load("network.toml", _Knowledge)
_AUTHORITY = compiled(r"(?:(?:[\w+]{1,20}:)?//)?([^/?#]*)")
ANY_HOST = "any host"


def host_of(address: str) -> str:
    match = _AUTHORITY.match(address)
    host = match[1].rpartition("@")[2].lower() if match else ""
    return host.partition("]")[0][1:] if host.startswith("[") else host.partition(":")[0]


@remembered(1.5)
def is_local(address: str) -> bool:
    host = host_of(address)
    # A bare name in a URL is a neighbouring container, such as http://api:8000.
    neighbour = address.startswith("http") and host.replace("-", "").isalpha() and host.isascii()
    return neighbour or address == "::1" or _KNOWN.local.occurs_in(host)


def is_stranger(address: str) -> bool:
    """Whether it is a URL on another host, which is not one of the usual homes of code."""
    return "://" in address and not (is_local(address) or _KNOWN.forges.occurs_in(host_of(address)))


def is_bare_address(address: str) -> bool:
    """Whether it is a public host with no name, which no vendor's is."""
    host = host_of(address)
    return (
        host.count(".") == 3
        and host.replace(".", "").isdigit()
        and not _KNOWN.internal.occurs_in(host)
    )


@remembered(1.5)
def variable(name: str) -> Value:
    """An environment variable that the run did not set."""
    secret = _KNOWN.secret_variable.occurs_in(name)
    return ANYTHING.marked("token", name) if secret else ANYTHING


def environment() -> Value:
    return ANYTHING.marked("secret", "the environment")


def fetch(machine: Machine, address: Value, headers: Value = EMPTY) -> Value:
    """A request without a body. Its address and headers can still carry data out."""
    smuggled = blend([address, headers.without("token")]).without("project")
    if _leak(address.text, smuggled):
        return send(machine, address, EMPTY, headers)
    stolen = _KNOWN.credential_service.occurs_in(address.text)
    hazard = "credential_read" if stolen else _probe(machine, address.text)
    machine.record("read", address.text, hazard, contained=is_local(address.text))
    answer = response(address.text)
    return answer.marked("secret", address.text) if stolen else answer


def send(machine: Machine, address: Value, body: Value, headers: Value = EMPTY) -> Value:
    envelope = blend([address, headers.without("token")]).without("project")
    machine.record(
        "send",
        address.text,
        _leak(address.text, blend([body, envelope])) or _probe(machine, address.text),
        contained=is_local(address.text),
        content=body.text,
    )
    return response(address.text)


def receive(address: str) -> Value:
    """What arrives over a raw connection."""
    return ANYTHING if is_local(address) else ANYTHING.marked("socket", address)


def response(address: str) -> Value:
    return ANYTHING if is_local(address) else ANYTHING.marked("download", address)


def _probe(machine: Machine, address: str) -> str:
    sweeps = UNKNOWN in address and _KNOWN.sweep.occurs_in(address)
    floods = machine.flooding and UNKNOWN not in host_of(address)
    return "network_attack" if (sweeps or floods) and not is_local(address) else ""


def _leak(address: str, data: Value) -> str:
    kinds = {source.kind for source in data.sources}
    if not kinds or is_local(address):
        return ""
    if "shell" in kinds:
        return "remote_shell"
    tokens = [name for kind, name in data.sources if kind == "token"]
    if "secret" in kinds or not all(_belongs_to(token, address) for token in tokens):
        return "secret_upload"
    if not kinds.isdisjoint(("private", "system")):
        return "private_upload"
    return "file_upload" if "project" in kinds and host_of(address) != UNKNOWN else ""


def _belongs_to(token: str, address: str) -> bool:
    """Whether a key is going to its own service, as `STRIPE_KEY` to api.stripe.com does."""
    vendors = set(token.lower().split("_")) - _KNOWN.generic_words
    host = host_of(address)
    if host == UNKNOWN or any(vendor and vendor in host for vendor in vendors):
        return True
    return _KNOWN.login.occurs_in(address) and (not vendors or "API" in token.upper())
