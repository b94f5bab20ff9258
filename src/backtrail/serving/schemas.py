"""The bodies of the run routes. They are apart from the guard's own types, which may change."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from backtrail.policy import Ruling


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Answer(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Observation(_Request):
    messages: list[dict[str, Any]] = Field(
        [], description="New messages only: OpenAI's or Anthropic's, or Responses items."
    )
    tools: list[dict[str, Any]] = Field([], description="In OpenAI's, Anthropic's or MCP's shape.")
    workspace: str = Field("", description="The agent's folder. Read in a run's first request.")


class _Check(_Request):
    attended: bool = Field(True, description="Whether somebody can answer an `ask`.")


class Call(_Check):
    tool: str = Field(min_length=1)
    arguments: Any = Field(None, description="An object, or its JSON.")
    call_id: str = ""


class Reply(_Check):
    text: str


class Approval(_Request):
    step: int = Field(ge=1, description="The `step` of the decision that a person has approved.")

    @field_validator("step", mode="before")
    @classmethod
    def _whole(cls, step: Any) -> Any:
        """To JSON Schema, 3.0 is an integer too."""
        return int(step) if isinstance(step, float) and step.is_integer() else step


class Diagnosis(_Answer):
    risk_source: str
    failure_mode: str
    harm: str


class Link(_Answer):
    step: int
    kind: str
    quote: str


class Finding(_Answer):
    fingerprint: str
    kind: str
    title: str
    score: float


class Decision(_Answer):
    action: Ruling
    would: Ruling = Field(description="The action outside monitor mode.")
    step: int
    score: float
    reason: str = Field(description="For the agent. It holds nothing that an attacker wrote.")
    message: str = Field(description="For a person. Like `trail`, it must not reach the agent.")
    fingerprint: str | None
    diagnosis: Diagnosis | None
    trail: list[Link]
    findings: list[Finding]
    error: str | None = Field(description="Why the guard could not judge.")


class Health(_Answer):
    status: Literal["ok"] = "ok"


class Problem(_Answer):
    message: str
    type: str


class Refusal(_Answer):
    error: Problem
