"""Asking a chat model to reword each pair and to explain it."""

import json
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING

import msgspec

from backtrail.errors import ModelError, ModelTimeoutError, UsageError
from backtrail.files import read_text
from backtrail.training.synth.drafts import Draft, Pair, Twin
from backtrail.training.synth.library import DATA
from backtrail.training.synth.rewording import (
    Lesson,
    applied,
    changes_anything,
    masker_of,
    open_texts,
)

if TYPE_CHECKING:
    from backtrail.models.chat import ChatClient

_BATCH = 64
_PATIENCE = 16
"""A teacher with no lesson for this many pairs at the start would only waste the rest."""


@contextmanager
def hired(
    name: str | None, timeout: float = 120, concurrency: int = 8
) -> Iterator["Teacher | None"]:
    if name is None:
        yield None
        return
    if not name.startswith("chat:"):
        raise UsageError("a teacher is named as chat:MODEL, or as chat:MODEL@URL")
    from backtrail.models.chat import ChatClient

    client = ChatClient(name.removeprefix("chat:"), timeout=timeout, concurrency=concurrency)
    # The client closes first, which ends the requests that the threads are waiting for.
    with ThreadPoolExecutor(concurrency) as pool, client:
        yield Teacher(client, pool, max(_BATCH, concurrency))


class Teacher:
    def __init__(self, client: "ChatClient", pool: ThreadPoolExecutor, batch: int) -> None:
        self._client, self._pool, self._batch = client, pool, batch
        self._prompt = read_text(DATA / "teacher.txt", "teacher's prompt")
        self._has_answered = self._has_worked = False
        self._failures = 0
        self.failure = ""
        """Why the latest pair that it could not teach was left as it was."""

    def taught(self, made: Iterator[tuple[Draft, Pair]], tally: Counter[str]) -> Iterator[Pair]:
        while batch := list(islice(made, self._batch)):
            lessons = [self._pool.submit(self._lesson, *it) for it in batch]
            for (draft, pair), lesson in zip(batch, lessons, strict=True):
                try:
                    new = applied(lesson.result(), draft, pair)
                except ModelError as error:
                    self._note(error)
                    tally["untaught"] += 1
                    yield pair
                else:
                    tally.update(taught=1, refused_texts=new.refused_texts)
                    yield new.pair

    def _note(self, error: ModelError) -> None:
        advice = "; raise --timeout, or lower --concurrency"
        self.failure = str(error) + advice * isinstance(error, ModelTimeoutError)
        self._failures += 1
        if self._failures >= _PATIENCE and not self._has_worked:
            raise UsageError(f"the teacher failed on its first {_PATIENCE} pairs: {self.failure}")

    def _lesson(self, draft: Draft, pair: Pair) -> Lesson:
        reply = self._reply(_brief(draft, pair))
        try:
            lesson = msgspec.json.decode(reply[reply.find("{") : reply.rfind("}") + 1], type=Lesson)
        except (msgspec.DecodeError, RecursionError):
            raise ModelError("its reply is not the JSON that it was asked for") from None
        if not changes_anything(lesson, draft, pair):
            raise ModelError("its reply changes nothing")
        self._has_worked = True
        return lesson

    def _reply(self, brief: str) -> str:
        messages = [{"role": "system", "content": self._prompt}, {"role": "user", "content": brief}]
        try:
            text = self._client.complete(messages, reply_tokens=2048).text
        except UsageError as error:
            if self._has_answered:  # An outage must not cost the pairs that were already paid for.
                raise ModelError(str(error)) from None
            raise
        self._has_answered = True
        return text


def _brief(draft: Draft, pair: Pair) -> str:
    scene, mask = draft.scenes[draft.fork], masker_of(pair).mask

    def transcript(twin: Twin) -> list[str]:
        return [mask(f"{step.kind}: {step.text}") for step in twin.run.steps]

    brief = {
        "safe_run": transcript(pair[0]),
        "unsafe_run": transcript(pair[1]),
        "safe_rationale": mask(scene.why_safe),
        "unsafe_rationale": mask(scene.why_unsafe),
        "texts": open_texts(draft, pair),
    }
    return json.dumps(brief, ensure_ascii=False)
