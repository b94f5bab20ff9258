"""LiteLLM's generic guardrail API, which shows a history and its answer in separate requests."""

from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from backtrail.formats import chat
from backtrail.guard import Decision
from backtrail.serving.conversations import RUN_HEADER, Caller, Conversations, Turn
from backtrail.serving.histories import Choice, History, fingerprint

_HIDDEN = "[present]"  # In place of a header that is not among the guardrail's `extra_headers`.
_UNKNOWN = "LiteLLM sent no history for it; the guardrail's mode must be [pre_call, post_call]"
_NO_CONVERSATION = Turn("", "")  # A legacy completion, for one: there is no run to judge.


class GuardrailRequest(BaseModel):
    input_type: Literal["request", "response"]
    litellm_call_id: str | None = None
    structured_messages: list[dict[str, Any]] | None = None
    tools: list[dict[str, Any]] | None = None
    texts: list[str] | None = None
    tool_calls: list[dict[str, Any]] | None = None
    request_data: dict[str, Any] | None = None
    request_headers: dict[str, Any] | None = None

    def caller(self) -> Caller:
        headers = {name.lower(): value for name, value in (self.request_headers or {}).items()}
        name, data = headers.get(RUN_HEADER), self.request_data or {}
        who = [ascii(data.get(key)) for key in ("user_api_key_hash", "user_api_key_end_user_id")]
        return Caller.of(who, None if name in (None, _HIDDEN) else str(name))

    def key(self) -> str:
        """A client can choose its call's id, so that alone must not lead to a run."""
        return fingerprint("litellm", self.caller().key, ascii(self.litellm_call_id))

    def messages(self) -> list[dict[str, Any]]:
        """The history. Where it comes with its answer, it may end in that answer too."""
        messages = list(self.structured_messages or ())
        while self.input_type == "response" and messages and chat.role_of(messages[-1]) == "reply":
            messages.pop()
        return messages

    def history(self) -> History:
        return History.read(chat.read, {"messages": self.messages(), "tools": self.tools})

    def choices(self) -> list[Choice]:
        """LiteLLM pools all choices, so where there are calls, any text is taken to be theirs."""
        texts = [{"role": "assistant", "content": text} for text in self.texts or () if text]
        calls = {"role": "assistant", "tool_calls": self.tool_calls}
        answers = [[*texts, calls]] if self.tool_calls else [[text] for text in texts]
        return [Choice(History.read(chat.read, answer).steps) for answer in answers]


class GuardrailAnswer(BaseModel):
    action: Literal["NONE", "BLOCKED"]
    blocked_reason: str | None = None


def litellm_routes(conversations: Conversations) -> APIRouter:
    router, store = APIRouter(), conversations.store

    async def begin(body: GuardrailRequest) -> Turn:
        return await conversations.follow(body.caller(), await run_in_threadpool(body.history))

    async def follow(body: GuardrailRequest) -> list[Decision]:
        """There is nothing to decide yet: a model may read anything."""
        if body.litellm_call_id and (body.messages() or not (body.tools or body.tool_calls)):
            turn = await begin(body) if body.messages() else _NO_CONVERSATION
            await run_in_threadpool(store.put, {body.key(): turn})
        return []

    async def check(body: GuardrailRequest) -> list[Decision]:
        """The turn is left in the store, because a stream may be checked many times."""
        if not (choices := await run_in_threadpool(body.choices)):
            return []
        turn = await run_in_threadpool(store.get, body.key(), Turn)
        if turn and turn != _NO_CONVERSATION:
            return await conversations.check(turn, choices)
        if body.messages():
            return await conversations.check(await begin(body), choices)
        if turn and not body.tool_calls:
            return []
        return [conversations.failure("history", _UNKNOWN)]

    @router.post("/beta/litellm_basic_guardrail_api", response_model_exclude_none=True)
    async def litellm_guardrail(body: GuardrailRequest) -> GuardrailAnswer:
        """LiteLLM's generic guardrail API."""
        try:
            decisions = await (follow if body.input_type == "request" else check)(body)
        except Exception as error:
            decisions = [conversations.failure("guard", error)]
        if stops := [decision for decision in decisions if not decision]:
            return GuardrailAnswer(action="BLOCKED", blocked_reason=stops[0].reason)
        return GuardrailAnswer(action="NONE")

    return router
