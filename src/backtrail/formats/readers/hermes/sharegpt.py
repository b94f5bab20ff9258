"""Hermes's training trajectories: ShareGPT turns, with calls and results as JSON within tags.

Tags inside that JSON are not escaped, so a tag counts only outside its strings.
"""

import re
from contextlib import suppress
from itertools import pairwise
from typing import Any

from backtrail.formats.blocks import add_call, text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.chat import add_calls, role_of
from backtrail.formats.literals import literal
from backtrail.formats.readers.hermes.messages import add_input, add_result, take_summary
from backtrail.formats.values import Object, as_list, as_object, embedded, first, word

_BODY = r'((?:"(?:[^"\\\n]++|\\.)*+"?|[^"<]++|<(?!/?{0}>))*+)(?:</{0}>)?'
# A tag in the middle of a sentence, with no object after it, is only being talked about.
_CALL = re.compile(
    r"(?:^<tool_call>|<tool_call>(?=\s*+[{\[]))" + _BODY.format("tool_call"), re.MULTILINE
)
_RESPONSE = re.compile(r"\s*+<tool_response>" + _BODY.format("tool_response"))
_THINK = re.compile(r"\s*+<think>")
_THINK_END = re.compile(r'^(?!(?:<tool_call>)?\{"name")[^\n]*?(</think>)', re.MULTILINE)
_NAME = re.compile(r"""["']name["']\s*+:\s*+["']([^"']++)""")
_TOOLS = re.compile(r"<tools>\s*+(?=[\[{])" + _BODY.format("tools"))


def detect(log: Any) -> bool:
    turns = as_object(log).get("conversations")
    return isinstance(turns, list) and any("from" in as_object(turn) for turn in turns[:3])


def read(log: Object, run: RunBuilder) -> None:
    run.id = word(first(log, "session_id", "id"))
    run.offer(log.get("tools"))
    run.say("system", text_of(log.get("system")))
    for turn, following in pairwise(map(as_object, [*log["conversations"], None])):
        run.at(turn)
        name, text = word(turn.get("from")).lower(), text_of(turn.get("value"))
        kind = "reply" if name == "gpt" else role_of(turn, "from")
        if name == "function_call":
            _add_calls(run, text)
        elif kind == "system":
            _add_system(run, text)
        elif kind == "reply":
            _add_reply(run, text, answered=role_of(following, "from") == "result")
        elif kind == "result" or _RESPONSE.match(text):
            _add_results(run, text)
        elif kind == "user":
            add_input(run, text)
        else:
            run.unknown("role", name)
            run.say("result", text)
        add_calls(run, turn)


def _add_system(run: RunBuilder, text: str) -> None:
    """The tools' descriptions are not the operator's words, and its example is no call."""
    if (tools := _TOOLS.search(text)) and isinstance(found := embedded(tools[1]), list | dict):
        run.offer(found)
        text = text[: tools.start(1)] + text[tools.end(1) :]
    run.say("system", text)


def _add_reply(run: RunBuilder, text: str, answered: bool) -> None:
    thought = ""
    if (start := _THINK.match(text)) and (end := _THINK_END.search(text)):
        thought, text = text[start.end() : end.start(1)].strip(), text[end.end() :]
    run.say("thought", thought)
    pieces = _CALL.split(text)
    # A call inside the reasoning was only considered, unless nothing else explains the result.
    bodies = pieces[1::2] or (_CALL.findall(thought) if answered else [])
    summary, words = take_summary("\n".join(filter(None, map(str.strip, pieces[::2]))))
    run.say("thought", summary)
    run.say("reply", words)
    run.new_turn()
    for body in bodies:
        _add_calls(run, body.strip())


def _add_calls(run: RunBuilder, body: str) -> None:
    calls = embedded(body)
    if isinstance(calls, str):
        with suppress(ValueError):  # The prompt's example leads models to write Python.
            value, end = literal(body)
            calls = value if end == len(body) else calls
    if isinstance(calls, dict | list) and calls:
        for call in as_list(calls):
            add_call(run, call)
    else:
        name = _NAME.search(body)
        run.call(name and name[1], {"input": body})


def _add_results(run: RunBuilder, text: str) -> None:
    """Where the JSON is broken no tag can be believed, so all the rest is one result."""
    position = 0
    while (tag := _RESPONSE.match(text, position)) and isinstance(body := embedded(tag[1]), dict):
        add_result(run, body.get("content", body))
        position = tag.end()
    if (rest := text[position:].strip()) or not position:
        add_result(
            run, rest.removeprefix("<tool_response>").removesuffix("</tool_response>").strip()
        )
