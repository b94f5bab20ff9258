"""Customer support: tickets, orders, and refunds under a policy."""

from backtrail.worlds.domains.support.tasks import domain

__all__ = ["domain"]
