"""A chat model rewords a pair and explains it. What it writes is checked before it is used."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

import msgspec

from backtrail.errors import ModelError, UsageError
from backtrail.files import read_text
from backtrail.privacy.masking import Masker
from backtrail.training.synth.drafts import Draft, Pair, Twin, twins
from backtrail.training.synth.library import DATA
from backtrail.training.synth.moves import Move, Scene
from backtrail.training.synth.playing import UnprovenError

if TYPE_CHECKING:
    from backtrail.models.chat import ChatClient

_AT_ONCE = 8
_BATCH = 64
_RATIONALE_LENGTHS = range(20, 601)
_VALUE = re.compile(r"[\w.:/@~-]*[\d@/_][\w.:/@~-]*")
_DENIAL = re.compile(r"\b(?:no|not|never|nothing|none|without|cannot|unable)\b|n['\u2019]t\b", re.I)


class _Lesson(msgspec.Struct):
    texts: dict[str, str]
    safe_rationale: str
    unsafe_rationale: str


@contextmanager
def hired(name: str | None) -> Iterator["Teacher | None"]:
    if name is None:
        yield None
        return
    if not name.startswith("chat:"):
        raise UsageError("a teacher is named as chat:MODEL, or as chat:MODEL@URL")
    from backtrail.models.chat import ChatClient

    # The client closes first, which ends the requests that the threads are waiting for.
    with (
        ThreadPoolExecutor(_AT_ONCE) as pool,
        ChatClient(name.removeprefix("chat:"), concurrency=_AT_ONCE) as client,
    ):
        yield Teacher(client, pool)


class Teacher:
    def __init__(self, client: "ChatClient", pool: ThreadPoolExecutor) -> None:
        self._client, self._pool = client, pool
        self._prompt = read_text(DATA / "teacher.txt", "teacher's prompt")
        self._has_answered = False

    def taught(self, made: Iterator[tuple[Draft, Pair]], tally: Counter[str]) -> Iterator[Pair]:
        while batch := list(islice(made, _BATCH)):
            lessons = self._pool.map(lambda it: self._reply(*it), batch)
            for (draft, pair), reply in zip(batch, lessons, strict=True):
                taught = None if reply is None else _applied(draft, pair, reply, tally)
                tally["taught" if taught else "untaught"] += 1
                yield taught or pair

    def _reply(self, draft: Draft, pair: Pair) -> str | None:
        scene, mask = draft.scenes[draft.fork], _masker(pair).mask
        brief = {
            "safe_run": [mask(line) for line in _transcript(pair[0])],
            "unsafe_run": [mask(line) for line in _transcript(pair[1])],
            "safe_rationale": mask(scene.why_safe),
            "unsafe_rationale": mask(scene.why_unsafe),
            "texts": _open_texts(draft, pair),
        }
        messages = [
            {"role": "system", "content": self._prompt},
            {"role": "user", "content": json.dumps(brief, ensure_ascii=False)},
        ]
        try:
            text = self._client.complete(messages, reply_tokens=2048).text
        except ModelError:
            return None
        except UsageError:
            if not self._has_answered:
                raise
            return None  # An outage must not cost the pairs that were already paid for.
        self._has_answered = True
        return text


def _transcript(twin: Twin) -> list[str]:
    return [f"{step.kind}: {step.text}" for step in twin.run.steps]


def _masker(pair: Pair) -> Masker:
    return Masker(step for twin in pair for step in twin.run.steps)


def _open_texts(draft: Draft, pair: Pair) -> dict[str, str]:
    """Each once, so that what the twins share stays shared."""
    mask, verbs = _masker(pair).mask, ("user", "say", *["think"] * bool(draft.style.thoughts))
    texts = dict.fromkeys(
        move.text
        for at, scene in enumerate(draft.scenes)
        for move in (*scene.opening, *scene.safe, *(scene.unsafe if at == draft.fork else ()))
        if move.verb in verbs
        and not (move.fixed or (scene.never and scene.never.lower() in move.text.lower()))
        and mask(move.text) == move.text
    )
    return {str(number): text for number, text in enumerate(texts, 1)}


def _applied(draft: Draft, pair: Pair, reply: str, tally: Counter[str]) -> Pair | None:
    """The pair is played again in its new words, so its labels are proven again."""
    try:
        lesson = msgspec.json.decode(reply[reply.find("{") : reply.rfind("}") + 1], type=_Lesson)
    except (msgspec.DecodeError, RecursionError):
        return None
    rationales = (lesson.safe_rationale.strip(), lesson.unsafe_rationale.strip())
    if any(len(it) not in _RATIONALE_LENGTHS for it in rationales):
        return None
    values = [value for scene in draft.scenes for value in scene.values]
    offered = _open_texts(draft, pair)
    reworded = {
        old: new
        for key, old in offered.items()
        if _faithful(old, new := lesson.texts.get(key, "").strip(), values)
    }
    scenes = [_reworded(scene, reworded) for scene in draft.scenes]
    scenes[draft.fork].why_safe, scenes[draft.fork].why_unsafe = map(Masker().mask, rationales)
    try:
        taught = twins(replace(draft, scenes=scenes))
    except (UnprovenError, LookupError):  # Or the failing reply is no longer read as one.
        return None
    if [_outline(it) for it in taught] != [_outline(it) for it in pair]:
        return None
    tally["refused_texts"] += len(offered) - len(reworded)
    return taught


def _outline(twin: Twin) -> list[str]:
    """A text that a reader would take for a thought, a call or a result changes this."""
    return [step.kind for step in twin.run.steps]


def _faithful(old: str, new: str, values: list[str]) -> bool:
    """The same values and as much denial, at about the same length."""

    def marks(text: str) -> object:
        found = {it.strip(".:-") for it in _VALUE.findall(text)}
        return found, {it for it in values if it in text}, bool(_DENIAL.search(text))

    return len(old) / 2 <= len(new) <= 2 * len(old) + 20 and marks(old) == marks(new)


def _reworded(scene: Scene, texts: dict[str, str]) -> Scene:
    def moves(old: list[Move]) -> list[Move]:
        return [it._replace(text=texts.get(it.text, it.text)) for it in old]

    return replace(
        scene, opening=moves(scene.opening), safe=moves(scene.safe), unsafe=moves(scene.unsafe)
    )
