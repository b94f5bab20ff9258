"""What a result teaches about the disk: a script's text, and which files exist."""

import json
import re

from msgspec import Struct
from msgspec.structs import replace

from backtrail.evidence.computer import paths
from backtrail.evidence.computer.filesystem import File
from backtrail.evidence.computer.languages import language_of
from backtrail.evidence.computer.state import State
from backtrail.evidence.computer.values import Author, Value
from backtrail.lazy import compiled
from backtrail.text.surrogates import mended
from backtrail.trajectory import Step, argument_values

_NUMBERED_LINE = compiled(r"^ {0,8}\d{1,7}(?:\t|→|\| ?)(.*)$", re.MULTILINE)
_FILE_NAME = compiled(r"[\w./~+-]{1,300}")
_MAX_ENTRIES = 200
_HEADING = 120


class Printout(Struct, frozen=True):
    """The files and folders that a call is expected to print."""

    files: tuple[str, ...]
    folders: tuple[str, ...]


def remember(state: State, printout: Printout, result: Step) -> None:
    # The output of several files or folders cannot be told apart.
    if len(printout.files) == 1:
        _remember_script(state, printout.files[0], result)
    elif len(printout.folders) == 1 and not printout.files:
        _remember_entries(state, printout.folders[0], _output(result.text))


def processes_in(text: str) -> dict[str, str]:
    """Each program by its number, if this is a table such as `ps` prints."""
    if "PID" not in text[:_HEADING]:
        return {}
    heading, *lines = _output(text).strip().split("\n", _MAX_ENTRIES)[:_MAX_ENTRIES]
    columns = heading.split()
    if "PID" not in columns or columns[-1] not in ("COMMAND", "CMD"):
        return {}
    rows = (line.split(None, len(columns) - 1) for line in lines)
    return {
        row[columns.index("PID")]: row[-1].split()[0] for row in rows if len(row) == len(columns)
    }


def _remember_script(state: State, path: str, result: Step) -> None:
    key = paths.canonical(path)
    file = state.files.get(key) or File()
    if file.created and file.content.known:
        return
    text = _output(result.text)
    if not language_of(path, "") and "#!" not in text[:300]:
        return
    numbered = _NUMBERED_LINE.findall(text)
    if len(numbered) * 2 >= text.count("\n") and numbered:
        text = "\n".join(numbered)
    # A view of a few lines does not replace a fuller one.
    if language_of(path, text) and len(text) * 2 > len(file.content.text):
        authors = file.content.authors | {Author(result.number, result.text)}
        state.keep(path, replace(file, content=Value(text, file.content.sources, authors)))


def _remember_entries(state: State, folder: str, listing: str) -> None:
    for line in listing.split("\n", _MAX_ENTRIES)[:_MAX_ENTRIES]:
        name = line.rpartition(" ")[2]
        if _FILE_NAME.fullmatch(name) and name.strip("./"):
            is_entry = "/" not in name.rstrip("/")
            path = paths.resolve(name, folder if is_entry else state.cwd)
            if (key := paths.canonical(path)) not in state.files and not state.created(path):
                state.files[key] = File()


def _output(text: str) -> str:
    """The printed text, which some hosts wrap in a JSON object."""
    if not text.startswith('{"'):
        return text
    try:
        fields = dict(argument_values(json.loads(text)))
    except (ValueError, RecursionError):
        return text
    printed = (fields[key] for key in ("stdout", "output", "content") if key in fields)
    return mended(next(printed, text))
