"""A chat model as judge, at any OpenAI-compatible endpoint."""

from backtrail.judges.chat.critic import ChatCritic

__all__ = ["ChatCritic"]
