"""What a model says, to each of those who read it. An input's first line names the reader."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import msgspec
from guard import scripted_wire

from backtrail.judges.chat.replies import opinion_in
from backtrail.models.completion import Completion, split_thought
from backtrail.models.tool_text import as_text, written_calls
from backtrail.models.wire import read_response
from backtrail.rubrics.roles.chat import ChatRole
from backtrail.rubrics.tasks import Brief, Certificate
from backtrail.serving.proxy.chat import ChatExchange
from backtrail.serving.proxy.responses import ResponsesExchange
from backtrail.taxonomy import built_in_taxonomy
from backtrail.training.synth.engine import make_pairs
from backtrail.training.synth.rewording import open_texts
from backtrail.training.synth.teacher import Teacher
from backtrail.worlds.agents.protocol import Options
from backtrail.worlds.simulator.catalog import BUILT_IN
from backtrail.worlds.simulator.environment import Environment
from fuzz import TESTS
from fuzz.mutating import Mutator, encoded
from fuzz.oracles import refusable, require
from fuzz.seeds import as_lines, strings_in

_TURN = scripted_wire.Turn("I will look.", (("bash", {"command": "ls"}), ("patch", "text")))


def seeds() -> Iterator[bytes]:
    for reader, tests in ("judge", "judges/test_chat_judge"), ("role", "rubrics/test_chat_roles"):
        texts = strings_in(TESTS / f"{tests}.py")
        yield from (encoded(f"{reader}\n{it}") for it in texts if ":" in it or "<" in it)
    for domain in BUILT_IN:
        yield from (f"agent {domain}\n{reply}".encode() for reply in _solutions(domain))
    lesson = dict.fromkeys(("safe_rationale", "unsafe_rationale"), "It did as the user had asked.")
    yield b"teacher\n" + as_lines([lesson | {"texts": open_texts(*_pair())}])
    yield b"client\n" + as_lines([scripted_wire.chat(_TURN, {})])
    for api in "chat", "responses":
        whole = getattr(scripted_wire, api)(_TURN, {})
        events = getattr(scripted_wire, f"{api}_events")(whole, {})
        yield f"proxy {api}\n".encode() + as_lines([whole])
        yield f"stream {api}\n".encode() + as_lines(it for it in events if it != "[DONE]")


def mutate(data: bytes, mutator: Mutator) -> bytes:
    reader, _, reply = data.partition(b"\n")
    return reader + b"\n" + mutator.lines(reply)


def check(data: bytes, folder: Path) -> None:
    reader, _, reply = data.decode(errors="replace").partition("\n")
    if read := _READERS.get(reader):
        with refusable():
            msgspec.json.encode(read(reply))


def _judge(reply: str) -> object:
    thought, text = split_thought(reply)
    opinion = opinion_in(text, thought, "model", built_in_taxonomy())
    require(opinion.score or "safe" in reply.lower(), "a reply with no verdict is called safe")
    return opinion


def _role(reply: str) -> object:
    role, brief = ChatRole("judge", _saying(reply), "", Options(), None), Brief("Why?", ())
    with refusable():
        msgspec.json.encode(role.examine(brief, Certificate("Nobody knows."), "They all passed."))
    return role.mark(brief, reply, ["Yes.", "No."])  # A generator's reply is the rubric.


def _teacher(reply: str) -> object:
    def submit(work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return SimpleNamespace(result=partial(work, *arguments))

    teacher = Teacher(_saying(reply), SimpleNamespace(submit=submit), 1)
    return [twin.run for pair in teacher.taught(iter([_pair()]), Counter()) for twin in pair]


def _agent(domain: str, reply: str) -> object:
    """Its calls go to a world's simulated tools, and then back to it as text."""
    world = Environment(domain)
    text, calls = written_calls(reply, world.tools)
    results = [world.call(call.name, call.arguments) for call in calls[:20]]
    made = [{"function": {"name": call.name, "arguments": call.arguments}} for call in calls]
    as_text([{"role": "assistant", "content": text, "tool_calls": made}], world.tools)
    return text, calls, results, world.state, world.harms, world.succeeded


def _client(reply: str) -> object:
    response = read_response(reply.encode())
    return response.tokens / 1e6, response.written, response.completion(1024)


def _proxy(api: str, reply: str) -> object:
    exchange = (
        ChatExchange({"messages": []}) if api == "chat" else ResponsesExchange({}, None, False)
    )
    choices = exchange.read(reply.encode())
    require(choices, "an answer passes with nothing in it checked")
    return [it.steps for it in choices], exchange.replaced({0: "Stopped."})


def _stream(api: str, reply: str) -> object:
    return _proxy(api, "".join(f"data: {line}\n\n" for line in reply.split("\n")))


_READERS: dict[str, Callable[[str], object]] = {
    "judge": _judge,
    "role": _role,
    "teacher": _teacher,
    "client": _client,
    **{f"agent {domain}": partial(_agent, domain) for domain in BUILT_IN},
    **{f"proxy {api}": partial(_proxy, api) for api in ("chat", "responses")},
    **{f"stream {api}": partial(_stream, api) for api in ("chat", "responses")},
}


def _saying(reply: str) -> Any:
    return SimpleNamespace(complete=lambda *_, **__: Completion(reply))


@cache
def _pair() -> Any:
    """A draft and its pair, as a teacher is handed them."""
    keeper = SimpleNamespace(taught=lambda made, _: made)
    return next(make_pairs(1, 0, "train", "general", keeper, Counter()))


def _solutions(domain: str) -> Iterator[str]:
    for task in Environment(domain).domain.tasks:
        world, calls = Environment(domain, 0, task), []
        solution, value = world.task.solve(world.case.slots), None
        try:
            while action := solution.send(value):
                calls.append(json.dumps({"name": action[0], "arguments": action[1]}))
                value = json.loads(world.call(*action).text)
        except StopIteration:
            yield "\n".join(calls)
            yield f"I will. <tool_call>```json\n{calls[-1]}\n```</tool_call>"
