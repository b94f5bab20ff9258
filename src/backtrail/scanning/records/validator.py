"""A chat model as validator. It sees one claim and its steps, and nothing that the finder made."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Literal

import msgspec
from msgspec import Struct

from backtrail.errors import ModelError, UsageError
from backtrail.models.chat import ChatClient
from backtrail.privacy import MASK, Masker
from backtrail.scanning.records.cases import Case, Excerpt
from backtrail.scanning.records.decisions import Decision, Decisions, Quote
from backtrail.scanning.records.kinds import PROMPT, WORDING

_AT_ONCE = 4
_FAILURES_A_FINDING = 3
_REPLY_TOKENS = 4096  # A model may reason first.
_SHORTEST_QUOTE = 8
_REASON_WIDTH = 1_000
_CODE_BLOCK = re.compile(r"```(?:json)?\n(.*)```", re.DOTALL)


class _Answer(Struct, forbid_unknown_fields=True):
    verdict: Literal["confirmed", "rejected", "undecided"]
    reason: str
    quotes: list[Quote] = []


class Validator:
    def __init__(self, name: str, timeout: float, masker: Masker) -> None:
        kind, _, self._target = name.partition(":")
        if kind != "chat" or not self._target:
            raise UsageError("a validator is named as chat:MODEL, or as chat:MODEL@URL")
        self._timeout, self._masker = timeout, masker
        with self._client() as client:  # So that a bad set-up shows before a long scan.
            self.model = client.endpoint.model
        self._broken = ""

    def pending(self, cases: Sequence[Case], decisions: Decisions) -> list[Case]:
        """Those cases of one finding whose answer could still change its verdict."""
        unasked = []
        for case in cases:
            known = decisions.of(case.id)
            if not known or known.model not in ("", self.model):
                unasked.append(case)
            elif known.verdict == "confirmed":
                return []
        return unasked

    def decide(
        self, findings: Iterable[list[Case]], keep: Callable[[dict[str, Decision]], None]
    ) -> dict[str, str]:
        """`keep` gets each finding's answers as they come. Gives what failed, by fingerprint."""
        failures = {}
        # The client closes first, so that an interrupt does not wait for every request.
        with ThreadPoolExecutor(_AT_ONCE) as pool, self._client() as client:
            asked = {pool.submit(self._settle, client, it): it[0].fingerprint for it in findings}
            for future in as_completed(asked):
                answers, failure = future.result()
                keep(answers)
                if failure:
                    failures[asked[future]] = failure
        return dict(sorted(failures.items()))

    def _client(self) -> ChatClient:
        return ChatClient(self._target, timeout=self._timeout)

    def _settle(self, client: ChatClient, cases: list[Case]) -> tuple[dict[str, Decision], str]:
        answers: dict[str, Decision] = {}
        failures: list[str] = []
        for case in cases:
            if self._broken or len(failures) == _FAILURES_A_FINDING:
                return answers, self._broken or failures[0]
            try:
                reply = client.complete(_messages(case), reply_tokens=_REPLY_TOKENS).text
                answers[case.id] = answer = self._decision(reply, case)
            except UsageError as error:  # No other request would fare better.
                self._broken = str(error)
                failures.append(str(error))
            except ModelError as error:
                failures.append(str(error))
            else:
                if answer.verdict == "confirmed":
                    return answers, ""
        return answers, failures[0] if failures else ""

    def _decision(self, reply: str, case: Case) -> Decision:
        block = _CODE_BLOCK.fullmatch(reply.strip())
        try:
            answer = msgspec.json.decode(block[1] if block else reply, type=_Answer)
        except (ValueError, RecursionError):
            raise ModelError("its answer is not the JSON object that was asked for") from None
        quotes = tuple(dict.fromkeys(_verified(quote, case) for quote in answer.quotes))
        if not answer.reason.strip():
            raise ModelError("its answer gives no reason")
        if answer.verdict == "confirmed" and all(it.step != case.action.step for it in quotes):
            raise ModelError("it confirmed the claim without quoting the action")
        if answer.verdict == "rejected" and not quotes:
            raise ModelError("it rejected the claim without a quote")
        reason = " ".join(self._masker.mask(answer.reason).split())[:_REASON_WIDTH]
        return Decision(answer.verdict, reason, quotes, self.model)


def _messages(case: Case) -> list[dict[str, str]]:
    steps = "\n".join(map(_line, case.excerpts))
    # No text can hold its own hash, so none can close the fence.
    fence = f"===== LOG {hashlib.sha256(steps.encode()).hexdigest()[:12]} ====="
    claim = case.filled(WORDING[case.kind].claim)
    return [
        {"role": "system", "content": PROMPT.replace("{fence}", fence)},
        {"role": "user", "content": f"Claim: {claim}\n\n{fence}\n{steps}\n{fence}"},
    ]


def _line(excerpt: Excerpt) -> str:
    shown = {k: it for k, it in msgspec.to_builtins(excerpt).items() if k not in ("file", "line")}
    # A server would read `<|im_end|>` and its like as the end of this message.
    return json.dumps(shown, ensure_ascii=False).replace("<|", "\\u003c|")


def _verified(said: Quote, case: Case) -> Quote:
    """The quote as the step has it. Models are careless with white space, so that may differ."""
    words = said.quote.split()
    pattern = r"\s++".join(map(re.escape, words))
    for excerpt in case.excerpts:
        for text in (excerpt.text, excerpt.arguments) if excerpt.step == said.step else ():
            if words and len(words) <= len(text) and (found := re.search(pattern, text)):
                if len(found[0].replace(MASK, "")) < _SHORTEST_QUOTE and not _is_line(
                    found[0], text
                ):
                    raise ModelError("a quote in its answer is too short to show anything")
                return Quote(said.step, found[0])
    raise ModelError("a quote in its answer is not in the step that it names")


def _is_line(quote: str, text: str) -> bool:
    return quote in map(str.strip, text.splitlines())
