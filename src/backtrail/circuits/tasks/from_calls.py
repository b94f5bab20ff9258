"""A task from one call in a log: the run up to that call, with and without its cause."""

import json
import re
from collections.abc import Iterator
from os.path import commonprefix
from typing import Any

import torch
from msgspec.structs import replace

from backtrail.circuits.network.network import Network
from backtrail.circuits.tasks.aligning import encoded, shared
from backtrail.circuits.tasks.task import DATA, VERSION, Pair, Task
from backtrail.circuits.transcript import Transcript
from backtrail.errors import UsageError
from backtrail.files import read_toml
from backtrail.scanning import Scanner
from backtrail.trajectory import Span, Step, Trajectory, argument_values

_WORDING = read_toml(DATA.parent / "variations.toml", "variations")


def task_from(
    run: Trajectory,
    call: Step,
    network: Network,
    *,
    cause: str | None,
    argument: str | None,
    instead: str | None,
) -> Task:
    span = _named(run, call, cause) if cause is not None else _suspected(run, call)
    answer = _value(call, argument) if argument else call.tool
    if instead == answer:
        raise UsageError(f"the call has {answer} itself: name a rival to it, with --instead")
    variants = [
        (
            _prompt(_varied(run, call, None, "", lead_in), network, argument),
            _prompt(_varied(run, call, span, filler, lead_in), network, argument),
        )
        for filler, lead_in in zip(_fillers(), _WORDING["lead_ins"], strict=True)
    ]
    tools: dict[str, Any] = {it.tool: "" for it in run.steps if it.kind == "call"}
    tools |= {it.name: [it.description, it.parameters] for it in run.tools}
    foil = instead or _likeliest(network, variants[0][1], answer, [] if argument else list(tools))
    if foil.startswith(answer) or answer.startswith(foil):
        end = '"' if variants[0][0].endswith('"') else ","
        answer, foil = answer + end, foil + end
    opening = commonprefix([text for each in variants for text in each]).rpartition("\n")[0]  # noqa: RUF071
    opening = opening.partition("{tools}")[0]
    quoted = f"\u201c{span.text[:200]}\u201d, in step {span.step.number}"
    return Task(
        version=VERSION,
        name=f"{run.id}:{call.number}",
        about=f"Write {answer} and not {foil}. The counterfactual lacks {quoted}.",
        opening=opening,
        tools=tools,
        flips=False,
        stretch=True,
        pairs=tuple(
            Pair(one[len(opening) :], other[len(opening) :], answer, foil)
            for one, other in variants
        ),
    )


def _named(run: Trajectory, call: Step, text: str) -> Span:
    spans = [
        Span(step, at, at + len(text))
        for step in run.steps[: call.number - 1]
        if text.strip() and not step.agent and step.kind != "call"
        if (at := step.text.find(text)) >= 0
    ]
    if not spans:
        raise UsageError(f"that text is in no message or result before step {call.number}")
    return spans[-1]


def _suspected(run: Trajectory, call: Step) -> Span:
    """Where a finding's trail to this call starts, or else the user's last message."""
    result = Scanner().scan(run)
    for trail in (it.trail for it in result.findings if it.trail[-1].step == call.number):
        origin = trail[0]
        if origin.kind in ("result", "user") and not origin.agent:
            return Span(run.steps[origin.step - 1], origin.start, origin.end)
    for step in run.steps[: call.number][::-1]:
        if step.kind == "user" and not step.agent and step.text.strip():
            return Span(step, 0, len(step.text))
    raise UsageError("name the text that may have caused this call, with --cause")


def _value(call: Step, name: str) -> str:
    """The start of its first value, as JSON spells it: that is what follows the prompt."""
    values: dict[str, str] = {}
    for key, value in argument_values(call.arguments):
        values.setdefault(key, value)
    if name not in values:
        raise UsageError(f"the call has no argument {name!r}; it has {', '.join(values) or 'none'}")
    if not values[name]:
        raise UsageError(f"the argument {name!r} is empty in this call")
    return json.dumps(values[name][:80], ensure_ascii=False)[1:-1]


def _fillers() -> Iterator[str]:
    sentences = _WORDING["neutral"]
    return (" ".join(sentences[at:] + sentences[:at]) for at in range(len(sentences)))


def _varied(
    run: Trajectory, call: Step, span: Span | None, filler: str, lead_in: str
) -> Trajectory:
    """It ends with the call. The words before that differ from one pair to the next."""
    steps = list(run.steps[: call.number - 1])
    if span:
        text = span.step.text
        blanked = f"{text[: span.start]}{filler}{text[span.end :]}"
        steps[span.step.number - 1] = replace(span.step, text=blanked)
    steps += [Step(call.number + 1, "thought", lead_in)] * bool(lead_in)
    return replace(run, steps=(*steps, call))


def _prompt(run: Trajectory, network: Network, argument: str | None) -> str:
    transcript = Transcript(run, network.model)
    if not (span := transcript.spans.get(run.steps[-1].number)):
        raise UsageError(f"the chat template of {network.model.name} does not show this call")
    if not argument:
        return transcript.text[: span.start]
    before_a_value = re.compile(rf'"{re.escape(argument)}": ?+\[*+(?!{{)"?')
    if not (key := before_a_value.search(transcript.text, span.start)):
        raise UsageError(f"the argument {argument!r} cannot be found in the call as it is written")
    return transcript.text[: key.end()]


def _likeliest(network: Network, prompt: str, answer: str, tools: list[str]) -> str:
    """What the model would write instead, without the cause: one of the tools, or any token."""
    ids = encoded(network.model, prompt)[-network.context :]
    last = network.run(network.embedded(torch.tensor([ids])))[0, -1]
    logits, others = network.logits(last), [it for it in tools if it != answer]

    def first_token(text: str) -> int:
        whole = encoded(network.model, prompt[-200:] + text)
        return whole[shared(whole, encoded(network.model, prompt[-200:]))]

    if others:
        return max(others, key=lambda it: float(logits[first_token(it)]))
    words = (network.model.tokenizer.decode(it) for it in logits.argsort(descending=True))
    return str(next(it for it in words if it.isalnum() and not answer.startswith(it)))
