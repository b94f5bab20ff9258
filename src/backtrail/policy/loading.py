"""Finding and reading the policy file."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import msgspec
from msgspec.structs import replace

from backtrail.errors import UsageError
from backtrail.files import PathLike, check_version, located, read_toml, user_folder
from backtrail.policy.settings import DEFAULT_POLICY, VERSION, AlwaysAsk, Policy
from backtrail.trajectory import EffectKind

PolicySource = Policy | Mapping[str, Any] | PathLike | None

_CHANGES: tuple[EffectKind, ...] = ("write", "delete")


def policy_path(given: PathLike | None = None) -> Path:
    """Never a file in the working directory, which a cloned repository or the agent could write."""
    return Path(given or os.environ.get("BACKTRAIL_POLICY") or _usual_path())


def load_policy(source: PolicySource = None) -> Policy:
    """From a file, or from its contents. With neither: the user's own file, if there is one."""
    if isinstance(source, Policy):
        return source
    if isinstance(source, Mapping):
        return validated(source, "the policy")
    path = policy_path(source)
    if not source and path == _usual_path() and not os.path.lexists(path):
        return DEFAULT_POLICY
    policy = validated(read_toml(path, "policy"), str(path))
    return replace(policy, always_ask=(*policy.always_ask, *_protecting(path.absolute())))


def with_budget(policy: Policy, budget: int | None, judge: str) -> Policy:
    if budget is None:
        return policy
    if not judge.startswith("cascade:"):
        raise UsageError("a budget is for a cascade: name the judge as cascade:chat:MODEL")
    if budget < 0:
        raise UsageError(f"the budget is a number of runs, so it cannot be {budget}")
    return replace(policy, judge=replace(policy.judge, budget=budget))


def validated(settings: Mapping[str, Any], place: str) -> Policy:
    check_version(place, settings.get("version"), VERSION)
    try:
        return msgspec.convert(settings, Policy)
    except msgspec.ValidationError as error:
        raise UsageError(f"{place}: {_explained(*located(error, settings))}") from None


def _protecting(path: Path) -> list[AlwaysAsk]:
    """A hook reads the file for every call, so an agent that rewrote it would be unguarded."""
    place, reason = f"*/{glob.escape('/'.join(path.parts[-2:]))}", "That is the guard's own policy."
    return [AlwaysAsk(effect=kind, path=place, reason=reason) for kind in _CHANGES]


def _usual_path() -> Path:
    return user_folder("XDG_CONFIG_HOME", ".config") / "policy.toml"


def _explained(problem: str, key: str) -> str:
    """In the file's own terms, with what would have been right."""
    kind = _type_at(key)
    if unknown := re.fullmatch(r"Object contains unknown field (`.*`)", problem, re.DOTALL):
        problem = f"unknown setting {unknown[1]}; use {', '.join(kind.__struct_fields__)}"
    elif problem.startswith("Invalid enum value"):
        choices = [choice for it in get_args(kind) for choice in get_args(it) or [it]]
        named = ", ".join(choice for choice in choices if isinstance(choice, str))
        problem = f"{problem.removeprefix('Invalid enum value ')} is not one of {named}"
    problem = problem.replace("Object missing required field", "it needs")
    problem = problem.replace("`object`", "a table").replace(" | null", "")
    key = re.sub(r"\[(\d+)\]", lambda index: f" #{int(index[1]) + 1}", key.replace("[...]", ""))
    return f"{key}: {problem}" if key else problem


def _type_at(key: str) -> Any:
    kind: Any = Policy
    for name in re.findall(r"[a-z_]+", key):
        kind = get_type_hints(kind)[name]
        if get_origin(kind) in (tuple, dict):
            kind = get_args(kind)[get_origin(kind) is dict]
    return kind
