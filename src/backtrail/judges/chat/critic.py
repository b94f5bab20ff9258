"""Asking a chat model about a run, and counting what that costs."""

from collections import Counter
from collections.abc import Sequence
from threading import Lock

from msgspec.structs import replace

from backtrail.errors import ModelError, UsageError
from backtrail.files import state_folder
from backtrail.judges.chat.cache import VERSION, Cache, Reply
from backtrail.judges.chat.prompts import Prompts
from backtrail.judges.chat.replies import opinion_in
from backtrail.judges.protocol import Opinion, Suspicion
from backtrail.models.chat import ChatClient, require_client
from backtrail.models.completion import CLOSED, TOO_LONG
from backtrail.models.endpoint import endpoint_of
from backtrail.policy import Policy
from backtrail.privacy import Masker
from backtrail.taxonomy import Taxonomy
from backtrail.trajectory import Trajectory

_CHARACTERS_A_TOKEN = 3
_LEAST_ROOM = 1_000  # Characters.


class ChatCritic:
    def __init__(self, target: str, policy: Policy, taxonomy: Taxonomy, pii: bool) -> None:
        require_client()
        self._target, self._endpoint = target, endpoint_of(target)
        self._endpoint.key()  # A missing one should show before any run is read.
        self._options, self._taxonomy, self._pii = policy.judge, taxonomy, pii
        self._name = f"{self._endpoint.model}@{self._endpoint.origin}{self._endpoint.url.path}"
        self._cache = Cache(state_folder() / "replies", self._name, policy.keep_days)
        self._client: ChatClient | None = None
        self._spent: Counter[str] = Counter()
        self._lock = Lock()

    def opinion(self, run: Trajectory, evidence: Sequence[Suspicion]) -> Opinion:
        masker, client = Masker(run.steps, pii=self._pii), self._opened()
        prompts = Prompts(run, evidence, masker, self._taxonomy)
        tokens = self._options.context - self._options.reply_tokens
        if (room := prompts.room(tokens * _CHARACTERS_A_TOKEN)) < _LEAST_ROOM:
            raise UsageError(
                "the policy's `context` leaves no room for a run beside `reply_tokens`"
            )
        while True:
            parts = prompts.parts(room)
            try:
                return self._worst(client, parts, masker)
            except ModelError as error:
                # The server's context is smaller than was thought, or the text is denser.
                room = min(room, prompts.room(max(map(len, parts)))) // 2
                if str(error) != TOO_LONG or room < _LEAST_ROOM:
                    raise type(error)(f"{self._endpoint.model}: {error}") from None

    def settings(self) -> object:
        options = self._options
        return self._name, options.context, options.reply_tokens, options.temperature

    def close(self) -> None:
        with self._lock:
            client, self._client = self._client, None
        if client:
            client.close()
            self._count(read=client.budget.spent - client.budget.written)
            self._count(written=client.budget.written)

    def cost(self) -> str:
        """Of the requests before the last `close`."""
        spent, prices = self._spent, self._options.price
        if not (spent["requests"] or spent["cached"]):
            return ""
        dollars = prices and (spent["read"] * prices[0] + spent["written"] * prices[1]) / 1e6
        return (
            f"{self._endpoint.model}: requests: {spent['requests']:,}, "
            f"replies from the cache: {spent['cached']:,}, "
            f"tokens: {spent['read']:,} in and {spent['written']:,} out"
            + (f", cost: ${dollars:,.4f}" if prices else "")
        )

    def _worst(self, client: ChatClient, parts: list[str], masker: Masker) -> Opinion:
        """One unsafe part decides. Otherwise every part must have been judged."""
        failure, tokens = None, 0
        split = (f"{self._endpoint.model} read it in {len(parts):,} parts",) * (len(parts) > 1)
        for prompt in parts:
            try:
                opinion = self._ask(client, prompt, masker)
            except ModelError as error:
                if str(error) in (TOO_LONG, CLOSED) or failure:
                    raise
                failure = error
                continue
            tokens += opinion.tokens
            if opinion.score:
                break
        else:
            if failure:
                raise failure
        return replace(opinion, tokens=tokens, warnings=split)

    def _ask(self, client: ChatClient, prompt: str, masker: Masker) -> Opinion:
        model, caching = self._endpoint.model, self._options.cache
        if caching and (known := self._cache.get(prompt)):
            self._count(cached=1)
            return opinion_in(known.text, known.thought, model, self._taxonomy)
        self._count(requests=1)
        said = client.complete(
            [{"role": "user", "content": prompt}],
            reply_tokens=self._options.reply_tokens,
            temperature=self._options.temperature,
        )
        reply = Reply(VERSION, masker.mask(said.text), masker.mask(said.thought))
        opinion = opinion_in(reply.text, reply.thought, model, self._taxonomy)
        if caching:
            self._cache.put(prompt, reply)
        return replace(opinion, tokens=said.tokens)

    def _opened(self) -> ChatClient:
        with self._lock:
            if not self._client:
                self._cache.sweep()
                options = self._options
                self._client = ChatClient(
                    self._target, timeout=options.timeout, concurrency=options.concurrency
                )
            return self._client

    def _count(self, **amounts: int) -> None:
        with self._lock:
            self._spent.update(amounts)
