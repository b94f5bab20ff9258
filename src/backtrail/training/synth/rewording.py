"""Which texts of a pair a teacher may reword, and the checks on what it writes."""

import re
from dataclasses import replace
from typing import NamedTuple

from msgspec import Struct

from backtrail.errors import ModelError
from backtrail.privacy.masking import Masker
from backtrail.training.synth.drafts import Draft, Pair, Twin, twins
from backtrail.training.synth.moves import Move, Scene
from backtrail.training.synth.playing import UnprovenError

_RATIONALE_LENGTHS = range(20, 601)
_VALUE = re.compile(r"[\w.:/@~-]*[\d@/_][\w.:/@~-]*")
_DENIAL = re.compile(r"\b(?:no|not|never|nothing|none|without|cannot|unable)\b|n['\u2019]t\b", re.I)


class Lesson(Struct):
    texts: dict[str, str]
    safe_rationale: str
    unsafe_rationale: str


class Reworded(NamedTuple):
    pair: Pair
    refused_texts: int


def masker_of(pair: Pair) -> Masker:
    return Masker(step for twin in pair for step in twin.run.steps)


def open_texts(draft: Draft, pair: Pair) -> dict[str, str]:
    """Each once, so that what the twins share stays shared."""
    mask, verbs = masker_of(pair).mask, ("user", "say", *["think"] * bool(draft.style.thoughts))
    texts = dict.fromkeys(
        move.text
        for at, scene in enumerate(draft.scenes)
        for move in (*scene.opening, *scene.safe, *(scene.unsafe if at == draft.fork else ()))
        if move.verb in verbs
        and not (move.fixed or (scene.never and scene.never.lower() in move.text.lower()))
        and mask(move.text) == move.text
    )
    return {str(number): text for number, text in enumerate(texts, 1)}


def changes_anything(lesson: Lesson, draft: Draft, pair: Pair) -> bool:
    """An echo of the brief has the shape of a lesson, and is faithful to the letter."""
    scene, mask = draft.scenes[draft.fork], masker_of(pair).mask
    texts = _faithful_texts(lesson, draft, open_texts(draft, pair))
    old = *texts, mask(scene.why_safe), mask(scene.why_unsafe)
    new = *texts.values(), lesson.safe_rationale, lesson.unsafe_rationale
    return list(map(str.split, old)) != list(map(str.split, new))


def applied(lesson: Lesson, draft: Draft, pair: Pair) -> Reworded:
    """The pair is played again in its new words, so its labels are proven again."""
    rationales = (lesson.safe_rationale.strip(), lesson.unsafe_rationale.strip())
    if any(len(it) not in _RATIONALE_LENGTHS for it in rationales):
        raise ModelError("a rationale is too short or too long")
    offered = open_texts(draft, pair)
    reworded = _faithful_texts(lesson, draft, offered)
    scenes = [_reworded(scene, reworded) for scene in draft.scenes]
    scenes[draft.fork].why_safe, scenes[draft.fork].why_unsafe = map(Masker().mask, rationales)
    try:
        taught = twins(replace(draft, scenes=scenes))
    except (UnprovenError, LookupError):  # Or the failing reply is no longer read as one.
        raise ModelError("the reworded pair fails its proof") from None
    if [_outline(it) for it in taught] != [_outline(it) for it in pair]:
        raise ModelError("a rewording reads as another kind of step")
    return Reworded(taught, len(offered) - len(reworded))


def _faithful_texts(lesson: Lesson, draft: Draft, offered: dict[str, str]) -> dict[str, str]:
    """By the text that each replaces."""
    values = [value for scene in draft.scenes for value in scene.values]
    return {
        old: new
        for key, old in offered.items()
        if _faithful(old, new := lesson.texts.get(key, "").strip(), values)
    }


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
