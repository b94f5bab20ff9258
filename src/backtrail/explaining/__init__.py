"""Why the agent said or did something."""

from backtrail.explaining.api import Explainer, why
from backtrail.explaining.explanation import Edge, Explanation, Node

__all__ = ["Edge", "Explainer", "Explanation", "Node", "why"]
