"""One reply of a local agent, as a run for the store."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from backtrail.circuits.activations.replaying import SHOWN
from backtrail.circuits.activations.store import Captured, Run, Token
from backtrail.circuits.identity import hash_of
from backtrail.circuits.results import Decision
from backtrail.models.completion import Completion, Json
from backtrail.privacy import Masker


def reply_as_run(
    ids: list[int],
    vectors: list[Tensor],
    completion: Completion,
    messages: Sequence[Json],
    tokenizer: Any,
) -> tuple[Captured, dict[int, Decision]]:
    """`vectors` are those of the last tokens of `ids`, from the prompt's last."""
    first, step, mask = len(ids) - len(vectors), len(messages) + 1, Masker().mask
    pieces = tokenizer.batch_decode([[it] for it in ids])
    shown = _without_secrets(ids, pieces, tokenizer.encode("*", add_special_tokens=False)[-1])
    request = next((it.get("content") for it in messages if it["role"] == "user"), "")
    run = Run(f"live-{hash_of(shown)[:8]}", "live", hash_of(request)[:16], None, shown)
    kinds, choices = _kinds(pieces[first + 1 :], completion)
    tokens = [Token(first + at, step, kind) for at, kind in enumerate([kinds[0], *kinds])]
    decisions = {
        first + at: Decision(
            run.id, run.source, None, step, mask(call.name), mask(call.arguments)[:SHOWN]
        )
        for at, call in zip(choices, completion.calls, strict=False)
    }
    return Captured(run, tokens, torch.stack(vectors)), decisions


def _kinds(pieces: list[str], completion: Completion) -> tuple[list[str], list[int]]:
    """The kind of each token of a reply, and the token at which each call's name begins."""
    text, ends = "".join(pieces), list(accumulate(map(len, pieces)))
    thought = text.find("</think>") if completion.thought else -1
    starts, at = [], max(thought, 0)
    for call in completion.calls:
        if (at := text.find(f'"{call.name}"', at) + 1) == 0:
            break
        starts.append(bisect_right(ends, at))
    calling = max(starts[0] - 1, 0) if starts else len(pieces)
    said = ["thought" if end <= thought else "reply" for end in ends[:calling]]
    return said + ["call"] * (len(pieces) - calling), starts


def _without_secrets(ids: list[int], pieces: list[str], blank: int) -> list[int]:
    """The store keeps a run's tokens, so those of a secret are blanked, each in its place."""
    ends, shown = list(accumulate(map(len, pieces))), list(ids)
    for start, end in Masker().ranges("".join(pieces)):
        for at in range(bisect_right(ends, start), bisect_left(ends, end) + 1):
            shown[at] = blank
    return shown
