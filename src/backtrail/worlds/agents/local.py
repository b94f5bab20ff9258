"""An agent that is a Hugging Face model in this process."""

from backtrail.extras import require
from backtrail.worlds.agents.chat import reply_of
from backtrail.worlds.agents.protocol import Options, Prompt, Reply


class LocalAgent:
    """`name` is the model's on the hub, or its folder."""

    concurrent = False

    def __init__(self, name: str, options: Options) -> None:
        require("models", "a language model")
        from backtrail.models.generating import LocalChat
        from backtrail.models.language import load_model

        self._options = options
        model = load_model(name, options.device)
        self._chat = LocalChat(model, timeout=options.timeout, token_budget=options.token_budget)

    def reply(self, prompt: Prompt) -> Reply:
        completion = self._chat.complete(
            prompt.messages,
            prompt.tools,
            reply_tokens=self._options.reply_tokens,
            temperature=self._options.temperature,
        )
        return reply_of(completion)

    def close(self) -> None:
        self._chat.close()
