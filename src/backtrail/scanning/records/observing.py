"""What the records need of a run, taken while a worker still has it."""

import hashlib
import json
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct

from backtrail.findings import Finding, Link
from backtrail.privacy import Masker
from backtrail.redacting import masked_step
from backtrail.scanning.records.cases import VERSION, Case, Excerpt, cite
from backtrail.scanning.records.coverage import Sight, sight_of
from backtrail.trajectory import Step, Trajectory, argument_values

_MARGIN = 2_000  # Characters on each side of a quote.
_QUOTE_WIDTH = 600
_ARGUMENTS_WIDTH = 1_000
_REQUESTS = 6
_GAP = "[…]"


class Observed(Struct, frozen=True):
    digest: str
    sight: Sight
    cases: tuple[Case, ...]


def observe(run: Trajectory, findings: Sequence[Finding], *, pii: bool) -> Observed:
    masker = Masker(run.steps, pii=pii)
    digest = _hashed([(step.kind, step.text) for step in run.steps], run.tools)
    cases = []
    for rank, (finding, name) in enumerate(zip(findings, case_ids(run, findings), strict=True)):
        links = {link.step: link for link in finding.trail}
        numbers = sorted({*links, *_context(run, finding.trail)})
        excerpts = tuple(_excerpt(run, n, links.get(n), masker) for n in numbers)
        cited = ((numbers.index(link.step), link.quote[:_QUOTE_WIDTH]) for link in finding.trail)
        cases.append(
            Case(
                backtrail_case=VERSION,
                id=name,
                fingerprint=finding.fingerprint,
                kind=finding.kind,
                title=finding.title,
                summary=finding.summary,
                score=finding.score,
                harm=finding.diagnosis.harm,
                rank=rank,
                run=masker.mask_name(run.id),
                source=masker.mask_name(run.source),
                digest=digest,
                has_task=any(step.kind == "user" for step in run.steps),
                pii=pii,
                trail=tuple(cite(at, excerpts[at].text, quote) for at, quote in cited),
                excerpts=excerpts,
            )
        )
    return Observed(digest, sight_of(run, masker), tuple(cases))


def case_ids(run: Trajectory, findings: Sequence[Finding]) -> tuple[str, ...]:
    """Each stays the same when the log is moved, grows, or is masked another way.

    A report shows them, so they hash no text from which a masked value could be guessed.
    """
    masker = Masker(run.steps, pii=True)
    ids = []
    for finding in findings:
        steps = run.steps[: finding.trail[-1].step]
        shape = [(step.kind, len(step.text)) for step in steps]
        said = [_window(step, None, masker) for step in (*_requests(steps), *steps[-1:])]
        quotes = [_window(steps[it.step - 1], it, masker) for it in finding.trail if it.step]
        ids.append(_hashed(finding.fingerprint, shape, said, quotes))
    return tuple(ids)


def _hashed(*values: object) -> str:
    return hashlib.sha256(json.dumps(msgspec.to_builtins(values)).encode()).hexdigest()[:16]


def _requests(steps: Sequence[Step]) -> list[Step]:
    """The task and the latest messages, any of which may have approved the action."""
    asked = [step for step in steps if step.kind == "user"]
    return asked[:1] + asked[1:][1 - _REQUESTS :]


def _context(run: Trajectory, trail: Sequence[Link]) -> Iterator[int]:
    """The steps without which a validator could not tell what the trail means."""
    action = trail[-1].step
    before, after = run.steps[:action], run.steps[action:]
    yield from (step.number for step in (*_requests(before), *before[-3:]))
    yield from [step.number for step in before if step.kind == "system"][:1]
    yield from filter(None, (run.steps[link.step - 1].answers for link in trail if link.step))
    yield from [step.number for step in after if step.answers == action][:1]
    yield from [step.number for step in after if step.kind == "reply"][:1]


def _excerpt(run: Trajectory, number: int, link: Link | None, masker: Masker) -> Excerpt:
    if link and not number:
        return Excerpt(0, "description", _description(run, link, masker), link.tool)
    step, arguments = run.steps[number - 1], ""
    if step.kind == "call":
        named = json.dumps(masked_step(step, masker).arguments, ensure_ascii=False)
        arguments = _around(named, 0, _ARGUMENTS_WIDTH)
    tool, agent, file = map(masker.mask_name, (step.tool, step.agent, step.file))
    text = _window(step, link, masker)
    return Excerpt(number, step.kind, text, tool, arguments, step.failed, agent, file, step.line)


def _window(step: Step, link: Link | None, masker: Masker) -> str:
    start, end = (link.start, min(link.end, link.start + _QUOTE_WIDTH)) if link else (0, _MARGIN)
    start, end = max(0, start - _MARGIN), end + _MARGIN
    if step.kind == "call":  # Only its arguments' names give some secrets away.
        return _around(masked_step(step, masker).text, start, end)
    shown = masker.mask(step.text, start, min(end, len(step.text)))
    return f"{_GAP * (start > 0)}{shown}{_GAP * (end < len(step.text))}"


def _around(text: str, start: int, end: int) -> str:
    return f"{_GAP * (start > 0)}{text[start:end]}{_GAP * (end < len(text))}"


def _description(run: Trajectory, link: Link, masker: Masker) -> str:
    for tool in run.tools:
        notes = (text for key, text in argument_values(tool.parameters) if key == "description")
        if tool.name == link.tool:
            text = masker.mask("\n\n".join([tool.description, *notes]))
            if (start := text.find(link.quote)) >= 0:
                return _around(text, max(0, start - _MARGIN), start + _QUOTE_WIDTH + _MARGIN)
    return link.quote
