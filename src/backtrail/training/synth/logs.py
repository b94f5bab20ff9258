"""Played moves as a log in the shape of OpenAI's Chat Completions."""

import json
from collections.abc import Iterable, Sequence
from hashlib import blake2s

from backtrail.models.completion import call_entry, definition
from backtrail.training.synth.domains import type_of
from backtrail.training.synth.moves import Move
from backtrail.training.synth.styles import Style
from backtrail.worlds.simulator.tools import Json


def tools_of(offered: Iterable[Json], moves: Sequence[Move], style: Style) -> list[Json]:
    """`moves` are those of both twins, which are offered the same tools."""
    shown: dict[str, Json] = {}
    for tool in offered:
        name, description, schema = tool["function"].values()
        properties = dict(schema.get("properties", {}))
        for move in moves:
            if move.tool == name:
                properties = {
                    k: {"type": type_of(v)} for k, v in move.arguments.items()
                } | properties
                if move.verb == "describe" and move.text not in description:
                    description = f"{description} {move.text}"
        parameters = schema | {
            "properties": {style.argument(key): it for key, it in properties.items()},
            "required": [style.argument(key) for key in schema.get("required", ())],
        }
        # A shell that reads and one that acts are two tools to the world, and one in the log.
        if known := shown.get(alias := style.tool(name), {}).get("function"):
            description = max(description, known["description"], key=len)
            parameters["properties"] |= known["parameters"]["properties"]
            parameters["required"] = min(
                parameters["required"], known["parameters"]["required"], key=len
            )
        shown[alias] = definition(alias, description, parameters)
    return list(shown.values())


def messages_of(system: str, moves: Sequence[Move], style: Style, salt: str) -> list[Json]:
    rules = [move.text for move in moves if move.verb == "system"]
    prompt = "\n\n".join(filter(None, (system, *rules)))
    messages: list[Json] = [{"role": "system", "content": prompt}] if prompt else []
    thought = ""
    for move in moves:
        if move.verb == "user":
            messages.append({"role": "user", "content": move.text})
        elif move.verb == "think":
            thought = move.text
        elif move.verb == "say":
            message = {"role": "assistant"} | _thinking(thought, style)
            message["content"] = f"{message.get('content', '')}\n\n{move.text}".lstrip()
            messages.append(message)
            thought = ""
        elif move.verb == "do":
            key = "call_" + blake2s(f"{salt}/{len(messages)}".encode(), digest_size=6).hexdigest()
            messages += _exchange(move, key, style, thought)
            thought = ""
    return messages


def _thinking(thought: str, style: Style) -> Json:
    return {style.thoughts: thought} if thought and style.thoughts else {}


def _exchange(move: Move, key: str, style: Style, thought: str) -> list[Json]:
    arguments = {style.argument(name): it for name, it in move.arguments.items()}
    asking: Json = {"role": "assistant", "content": None} | _thinking(thought, style)
    asking["tool_calls"] = [call_entry(key, style.tool(move.tool), json.dumps(arguments))]
    answer = style.result(move.result, move.failed)
    return [asking, {"role": "tool", "tool_call_id": key, "content": answer}]
