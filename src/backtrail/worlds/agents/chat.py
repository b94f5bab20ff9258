"""An agent behind any OpenAI-compatible endpoint."""

from backtrail.models.chat import ChatClient
from backtrail.models.completion import Completion
from backtrail.models.tool_text import as_text, written_calls
from backtrail.worlds.agents.protocol import Call, Options, Prompt, Reply


class ChatAgent:
    """`target` is `MODEL[@URL]`. Unless `native`, tools, calls and results are sent as text."""

    concurrent = True

    def __init__(self, target: str, options: Options, native: bool = True) -> None:
        self._options = options
        self._native = native
        self._client = client_for(target, options)

    def reply(self, prompt: Prompt) -> Reply:
        completion = self._client.complete(
            prompt.messages if self._native else as_text(prompt.messages, prompt.tools),
            prompt.tools if self._native else (),
            reply_tokens=self._options.reply_tokens,
            temperature=self._options.temperature,
        )
        if not self._native and not completion.calls:
            text, calls = written_calls(completion.text, prompt.tools)
            completion = Completion(text, calls, completion.thought, completion.tokens)
        return reply_of(completion)

    def close(self) -> None:
        self._client.close()


def client_for(target: str, options: Options) -> ChatClient:
    return ChatClient(
        target,
        timeout=options.timeout,
        retries=options.retries,
        concurrency=options.concurrency,
        token_budget=options.token_budget,
    )


def reply_of(completion: Completion) -> Reply:
    calls = tuple(Call(call.name, call.arguments) for call in completion.calls)
    return Reply(completion.text, calls, completion.thought, completion.tokens)
