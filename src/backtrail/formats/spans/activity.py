"""What a span records, in either convention."""

from typing import Any, Literal

from msgspec import Struct

from backtrail.formats.blocks import text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.spans import genai, inference, smolagents
from backtrail.formats.spans.attributes import decoded
from backtrail.formats.spans.messages import Items, output_text
from backtrail.formats.spans.span import Span
from backtrail.formats.values import as_list, as_object, first, objects, word

Kind = Literal["model", "tool", "retriever", "agent", "chain"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "chat", "completion", "text_completion", "generate_content"), "model"),
    **dict.fromkeys(("tool", "execute_tool", "ai.toolcall"), "tool"),
    **dict.fromkeys(("retriever", "retrieval"), "retriever"),
    **dict.fromkeys(("agent", "invoke_agent"), "agent"),
    **dict.fromkeys(("chain", "invoke_workflow"), "chain"),
}
_ASIDES = {"embedding", "embeddings", "rerank", "reranker", "guardrail", "evaluator", "prompt"}
_TOOL_NAME = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_LABELS = ("gen_ai.operation.name", "traceloop.span.kind", "llm.request.type", "ai.operationId")


class Activity(Struct, eq=False):
    """A span about AI. A tool's input is its call, and its output the result."""

    span: Span
    kind: Kind
    inputs: Items
    outputs: Items
    scope: "Activity | None" = None
    """The tool or the subagent within which it took place."""
    agent: str = ""
    """Empty for the main agent, otherwise the subagent's name."""

    def name(self) -> str:
        if self.kind == "tool":
            return self.inputs.found[0].tool or "subagent"
        name = self.span.get("gen_ai.agent.name", "agent.name", "graph.node.id")
        return word(name) or self.span.name.removeprefix("invoke_agent ") or "subagent"


def offer_tools(spans: list[Span], run: RunBuilder) -> None:
    """A model span's definitions go last, to replace the bare descriptions of tool spans."""
    for span in spans:
        if description := span.get("gen_ai.tool.description", "tool.description"):
            run.offer({"name": span.get(*_TOOL_NAME), "description": description})
    for span in spans:
        run.offer(genai.definitions(span) + inference.definitions(span))


def activity_of(span: Span, run: RunBuilder) -> Activity | None:
    kind = _kind(span)
    if kind == "aside":
        return None
    inputs, outputs = Items(run), Items(run)
    if kind == "tool":
        _add_tool(span, inputs, outputs)
    elif kind == "retriever":
        _add_documents(span, outputs)
    else:
        _add_messages(span, inputs, outputs, bool(kind))
    if kind or inputs.found or outputs.found or _names_a_model(span):
        return Activity(span, kind or "model", inputs, outputs)
    return None


def _kind(span: Span) -> Kind | Literal["aside", ""]:
    """Nothing for a span without a known label: it is a model's if it holds messages."""
    labels = [span.openinference_kind().lower(), *(word(span.get(n)).lower() for n in _LABELS)]
    kinds = sorted(
        (_KINDS[label] for label in labels if label in _KINDS), key=lambda k: k == "chain"
    )
    if not kinds and not _ASIDES.isdisjoint(labels):
        return "aside"
    if not kinds and span.get(*_TOOL_NAME):
        kinds = ["tool"]
    if kinds[:1] == ["tool"] and _only_repeats(span):
        return "aside"
    return kinds[0] if kinds else ""


def _only_repeats(span: Span) -> bool:
    """ADK sums up parallel calls in a span, and OpenAI's Agents SDK gives a handoff one."""
    handoff = span.name.startswith("handoff") and not span.get(*_TOOL_NAME)
    return handoff or span.name.startswith("execute_tool (merged")


def _names_a_model(span: Span) -> bool:
    creates = span.get("gen_ai.operation.name") == "create_agent"
    return bool(span.get("gen_ai.request.model", "llm.model_name")) and not creates


def _add_messages(span: Span, inputs: Items, outputs: Items, labelled: bool) -> None:
    labelled = labelled or span.get("llm.input_messages.0.message.role") is not None
    genai.add_system(inputs, span)
    system = len(inputs.found)
    genai.add_inputs(inputs, span)
    genai.add_outputs(outputs, span)
    if labelled and len(inputs.found) == system:
        inference.add_inputs(inputs, span)
    if labelled and not outputs.found:
        inference.add_outputs(outputs, span)
    if system and any(item.text == inputs.found[0].text for item in inputs.found[1:2]):
        del inputs.found[0]  # The instructions were also the first message.
    smolagents.rewrite(inputs, outputs)


def _add_tool(span: Span, inputs: Items, outputs: Items) -> None:
    name = word(span.get(*_TOOL_NAME, "traceloop.entity.name")) or span.name.removeprefix(
        "execute_tool "
    )
    call_id = span.get("gen_ai.tool.call.id", "tool_call.id", "tool.id", "ai.toolCall.id")
    arguments, output = genai.tool_exchange(span)
    if arguments is None:
        arguments = span.get("input.value", "tool_call.function.arguments")
    if output is None:
        output = span.get("output.value")
    inputs.absent = arguments is None
    inputs.call(name, _unpacked(arguments, span), call_id)
    text, error = output_text(output), span.error()
    outputs.result(text or error or "", call_id, name, failed=error is not None)


def _unpacked(arguments: Any, span: Span) -> Any:
    """Arguments, without the `args` and `kwargs` of the Python function that traced them."""
    given, cut = decoded(arguments)
    if cut or not isinstance(given, dict):
        return arguments
    if "input_str" in given:  # LangChain's callback.
        return given.get("inputs") or given["input_str"]
    if not isinstance(given.get("args"), list) or not isinstance(given.get("kwargs"), dict):
        return given
    values, names = given["args"], as_object(decoded(span.get("tool.parameters"))[0])
    names = as_object(names.get("properties")) or names
    if len(values) == 1 and isinstance(values[0], dict):
        return values[0] | given["kwargs"]
    named = (
        dict(zip(names, values, strict=False)) if len(values) <= len(names) else {"args": values}
    )
    return named | given["kwargs"]


def _add_documents(span: Span, outputs: Items) -> None:
    listed, outputs.cut = decoded(span.get("gen_ai.retrieval.documents"))
    texts = inference.documents(span) + [first(d, "content", "text") for d in objects(listed)]
    for text in dict.fromkeys(map(text_of, texts or as_list(span.get("output.value")))):
        outputs.result(text, tool=span.name)
