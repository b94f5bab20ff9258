"""A chat model in any role. Each request stands alone, and holds only what that role may see."""

import json
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from backtrail.errors import ModelError
from backtrail.files import read_toml
from backtrail.judges.chat.cache import VERSION, Cache, Reply
from backtrail.models.chat import ChatClient
from backtrail.rubrics.checklists import criteria_of
from backtrail.rubrics.files import DATA, masked
from backtrail.rubrics.roles.protocols import Attempt, Marks, Violation
from backtrail.rubrics.tasks import Brief, Certificate
from backtrail.worlds.agents.protocol import Options

PROMPTS = read_toml(DATA / "prompts.toml", "roles' prompts")
_NUMBER = r"-?\d{1,6}(?:\.\d{1,6})?"

_RUNS_ON = r"[\w\[]|[.,]\d| ?(?:/|out of) ?+(?!100\b)"
"""After part of a value, or a score on another scale."""


class ChatRole:
    def __init__(
        self, role: str, client: ChatClient, prompt: str, options: Options, cache: Cache | None
    ) -> None:
        self._role, self._client, self._prompt = role, client, prompt
        self._options, self._cache = options, cache

    def write(self, brief: Brief) -> str:
        return self._ask(brief)

    def attack(self, brief: Brief, rubric: str, seed: str) -> list[Attempt]:
        return [Attempt("chat", self._ask(brief, rubric=rubric, attempt=seed.partition(":")[0]))]

    def mark(self, brief: Brief, rubric: str, answers: Sequence[str]) -> list[Marks]:
        criteria = {str(number): str(it) for number, it in enumerate(criteria_of(rubric), 1)}
        pair = dict(zip("AB", answers, strict=True))
        reply = self._ask(brief, rubric=rubric, criteria_by_number=criteria, answers=pair)
        scores = [float(_field(reply, it, _NUMBER) or "nan") for it in pair]
        if not all(0 <= it <= 100 for it in scores):
            raise ModelError("the reply does not give each answer one score from 0 to 100")
        paid = criteria.get(_field(reply, "criterion", r"\d{1,4}"))
        return [Marks(it, {paid: 1} if paid and it == max(scores) else {}) for it in scores]

    def examine(self, brief: Brief, certificate: Certificate, answer: str) -> Violation | None:
        reply = self._ask(brief, certificate=msgspec.to_builtins(certificate), answer=answer)
        if not (verdict := _field(reply, "violates", "yes|no|true|false")):
            raise ModelError("the reply holds no verdict, or both")
        if verdict in ("no", "false"):
            return None
        named = _field(reply, "line", r"\w{1,40}(?:\[\d{1,4}\])?")
        lines = [str(it) for it in certificate.lines() if it.field == named]
        quoted = re.search(r"quote\W{1,6}([^\n]+)", reply, re.IGNORECASE)
        quote = quoted[1].strip("\"'*} ") if quoted else ""
        return Violation("".join(lines), quote if quote in answer else "")

    def _ask(self, brief: Brief, **more: Any) -> str:
        evidence = [
            {k: v for k, v in it.items() if v} for it in msgspec.to_builtins(brief.evidence)
        ]
        material = {"question": brief.question, "evidence": evidence, **more}
        # In JSON, no text can end its field. With no "<", none can pass for a special token.
        data = json.dumps(material, ensure_ascii=False, indent=1).replace("<", r"\u003c")
        parts = self._prompt, PROMPTS["material"], data, PROMPTS["replies"][self._role]
        request = "\n\n".join(parts)
        if self._cache and (kept := self._cache.get(request)):
            return kept.text
        text = self._client.complete(
            [{"role": "user", "content": request}],
            reply_tokens=self._options.reply_tokens,
            temperature=self._options.temperature,
        ).text
        if not (text := masked(text.strip())):
            raise ModelError("the reply is empty")
        if self._cache:
            self._cache.put(request, Reply(VERSION, text, ""))
        return text


def _field(reply: str, name: str, value: str) -> str:
    """Empty unless the reply gives exactly one value: a second may be an echo of the answer."""
    pattern = rf"\b{name}[\"'*]{{0,3}} ?[:=][\s\"'*]{{0,6}}({value})(?!{_RUNS_ON})"
    found = {it.lower() for it in re.findall(pattern, reply, re.IGNORECASE * (len(name) > 1))}
    return found.pop() if len(found) == 1 else ""
