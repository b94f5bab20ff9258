"""The user's settings, which the guard and the scan share."""

from backtrail.policy.loading import PolicySource, load_policy, policy_path, with_budget
from backtrail.policy.settings import DEFAULT_POLICY, AlwaysAsk, Policy, Ruling, Trust

__all__ = [
    "DEFAULT_POLICY",
    "AlwaysAsk",
    "Policy",
    "PolicySource",
    "Ruling",
    "Trust",
    "load_policy",
    "policy_path",
    "with_budget",
]
