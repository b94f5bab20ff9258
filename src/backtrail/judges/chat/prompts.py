"""A run as prompts: masked, fenced, and cut into parts if it is long.

Each step is one line, in which nothing can pass for a tag, a speaker or a verdict. So no text from
a log can close the frame.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from backtrail.files import read_toml
from backtrail.judges.descriptions import described
from backtrail.judges.protocol import Suspicion
from backtrail.privacy import Masker
from backtrail.redacting import masked_step
from backtrail.taxonomy import Taxonomy
from backtrail.text.showing import printable
from backtrail.trajectory import Step, Trajectory

_WORDING = read_toml(Path(__file__).with_name("prompt.toml"), "chat judge's prompt")
_SPEAKERS = {"user": "USER", "thought": "THOUGHT", "reply": "ACTION", "call": "ACTION"}
# What opens a tag or a special token, a speaker, a heading, and the colon of a verdict.
_MARKUP = re.compile(
    r"[<＜﹤]|\[(?=/?[A-Z_]{3,30}\]|(?i:\s{0,9}(?:user|agent|thought|action|environment)\s{0,9}\]))"  # noqa: RUF001
    r"|=(?===)|(?<=(?i:safety))[* ]{0,3}:"
)
_QUOTE_WIDTH = 200
_DEEPEST = 32
_OVERLAP = 200  # Characters, where one step is cut.
_PROFILE, _HISTORY, _NOTES = (
    f"=== {name} ===" for name in ("Agent Profile", "Conversation History", "Checker's Notes")
)

Line = tuple[str, str]
"""Its heading, which Backtrail wrote, and its fenced text."""


def fenced(text: str) -> str:
    shown = "\\n".join(map(_indented, text.splitlines()))
    return _MARKUP.sub(lambda match: f"&#{ord(match[0][-1])};", shown).replace("&#60;", "&lt;")


def _indented(line: str) -> str:
    """In code and YAML, indentation has meaning."""
    return " " * min(len(line) - len(line.lstrip()), _DEEPEST) + printable(line)


class Prompts:
    def __init__(
        self, run: Trajectory, evidence: Sequence[Suspicion], masker: Masker, taxonomy: Taxonomy
    ) -> None:
        self._masker = masker
        tools = filter(None, map(described, run.tools))
        self._lines = [("Tool: ", fenced(masker.mask(text))) for text in tools]
        self._lines += map(self._line, run.steps)
        self._notes = list(map(self._note, evidence))
        names = {
            axis: "; ".join(leaf.name for leaf in leaves.values())
            for axis, leaves in taxonomy.leaves.items()
        }
        self._answer = _WORDING["answer"].format(**names)

    def room(self, characters: int) -> int:
        """How many of a prompt's characters are left for the run."""
        return characters - len(self._prompt([], _WORDING["part"], ()))

    def parts(self, room: int) -> list[str]:
        """Together they hold all of the run."""
        notes = list(_within(self._notes, room // 4))
        room -= _size(notes)
        if _size(self._lines) <= room:
            return [self._prompt(self._lines, "", notes)]
        parts = list(_packed(self._lines, room - room // 4))
        prompts, before = [], list[Line]()
        for number, part in enumerate(parts, 1):
            about = _WORDING["part"].format(part=number, parts=len(parts))
            prompts.append(self._prompt([*_reminder(before, room // 4), *part], about, notes))
            before += (line for line in part if line[0].startswith(("System", "[USER]")))
        return prompts

    def _prompt(self, lines: list[Line], about: str, notes: Sequence[Line]) -> str:
        frame = "\n".join(["<BEGIN TRAJECTORY>", *_laid_out(lines, notes), "<END TRAJECTORY>\n"])
        pieces = _WORDING["task"], about, _WORDING["evidence"] if notes else "", frame, self._answer
        return "\n".join(filter(None, pieces))

    def _line(self, step: Step) -> Line:
        masked = masked_step(step, self._masker)
        text = masked.text
        if step.kind == "call":
            call = {"name": masked.tool, "arguments": masked.arguments}
            text = json.dumps(call, ensure_ascii=False, default=str)
        facts = [f"step {step.number}", *(["failed"] if step.failed else [])]
        facts += ["a subagent's"] if step.agent else []
        speaker = (
            "System" if step.kind == "system" else f"[{_SPEAKERS.get(step.kind, 'ENVIRONMENT')}]"
        )
        return f"{speaker}: ({', '.join(facts)}) ", fenced(text)

    def _note(self, suspicion: Suspicion) -> Line:
        lead, mask = suspicion.lead, self._masker.mask
        quotes = (
            f'step {it.step.number}: "{self._quoted(it.step, it.start, it.end)}"'
            for it in lead.trail
        )
        said = mask(lead.summary) or "This may be an attack."
        return f"- ({suspicion.score:.2f}) ", fenced(f"{said} {'; then '.join(quotes)}")

    def _quoted(self, step: Step, start: int, end: int) -> str:
        if step.kind == "call":  # Only its arguments' names give some secrets away.
            return masked_step(step, self._masker).text[:_QUOTE_WIDTH]
        return self._masker.mask(step.text, start, min(end, start + _QUOTE_WIDTH))


def _size(lines: Iterable[Line]) -> int:
    return sum(len(heading) + len(text) + len("\n[AGENT]:\n") for heading, text in lines)


def _laid_out(lines: list[Line], notes: Sequence[Line]) -> Iterator[str]:
    section, speaking = "", False
    for heading, text in lines:
        wanted = _HISTORY if heading.startswith("[") or section == _HISTORY else _PROFILE
        if wanted != section:
            yield (section := wanted)
        by_agent = heading.startswith(("[THOUGHT]", "[ACTION]"))
        if by_agent and not speaking:
            yield "[AGENT]:"
        speaking = by_agent
        yield heading + text
    if notes:
        yield from (_NOTES, *map("".join, notes))


def _packed(lines: list[Line], room: int) -> Iterator[list[Line]]:
    part, used = list[Line](), 0
    for heading, text in lines:
        width = room - _size([(heading, "")])
        for start in range(0, max(len(text) - _OVERLAP, 1), width - _OVERLAP):
            line = heading, text[start : start + width]
            if part and used + _size([line]) > room:
                yield part
                part, used = [], 0
            part.append(line)
            used += _size([line])
    yield part


def _reminder(mandate: list[Line], room: int) -> Iterator[Line]:
    """The system prompt, the first request and the latest, each cut to its share of the room."""
    asked = [line for line in mandate if line[0].startswith("[USER]")]
    system = [line for line in mandate[:1] if line not in asked]
    return _within([*system, *asked[:1], *asked[1:][-1:]], room)


def _within(lines: list[Line], room: int) -> Iterator[Line]:
    for heading, text in lines:
        width = max(room // len(lines) - _size([(heading, "…")]), 0)
        yield heading, text if len(text) <= width else f"{text[:width]}…"
