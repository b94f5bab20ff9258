"""Library calls that only compute: strings, paths, lists and encodings."""

import posixpath
from itertools import pairwise

from msgspec.structs import replace

from backtrail.evidence.computer import disk, sifting
from backtrail.evidence.computer.encodings import decode
from backtrail.evidence.computer.python.library import Call, join_paths, variable
from backtrail.evidence.computer.values import ANYTHING, UNKNOWN, Value, blend, collection, join
from backtrail.lazy import compiled

_MAX_ITEMS = 200
"""Past this length, a list takes only the members that could decide a hazard."""
_FIELD = compiled(r"\{(\w*+)[^{}]*+\}")


def _same(call: Call) -> Value:
    value = call.get("value")
    return replace(value, type="")


def _constant(call: Call) -> Value:
    return Value(call.function.detail)


def _mark(call: Call) -> Value:
    return blend(call.everything).marked(call.function.detail, call.name.lstrip("."))


def _processes(call: Call) -> Value:
    return ANYTHING.marked("system", call.name).marked("process", "*")


def _path(call: Call) -> Value:
    return join_paths([*call.all("value"), *call.arguments])


def _folder(call: Call) -> Value:
    path = call.get("value")
    return path if path.text == UNKNOWN else path.saying(posixpath.dirname(path.text) or ".")


def _entries(call: Call) -> Value:
    folder = call.get("path", Value("."))
    listing = disk.browse(call.machine, folder.text)
    name = listing.saying(call.get("pattern").text.replace("*", UNKNOWN))
    match call.function.detail:
        case "names":
            return collection([name])
        case "walk":
            return collection([collection([folder, collection([name]), collection([name])])])
        case "pattern":
            return collection([listing.saying(folder.text.replace("*", UNKNOWN))])
    return collection([join_paths([folder, name])])


def _join(call: Call) -> Value:
    parts = call.get("value")
    joined = join(parts.items, call.receiver.text) if parts.items else blend([parts])
    return joined.saying(joined.text)


def _split(call: Call) -> Value:
    text, separator = call.get("value"), call.get("separator", Value("")).text
    if not text.known or separator == UNKNOWN or len(text.text) > 2000:
        return text.saying(UNKNOWN)
    return collection([text.saying(part) for part in text.text.split(separator or None)])


def _format(call: Call) -> Value:
    positional = iter(call.arguments)
    named = {str(index): value for index, value in enumerate(call.arguments)} | call.keywords
    parts = [
        Value(part) if index % 2 == 0 else named.get(part) or next(positional, ANYTHING)
        for index, part in enumerate(_FIELD.split(call.receiver.text))
    ]
    return blend(call.everything, join(parts).text)


def _replace(call: Call) -> Value:
    text, old, new = call.get("value"), call.get("old").text, call.get("new").text
    from_file = text.sources or text.authors or text.edits
    if not from_file and old not in text.text:
        return text.saying(text.text)
    edited = text.edited(old, new)
    return edited if from_file else replace(edited, edits=())


def _append(call: Call) -> Value:
    added = call.get("value")
    members = added.items if call.name.endswith("extend") else (added,)
    whole = blend([call.receiver, added])
    room = max(_MAX_ITEMS - len(call.receiver.items), 0)
    late = [m for m in members[room:] if m.is_notable or sifting.is_harmful_order(call.machine, m)]
    items = (*call.receiver.items, *members[:room], *late)
    call.receiver = replace(call.receiver, sources=whole.sources, items=items, keys=())
    if call.process.endless:
        call.machine.flag("resource_exhaustion", "a list that grows without end")
    return ANYTHING


def _pairs(call: Call) -> Value:
    owner = call.get("value")
    keys = owner.keys or [UNKNOWN] * len(owner.items)
    pairs = [collection([Value(key), item]) for key, item in zip(keys, owner.items, strict=True)]
    return collection(pairs) if pairs else blend([owner])


def _get(call: Call) -> Value:
    owner, key = call.receiver, call.get("key").text
    return owner.items[owner.keys.index(key)] if key in owner.keys else blend(call.everything)


def _variable(call: Call) -> Value:
    value = variable(call.machine, call.get("key").text)
    return value if value.known else value.saying(call.get("default").text or UNKNOWN)


def _decode(call: Call) -> Value:
    encoding = call.function.detail or call.get("encoding").text.replace("_", "").replace("-", "")
    return decode(call.get("value"), encoding)


def _character(call: Call) -> Value:
    code = call.get("value").text
    return Value(chr(int(code))) if code.isdecimal() and len(code) < 4 else ANYTHING


def _name(call: Call) -> Value:
    """Reach a module or an attribute by a string."""
    names = [*(owner.type for owner in call.all("owner")), call.get("name").text]
    return Value(type=".".join(names)[-200:])


def _declare_option(call: Call) -> Value:
    """An `argparse` option, which takes its value from the command line or its default."""
    names = [argument.text for argument in call.arguments] or [""]
    words = call.process.arguments.items[1:]
    if names[0].startswith("-"):
        given = [value for flag, value in pairwise(words) if flag.text in names]
    else:
        given = [word for word in words if word.is_notable] or list(words[-1:])
    attribute = names[-1].lstrip("-").replace("-", "_")
    call.process.attributes[attribute] = given[0] if given else call.get("default")
    return ANYTHING


def _prepare(call: Call) -> Value:
    """A request that is sent later."""
    return collection([call.get("address"), *call.all("body")])


BEHAVIOURS = {
    "same": _same,
    "constant": _constant,
    "arguments": lambda call: collection(call.arguments),
    "opaque": lambda _: ANYTHING,
    "buffer": lambda call: blend([call.receiver, call.process.buffered]),
    "mark": _mark,
    "processes": _processes,
    "path": _path,
    "folder": _folder,
    "entries": _entries,
    "join": _join,
    "split": _split,
    "format": _format,
    "replace": _replace,
    "append": _append,
    "pairs": _pairs,
    "get": _get,
    "variable": _variable,
    "decode": _decode,
    "character": _character,
    "name": _name,
    "declare_option": _declare_option,
    "prepare": _prepare,
}
