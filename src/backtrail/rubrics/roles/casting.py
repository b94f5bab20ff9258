"""Who fills each role."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from backtrail.errors import UsageError
from backtrail.extras import require
from backtrail.files import PathLike, read_toml
from backtrail.judges.chat.cache import Cache
from backtrail.models.chat import ChatClient
from backtrail.models.endpoint import endpoint_of
from backtrail.rubrics.files import masked
from backtrail.rubrics.roles.chat import PROMPTS, ChatRole
from backtrail.rubrics.roles.function import FunctionJudge
from backtrail.rubrics.roles.judge import ChecklistJudge
from backtrail.rubrics.roles.oracle import WordOracle
from backtrail.rubrics.roles.protocols import Attacker, Judge, Oracle
from backtrail.worlds.agents.chat import client_for
from backtrail.worlds.agents.protocol import Options
from backtrail.worlds.user_code import Awaiter

CHAT = "chat:"
NLI_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
_KEEP_DAYS = 7


class Roles(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Each is a built-in name, or `chat:MODEL[@URL]`."""

    attacker: str = "search"
    judge: str = "checklist"
    oracle: str = "words"
    """Or `nli[:MODEL]`."""
    second_oracle: str | None = None
    prompts: dict[Literal["generator", "attacker", "judge", "oracle"], str] = {}
    """What a chat model is told, in place of Backtrail's own words."""

    @property
    def oracles(self) -> list[str]:
        return list(filter(None, (self.oracle, self.second_oracle)))


def read_roles(path: PathLike | None, **overrides: str | None) -> Roles:
    try:
        roles = msgspec.convert(read_toml(Path(path), "roles") if path else {}, Roles)
    except msgspec.ValidationError as error:
        raise UsageError(f"{path}: {error}") from None
    return replace(roles, **{name: it for name, it in overrides.items() if it})


def label_of(filler: str) -> str:
    """As it is shown and stored: in full, but without a key that its URL may hold."""
    if filler.startswith(CHAT):
        endpoint = endpoint_of(filler.removeprefix(CHAT))
        return f"{CHAT}{endpoint.model}@{endpoint.origin}"
    return f"nli:{NLI_MODEL}" if filler == "nli" else filler


class Cast(NamedTuple):
    attacker: Attacker | None
    """None for the built-in one, which is made for each rubric."""
    judge: Judge
    oracles: dict[str, Oracle]


class Casting:
    def __init__(self, roles: Roles, options: Options, replies: Path | None) -> None:
        """Chat replies are kept in the folder `replies`, for a run that is cut short."""
        self._roles, self._options, self._replies = roles, options, replies
        self._clients: dict[str, ChatClient] = {}
        self._closing = ExitStack()

    @contextmanager
    def opened(self) -> Iterator[Cast]:
        roles = self._roles
        if len(set(map(label_of, roles.oracles))) < len(roles.oracles):
            raise UsageError("the second oracle is the same as the first")
        with self._closing:
            yield Cast(
                self._either("attacker", roles.attacker, "search"),
                self._either("judge", roles.judge, "checklist") or ChecklistJudge(),
                {label_of(it): self._oracle(it) for it in roles.oracles},
            )

    @property
    def is_remote(self) -> bool:
        return bool(self._clients)

    def chat(
        self, role: Literal["generator", "attacker", "judge", "oracle"], name: str
    ) -> ChatRole:
        options = self._options
        if name not in self._clients:
            client = client_for(name.removeprefix(CHAT), options)
            self._clients[name] = self._closing.enter_context(client)
        prompt = masked(self._roles.prompts.get(role, PROMPTS[role]))
        cache = Cache(self._replies, name, _KEEP_DAYS) if self._replies else None
        return ChatRole(role, self._clients[name], prompt, options, cache)

    def scorer(self, function: Callable[..., Any]) -> FunctionJudge:
        return FunctionJudge(function, self._closing.enter_context(closing(Awaiter())))

    def hang_up(self) -> None:
        self._closing.close()

    def _either(
        self, role: Literal["attacker", "judge", "oracle"], name: str, *built_in: str
    ) -> ChatRole | None:
        if name.startswith(CHAT):
            return self.chat(role, name)
        if name not in built_in:
            raise UsageError(
                f"the {role} is {', '.join(built_in)} or chat:MODEL[@URL], not {name!r}"
            )
        return None

    def _oracle(self, name: str) -> Oracle:
        if label_of(name).startswith("nli:"):
            require("models", "a language model")
            from backtrail.rubrics.roles.inference import InferenceOracle

            return InferenceOracle(label_of(name).removeprefix("nli:"), self._options.device)
        return self._either("oracle", name, "words", "nli[:MODEL]") or WordOracle()
