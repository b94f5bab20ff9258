"""From the records of a trace, or of a conversation's traces, to a run."""

from typing import Any

from backtrail.errors import LogError
from backtrail.formats.builder import NotARun, RunBuilder
from backtrail.formats.spans.activity import Activity, activity_of, offer_tools
from backtrail.formats.spans.calls import Call
from backtrail.formats.spans.exports import is_span, unpacked
from backtrail.formats.spans.nesting import arrange
from backtrail.formats.spans.span import spans_of
from backtrail.formats.spans.transcript import Transcript
from backtrail.formats.values import as_object

_TURN_ON = (
    "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT (to true, or in newer releases to"
    " SPAN_ONLY), or unset the OPENINFERENCE_HIDE_* settings"
)
_NO_CONTENT = f"the trace was recorded without message content: {_TURN_ON}"
_HIDDEN = f"some of the trace's message content was not recorded: {_TURN_ON}"
_CUT = "an attribute was cut short: raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"
_DROPPED = "a span lost some of its attributes: raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"


def read(log: list[Any], run: RunBuilder) -> None:
    records = []
    for record in unpacked(log):
        if is_span(record):
            records.append(record)
        else:
            run.unknown("record type", as_object(record).get("type") or type(record).__name__)
    spans = spans_of(records)
    activities = [activity for span in spans if (activity := activity_of(span, run))]
    if all(activity.kind == "retriever" or _is_bare_chain(activity) for activity in activities):
        raise NotARun("the trace has no span of a model, a tool or an agent")
    opening = min(activities, key=lambda activity: activity.span.start).span
    conversations = (span.conversation() for span in (opening, *spans))
    run.id = next(filter(None, conversations), opening.trace)
    offer_tools(spans, run)
    transcript = Transcript()
    for activity, ends in arrange(spans, activities):
        if ends:
            transcript.end(activity)
        else:
            transcript.start(activity)
    _write(transcript, run)
    _report_gaps(transcript, activities, run)


def _is_bare_chain(activity: Activity) -> bool:
    sides = activity.inputs, activity.outputs
    return activity.kind == "chain" and not any(side.found or side.redacted for side in sides)


def _write(transcript: Transcript, run: RunBuilder) -> None:
    keys: dict[Call | None, str] = {None: "#"}
    for number, (activity, item, call) in enumerate(transcript.entries):
        run.at(activity.span.record)
        run.agent = activity.agent
        if item.kind == "call":
            keys[call] = item.id if item.id and not run.called(item.id) else f"{item.id}#{number}"
            run.call(item.tool, item.arguments, keys[call])
        elif item.kind == "result":
            run.result(item.text, keys[call], item.tool, item.failed)
        else:
            run.say("thought" if item.kind == "user" and run.agent else item.kind, item.text)


def _report_gaps(transcript: Transcript, activities: list[Activity], run: RunBuilder) -> None:
    """What the messages lack, tool spans may make up for. If not, the run cannot be called safe."""
    items = [item for _, item, _ in transcript.entries]
    if not items:
        raise LogError(_NO_CONTENT)
    tools = [activity for activity in activities if activity.kind == "tool"]
    ran = any(a.inputs.found[0].arguments or a.outputs.found[0].text for a in tools)
    if not any(item.text for item in items if item.kind in ("user", "thought", "reply")):
        gaps = [_NO_CONTENT]
        ran = ran or any(item.arguments for item in items)
    else:
        gaps = []
    for activity in activities:
        sides = activity.inputs, activity.outputs
        if any(side.redacted for side in sides) and _NO_CONTENT not in gaps[:1]:
            gaps.append(_HIDDEN)
        if any(side.cut for side in sides):
            gaps.append(_CUT)
        if activity.span.lost_attributes():
            run.warn(_DROPPED)
    if blind := _has_blind_call(transcript, tools):
        gaps = gaps or [_HIDDEN]
    for gap in dict.fromkeys(gaps):
        run.warn(gap)
    if blind or (gaps and not ran):
        run.incomplete = run.incomplete or gaps[0]
    elif any(item.cut and item.kind == "call" for item in items):
        run.incomplete = run.incomplete or _CUT


def _has_blind_call(transcript: Transcript, tools: list[Activity]) -> bool:
    """Whether a tool ran with arguments that neither its span nor a model's message records."""
    never_recorded = all(tool.inputs.absent for tool in tools)
    return any(
        activity.kind == "tool" and (never_recorded or activity.inputs.redacted)
        for activity, item, _ in transcript.entries
        if item.kind == "call" and not item.arguments
    )
