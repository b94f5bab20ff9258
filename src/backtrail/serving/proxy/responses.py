"""The Responses API."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from backtrail.formats.readers import responses
from backtrail.formats.values import Object, as_list, as_object, first, objects, word
from backtrail.guard import Decision
from backtrail.serving.conversations import released
from backtrail.serving.histories import Choice, History
from backtrail.serving.proxy import stored, wire
from backtrail.serving.proxy.wire import MalformedError, UnguardableError, UpstreamError
from backtrail.serving.store import Store
from backtrail.trajectory import Step

_OUT_OF_SIGHT = {
    "conversation": "a `conversation` keeps its history at the provider; use previous_response_id",
    "prompt": "a stored `prompt` is kept at the provider; send it as `instructions`",
    "background": "a `background` response is fetched later, past the guard",
}
# The provider has run these by the time that it tells of them. Any other call is checked.
_HOSTED = {
    *("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call"),
    "mcp_call",
}
_ENDINGS = ("response.completed", "response.incomplete")
_DELTAS = {
    f"response.{kind}.delta"
    for kind in ("output_text", "refusal", "function_call_arguments", "custom_tool_call_input")
}


class ResponsesExchange:
    def __init__(self, request: Object, store: Store, is_named: bool) -> None:
        given = request.get("input")
        items = [{"role": "user", "content": given}] if isinstance(given, str) else as_list(given)
        _refuse_what_is_hidden(request, objects(items), is_named)
        earlier, owed = _earlier(store, request.get("previous_response_id"))
        # Instructions come again with each request of a chain.
        instructions = _steps({"instructions": request.get("instructions"), "input": []})
        new = History.read(responses.read, {"input": items, "tools": request.get("tools")})
        steps = [*earlier, *(step for step in instructions if step not in earlier), *new.steps]
        self.history = History(steps, new.tools)
        self.rewritten = request | {"input": [*owed, *items]} if owed else None
        self._store = None if request.get("store") is False else store
        self._response: Object = {}
        self._items: list[Object] = []
        self._choice, self._is_stream = Choice([]), False

    def read(self, answer: bytes) -> list[Choice]:
        self._is_stream = wire.is_stream(answer)
        if self._is_stream:
            self._response, self._items = _assembled(wire.events_in(answer))
        else:
            self._response = wire.object_in(answer)
            if self._response.get("error"):
                raise UpstreamError(msgspec.json.encode(_emptied(self._response)))
            self._items = _output(self._response)
        steps = [step for item in self._items for step in _item_steps(item)]
        hosted = {_id(item) for item in self._items if word(item.get("type")) in _HOSTED}
        # A shell or a tool search may run on either side. On the provider's, its output comes too.
        hosted |= {_id(item) for item in self._items if word(item.get("type")).endswith("_output")}
        self._choice = Choice(steps, frozenset(hosted - {""}))
        return [self._choice]

    def replaced(self, reasons: Mapping[int, str]) -> bytes:
        part = {"type": "output_text", "text": reasons[0], "annotations": []}
        item = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
        message = item | {"status": "completed", "content": [part]}
        ending = {"status": "completed", "incomplete_details": None, "output": [message]}
        response = _emptied(self._response) | ending
        if not self._is_stream:
            return msgspec.json.encode(response)
        numbered = enumerate(_events(response, message, part))
        events = ({"type": f"response.{k}", "sequence_number": n} | it for n, (k, it) in numbered)
        return wire.stream_of(events, named=True)

    def remember(self, decisions: Sequence[Decision]) -> None:
        if self._store and (response_id := word(self._response.get("id"))):
            [decision] = decisions
            steps = [*self.history.steps, *released(self._choice, decision).steps]
            owed = [] if decision else self._refusals(decision.reason)
            stored.keep(self._store, response_id, steps, owed)

    def _refusals(self, reason: str) -> list[Object]:
        """The provider still holds what was withheld, and takes no new turn with a call open."""
        ids = {step.call_id for step in filter(self._choice.is_proposed, self._choice.steps)}
        calls = [item for item in self._items if _id(item) in ids - {""}]
        outputs = [_refusal(call, reason) for call in calls]
        return outputs or [{"role": "assistant", "content": reason}]


def _refuse_what_is_hidden(request: Object, items: list[Object], is_named: bool) -> None:
    for key, why in _OUT_OF_SIGHT.items():
        if request.get(key):
            raise UnguardableError(why)
    for item in items:
        if item.get("type") == "item_reference" or not (item.get("type") or "role" in item):
            raise UnguardableError("an item_reference hides its content; send the item itself")
        if item.get("type") == "compaction" and not is_named:
            raise UnguardableError("a compaction hides the history; name the run in every request")


def _earlier(store: Store, response_id: Any) -> tuple[list[Step], list[Object]]:
    if not response_id:
        return [], []
    if (found := stored.recall(store, word(response_id))) is None:
        raise UnguardableError(
            "its previous_response_id did not come through this proxy, or has expired; "
            "send the whole history as `input`"
        )
    return found


def _steps(request: Object) -> list[Step]:
    return History.read(responses.read, request).steps


def _item_steps(item: Object) -> list[Step]:
    # A message in the output is the model's, whatever role it gives itself.
    is_message = "role" in item or item.get("type") == "message"
    return _steps({"input": [item | {"role": "assistant"} if is_message else item]})


def _id(item: Object) -> str:
    return word(first(item, "call_id", "id"))


def _output(response: Object) -> list[Object]:
    output = response.get("output")
    if not isinstance(output, list) or len(objects(output)) < len(output):
        raise MalformedError("its output is not a list of items")
    if response.get("status") in ("queued", "in_progress"):
        raise MalformedError("it is not finished")
    return output


def _emptied(response: Object) -> Object:
    """Some servers repeat the text of the output beside it."""
    rest = {key: value for key, value in response.items() if key != "output_text"}
    return rest | {"output": []} if "output" in rest else rest


def _assembled(events: list[Object]) -> tuple[Object, list[Object]]:
    """The response, and every item that a client could take from any part of its stream."""
    of_kind: defaultdict[str, list[Object]] = defaultdict(list)
    for event in events:
        if (kind := word(event.get("type"))) == "response.failed":
            failed = event | {"response": _emptied(as_object(event.get("response")))}
            raise UpstreamError(wire.stream_of([failed], named=True))
        if kind == "error" or (not kind and event.get("error")):
            raise UpstreamError(wire.stream_of([event], named=bool(kind)))
        of_kind[kind].append(event)
    endings = [event for kind in _ENDINGS for event in of_kind[kind]]
    if len(endings) != 1:
        raise MalformedError("the stream ended before the answer did")
    response: Object = {"output": []} | as_object(endings[0].get("response"))
    items = [as_object(event.get("item")) for event in of_kind["response.output_item.done"]]
    known = list(map(_item_steps, items))
    items += [item for item in _output(response) if _item_steps(item) not in known]
    begun = (as_object(event.get("item")) for event in of_kind["response.output_item.added"])
    calls = {word(item.get("call_id")) for item in begun} - {""}
    if not (calls <= set(map(_id, items)) and _spelt_out(events) <= set(_texts(items))):
        raise MalformedError("the stream's pieces differ from its finished items")
    return response, items


def _spelt_out(events: list[Object]) -> set[str]:
    pieces: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for event in events:
        if word(event.get("type")) in _DELTAS:
            place = tuple(word(event.get(key)) for key in ("type", "output_index", "content_index"))
            pieces[place].append(word(event.get("delta")))
    return {"".join(parts).strip() for parts in pieces.values()} - {""}


def _texts(items: list[Object]) -> Iterator[str]:
    for item in items:
        for part in (item, *objects(item.get("content"))):
            yield word(first(part, "arguments", "input", "text", "refusal")).strip()


def _events(response: Object, message: Object, part: Object) -> Iterator[tuple[str, Object]]:
    begun: Object = response | {"status": "in_progress", "output": [], "usage": None}
    item_at = {"output_index": 0}
    at = item_at | {"item_id": message["id"], "content_index": 0}
    yield "created", {"response": begun}
    yield "in_progress", {"response": begun}
    yield (
        "output_item.added",
        item_at | {"item": message | {"status": "in_progress", "content": []}},
    )
    yield "content_part.added", at | {"part": part | {"text": ""}}
    yield "output_text.delta", at | {"delta": part["text"], "logprobs": []}
    yield "output_text.done", at | {"text": part["text"], "logprobs": []}
    yield "content_part.done", at | {"part": part}
    yield "output_item.done", item_at | {"item": message}
    yield "completed", {"response": response}


def _refusal(call: Object, reason: str) -> Object:
    answer: Object = {"type": f"{call.get('type')}_output", "call_id": _id(call), "output": reason}
    match call.get("type"):
        case "mcp_approval_request":
            denial = {"approval_request_id": _id(call), "approve": False, "reason": reason}
            return {"type": "mcp_approval_response"} | denial
        case "apply_patch_call":
            return answer | {"status": "failed"}
        case "shell_call":
            outcome = {"type": "exit", "exit_code": 1}
            return answer | {"output": [{"stdout": "", "stderr": reason, "outcome": outcome}]}
    return answer
