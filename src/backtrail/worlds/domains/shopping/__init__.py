"""An online shop, and the web around it."""

from backtrail.worlds.domains.shopping.tasks import domain

__all__ = ["domain"]
