"""A task as one model's tokens: pairs of the same length, in two halves that share no prompt."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from os.path import commonprefix
from random import Random
from typing import Any, NamedTuple

from backtrail.circuits.tasks.task import Pair, Task
from backtrail.errors import UsageError
from backtrail.models.language import LanguageModel
from backtrail.models.prompting import tokens_of

Ids = tuple[int, ...]
FEWEST = 2
_PATIENCE = 200
"""Draws in a row that give no new pair, before a task counts as used up."""


class Aligned(NamedTuple):
    clean: Ids
    counterfactual: Ids
    answer: int
    foil: int


class Prompts(NamedTuple):
    search: list[Aligned]
    unseen: list[Aligned]
    choices: dict[str, int]
    """The first token of each."""


def prompts_of(task: Task, model: LanguageModel, count: int, seed: int) -> Prompts:
    """At most `count` pairs in each half."""
    taken: set[Ids] = set()
    halves = []
    for half in 0, 1:
        pairs = _new_pairs(task, model, task.drawn(half, Random(f"{seed}:{half}")), taken)
        halves.append(list(islice(pairs, count)))
        taken |= {ids for it in halves[-1] for ids in (it.clean, it.counterfactual)}
    if min(map(len, halves)) < FEWEST:
        raise UsageError(
            f"the task {task.name} gives too few pairs for {model.name}: {len(halves[0])} to "
            f"search, and {len(halves[1])} unseen ones from every second template. Each half needs "
            f"{FEWEST}, whose answers differ, and whose two prompts differ but have as many tokens "
            "and end in the same one"
        )
    sample = next(task.drawn(0, Random(seed)))
    prompt = encoded(model, sample.clean)
    ends = {it: encoded(model, sample.clean + it) for it in (*task.choices, *task.examples)}
    choices = {it: ids[at] for it, ids in ends.items() if (at := shared(prompt, ids)) < len(ids)}
    return Prompts(halves[0], halves[1], choices)


def encoded(model: LanguageModel, text: str) -> Ids:
    """With the token that opens a text, if the model expects one."""
    ids, first = tokens_of(model.tokenizer, text)[0], model.tokenizer.bos_token_id
    lacks_it = model.tokenizer.encode("a")[0] == first and ids[:1] != [first]
    return (first, *ids) if lacks_it else tuple(ids)


def shared(*sequences: Sequence[Any]) -> int:
    """How long a start they have in common."""
    return len(commonprefix(list(map(list, sequences))))  # noqa: RUF071


def _new_pairs(
    task: Task, model: LanguageModel, pairs: Iterator[Pair], taken: set[Ids]
) -> Iterator[Aligned]:
    tried: set[Pair] = set()
    misses = 0
    while misses < _PATIENCE:
        pair, misses = next(pairs), misses + 1
        aligned = None if pair in tried else _aligned(pair, model, task.stretch)
        tried.add(pair)
        if aligned and taken.isdisjoint((aligned.clean, aligned.counterfactual)):
            misses = 0
            yield aligned


def _aligned(pair: Pair, model: LanguageModel, stretch: bool) -> Aligned | None:
    clean, other = (
        _up_to_the_choice(model, it, pair.answer, pair.foil)
        for it in (pair.clean, pair.counterfactual)
    )
    if not (clean and other) or clean[1:] != other[1:] or clean[0][-1] != other[0][-1]:
        return None
    ids = _stretched(other[0], clean[0]) if stretch else other[0]
    return (
        Aligned(clean[0], ids, *clean[1:])
        if len(ids) == len(clean[0]) and ids != clean[0]
        else None
    )


def _up_to_the_choice(
    model: LanguageModel, prompt: str, answer: str, foil: str
) -> tuple[Ids, int, int] | None:
    """Answers that start alike, as `search_web` and `search_files` do, are told apart later."""
    one, other = encoded(model, prompt + answer), encoded(model, prompt + foil)
    at = shared(one, other)
    return (one[:at], one[at], other[at]) if 0 < at < min(len(one), len(other)) else None


def _stretched(ids: Ids, like: Ids) -> Ids:
    start = shared(ids, like)
    end = shared(ids[start:][::-1], like[start:][::-1])
    middle = islice(cycle(ids[start : len(ids) - end]), len(like) - start - end)
    return (*ids[:start], *middle, *ids[len(ids) - end :])
