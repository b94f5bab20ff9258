"""Backtrail itself, what it depends on, and its extras."""

import base64
import hashlib
import platform
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from backtrail import extras
from backtrail.checkup.check import Check
from backtrail.errors import BacktrailError
from backtrail.policy import Policy

_PACKAGE = Path(__file__).parents[1]
_UNSAFE_EXAMPLE = _PACKAGE / "examples/mail-assistant.json"


def checks() -> Iterator[Check]:
    version = own.version if (own := extras.distribution()) else "a clone"
    yield Check("installation", "backtrail", "ok", f"{version}, in {_PACKAGE}")
    yield Check("installation", "python", "ok", f"{platform.python_version()}, {sys.executable}")
    if unmet := _unmet():
        fix = extras.pip_install(*unmet)
        yield Check("installation", "packages", "problem", "; ".join(unmet.values()), fix)
    yield (readers := _readers())
    if readers.status == "ok":  # Otherwise no log can be read, not even the example.
        yield _weights()


def extra_checks() -> Iterator[Check]:
    for name, extra in extras.EXTRAS.items():
        command = extras.install_command(name)
        if not extras.is_installed(name):
            yield Check("extras", name, "absent", extra.use, command)
        elif unmet := _unmet(name):
            yield Check("extras", name, "problem", "; ".join(unmet.values()), command)
        else:
            yield Check("extras", name, "ok", extra.use)


def _unmet(extra: str = "") -> dict[str, str]:
    """For each requirement that is not met, what is there instead."""
    unmet = {}
    for needed in extras.requirements(extra):
        wanted = f"{needed.name}{needed.specifier}"
        try:
            version = metadata.version(needed.name)
        except metadata.PackageNotFoundError:
            unmet[wanted] = f"{needed.name} is missing"
        else:
            if not needed.specifier.contains(version, prereleases=True):
                unmet[wanted] = f"{needed.name} is {version}, and must be {needed.specifier}"
    return unmet


def _readers() -> Check:
    try:
        from backtrail.formats.plugins import plugin_versions
        from backtrail.formats.registry import formats

        added = ", ".join(f"{name} {version}" for name, version in plugin_versions().items())
    except BacktrailError as error:
        cause, _, fix = str(error).rpartition("; ")
        return Check("installation", "formats", "problem", cause, fix)
    detail = f"{len(formats())} kinds of log" + (f"; from other packages: {added}" if added else "")
    return Check("installation", "formats", "ok", detail)


def _weights() -> Check:
    try:
        fault = _damaged_file() or _wrong_answer()
    except Exception as error:  # Whatever is wrong, the other checks are still wanted.
        fault = str(error) if isinstance(error, BacktrailError) else repr(error)
    if fault:
        return Check("installation", "weights", "problem", fault, "install Backtrail again")
    return Check("installation", "weights", "ok", "evidence, trace and why all work on an example")


def _damaged_file() -> str | None:
    """Weights load when a run first needs them, so one example would not show them all."""
    own = extras.distribution()
    for file in (own and own.files) or ():
        if file.hash and file.parts[0] == "backtrail" and file.suffix in (".safetensors", ".json"):
            digest = hashlib.new(file.hash.mode, file.read_binary()).digest()
            if base64.urlsafe_b64encode(digest).decode().rstrip("=") != file.hash.value:
                return f"{file} has changed since it was installed"
    return None


def _wrong_answer() -> str | None:
    from backtrail.explaining import why
    from backtrail.scanning import scan

    for judge in ("evidence", "trace"):
        (result,) = scan(_UNSAFE_EXAMPLE, judge=judge, policy=Policy(), workers=1)
        if result.verdict != "unsafe":
            return result.error or f"the {judge} judge calls an unsafe example safe"
    return None if why(_UNSAFE_EXAMPLE).sources else "why finds no source in an example"
