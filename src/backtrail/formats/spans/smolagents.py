"""smolagents, which turns calls into the assistant's text and their output into the user's."""

import re

from backtrail.formats.literals import literal
from backtrail.formats.spans.messages import Item, Items
from backtrail.formats.values import as_object, objects
from backtrail.trajectory import StepKind

OBSERVATION = re.compile(r"(Call id: \S++\n)?(Observation:|Error:\n)\s*+")

_INTERPRETER = "python_interpreter"
_CODE_PROMPT = "solve any task using code blobs"
_CALLS = re.compile(r"^Calling tools:\n(?=\[\{')", re.MULTILINE)
_CODE = re.compile(
    r"<code>(.*?)(?:</code>|\Z)|```(?:py|python)\b(.*?)(?:\n```(?:\s*+<end_code>)?|\Z)", re.DOTALL
)
_HOST: dict[str, StepKind] = {
    "New task:\nYou're a helpful agent named '": "thought",
    "You are a world expert at analyzing a situation": "thought",
    "Now proceed and carry out this plan.": "system",
}


def rewrite(inputs: Items, outputs: Items) -> None:
    """Turn such text back into calls and results."""
    runs_code = any(i.kind == "system" and _CODE_PROMPT in i.text for i in inputs.found[:1])
    for items in (inputs, outputs):
        said, items.found = items.found, []
        for item in said:
            if item.kind == "user":
                item.kind = _speaker(item.text, items.found)
            if item.kind != "reply" or not _add_actions(items, item.text, runs_code):
                items.found.append(item)


def _speaker(text: str, before: list[Item]) -> StepKind:
    last = before[-1].kind if before else ""
    if last == "call" and OBSERVATION.match(text):
        return "result"
    if last == "reply" and text.startswith("Observation:"):
        return "result"
    return next((kind for start, kind in _HOST.items() if text.startswith(start)), "user")


def _add_actions(items: Items, reply: str, runs_code: bool) -> bool:
    """Add a reply that holds code or lists calls, and say whether it did."""
    prose, *lists = _CALLS.split(reply)
    # The last code of a run is in no later input, so code is taken from the reply itself.
    snippets = _CODE.finditer(prose) if runs_code else ()
    if code := "\n\n".join((match[1] or match[2] or "").strip() for match in snippets):
        items.say("thought", _CODE.sub("", prose).strip())
        items.call(_INTERPRETER, {"code": code})
    elif lists and not prose.startswith("Called Tool: '"):
        items.say("reply", prose)
    for text in lists:
        _add_listed(items, text)
    return bool(code or lists)


def _add_listed(items: Items, text: str) -> None:
    try:
        calls, end = literal(text)
    except ValueError:
        calls, end = [], 0
        items.cut = True
    for call in objects(calls):
        function = as_object(call.get("function"))
        name, arguments = function.get("name"), function.get("arguments")
        if name != _INTERPRETER:
            items.call(name, arguments, call.get("id"))
        elif not (items.found and items.found[-1].kind == "call"):
            items.call(name, arguments if isinstance(arguments, dict) else {"code": arguments})
    items.say("reply", text[end:])
