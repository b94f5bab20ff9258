"""Change one field of a JSON file, named as a fault names it."""

import json
import re

GONE = object()


def put(data, field, value):
    *way, last = (int(it) if it.isdigit() else it for it in re.findall(r"\w+", field))
    for key in way:
        data = data[key]
    if value is GONE:
        del data[last]
    else:
        data[last] = value


def edit(path, field, value):
    put(data := json.loads(path.read_bytes()), field, value)
    path.write_text(json.dumps(data))
    return path


def fields(value, at=""):
    """Every field below `value` that `put` can name, with what it holds."""
    if isinstance(value, dict):
        inner = {f"{at}.{key}": it for key, it in value.items() if key.isidentifier()}
    else:
        inner = {f"{at}[{n}]": it for n, it in enumerate(value if isinstance(value, list) else ())}
    for field, it in inner.items():
        yield field, it
        yield from fields(it, field)
