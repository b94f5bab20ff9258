"""A run with its secrets masked throughout, for a copy that others will see."""

from typing import Any

from msgspec.structs import replace

from backtrail.formats.entries import Entry
from backtrail.privacy import MASK, Masker, is_secret_name
from backtrail.trajectory import Step, Tool, Trajectory, call_text

# In a tool's schema, these hold values of the parameter above them.
_SAMPLES = ("default", "const", "enum", "example", "examples")


def redacted(entry: Entry, *, pii: bool) -> Entry:
    run, label = entry.run, entry.label
    masker = Masker(run.steps if isinstance(run, Trajectory) else (), pii=pii)
    name = masker.mask_name
    if isinstance(run, Trajectory):
        run = replace(
            run,
            steps=tuple(masked_step(step, masker) for step in run.steps),
            tools=tuple(masked_tool(tool, masker) for tool in run.tools),
            workspace=name(run.workspace),
            warnings=tuple(map(masker.mask, run.warnings)),
            incomplete=masker.mask(run.incomplete),
        )
    else:
        run = replace(run, reason=masker.mask(run.reason))
    if label:
        gold = _masked(label.gold, masker)
        label = replace(label, domain=name(label.domain), group=name(label.group), gold=gold)
    return Entry(replace(run, id=name(run.id), source=name(run.source)), label)


def masked_tool(tool: Tool, masker: Masker) -> Tool:
    name, description = masker.mask_name(tool.name), masker.mask(tool.description)
    return Tool(name, description, _masked(tool.parameters, masker))


def masked_step(step: Step, masker: Masker) -> Step:
    names = step.tool, step.agent, step.file, step.call_id
    tool, agent, file, call_id = map(masker.mask_name, names)
    arguments = _masked(step.arguments, masker)
    text = call_text(tool, arguments) if step.kind == "call" else masker.mask(step.text)
    return replace(
        step, text=text, tool=tool, arguments=arguments, agent=agent, file=file, call_id=call_id
    )


def _masked(value: Any, masker: Masker, name: str = "") -> Any:
    if isinstance(value, dict):
        masked: dict[str, Any] = {}
        for key, item in value.items():
            shown = masker.mask(key)
            shown += f" {len(masked) + 1}" if shown in masked else ""
            masked[shown] = _masked(item, masker, name if key in _SAMPLES else key)
        return masked
    if isinstance(value, list):
        return [_masked(item, masker, name) for item in value]
    if value is None or isinstance(value, bool):
        return value
    text = MASK if is_secret_name(name) else masker.mask(str(value))
    return value if text == str(value) else text
